// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * A card for the nfp driver's verifier and translator to talk to: `ip link add card type nfpsim`.
 * It stands in for the firmware, with the limits that spinet assumes. It runs nothing, carries no
 * packet, and its maps read as zeros.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <net/rtnetlink.h>

#include "bpf/main.h"
#include "nfp_app.h"
#include "nfp_net.h"

#define STACK_BYTES  512
#define INSTRUCTIONS 8192
#define SPLIT_BYTES  2048 /* of a frame that a program can reach */
#define ROUTINE	     8000 /* any address in the firmware */

static struct nfp_app_bpf firmware = {
	.map_list = LIST_HEAD_INIT(firmware.map_list),
	.adjust_head = { .flags = NFP_BPF_ADJUST_HEAD_NO_META, .off_min = 32, .off_max = 248 },
	.adjust_tail = true,
	.maps = { .types = BIT(BPF_MAP_TYPE_ARRAY) | BIT(BPF_MAP_TYPE_HASH),
		  .max_maps = 64,
		  .max_elems = 1024,
		  .max_key_sz = 56,
		  .max_val_sz = 56,
		  .max_elem_sz = 64 },
	.helpers = { .map_lookup = ROUTINE, .map_update = ROUTINE, .map_delete = ROUTINE },
};
static struct nfp_app app = { .priv = &firmware };
static struct nfp_bpf_vnic vnic = { .tgt_done = ROUTINE };
static struct platform_device *bus;
static u8 registers[NFP_NET_CFG_BAR_SZ] __aligned(8);

/* ---- What the driver would ask of the firmware ---- */

const struct rhashtable_params nfp_bpf_maps_neutral_params = { .key_len = sizeof(u32) };

int nfp_net_reconfig(struct nfp_net *nn, u32 update)
{
	return 0;
}

long long nfp_bpf_ctrl_alloc_map(struct nfp_app_bpf *bpf, struct bpf_map *map)
{
	return bpf->maps_in_use;
}

void nfp_bpf_ctrl_free_map(struct nfp_app_bpf *bpf, struct nfp_bpf_map *map)
{
}

int nfp_bpf_ctrl_lookup_entry(struct bpf_offloaded_map *map, void *key, void *value)
{
	memset(value, 0, map->map.value_size);
	return 0;
}

int nfp_bpf_ctrl_update_entry(struct bpf_offloaded_map *map, void *key, void *value, u64 flags)
{
	return -EOPNOTSUPP;
}

int nfp_bpf_ctrl_del_entry(struct bpf_offloaded_map *map, void *key)
{
	return -EOPNOTSUPP;
}

int nfp_bpf_ctrl_getfirst_entry(struct bpf_offloaded_map *map, void *next)
{
	return -EOPNOTSUPP;
}

int nfp_bpf_ctrl_getnext_entry(struct bpf_offloaded_map *map, void *key, void *next)
{
	return -EOPNOTSUPP;
}

/* ---- The device ---- */

static int card_bpf(struct net_device *device, struct netdev_bpf *request)
{
	struct nfp_net *nn = netdev_priv(device);
	int error = 0;

	if (request->command == XDP_SETUP_PROG) {
		xdp_attachment_setup(&nn->xdp, request);
		return 0;
	}
	if (request->command != XDP_SETUP_PROG_HW)
		return nfp_ndo_bpf(&app, nn, request);
	if (request->prog || nn->xdp_hw.prog)
		error = nfp_net_bpf_offload(nn, request->prog, nn->xdp_hw.prog, request->extack);
	if (!error)
		xdp_attachment_setup(&nn->xdp_hw, request);
	return error;
}

static netdev_tx_t card_send(struct sk_buff *packet, struct net_device *device)
{
	dev_kfree_skb_any(packet);
	return NETDEV_TX_OK;
}

static int card_init(struct net_device *device)
{
	struct nfp_net *nn = netdev_priv(device);

	nn->app_priv = &vnic;
	nn->dp.netdev = device;
	nn->dp.dev = &bus->dev;
	nn->dp.ctrl_bar = (u8 __iomem *)registers;
	nn_writeb(nn, NFP_NET_CFG_BPF_CAP, NFP_NET_BPF_CAP_RELO);
	nn_writew(nn, NFP_NET_CFG_BPF_MAX_LEN, INSTRUCTIONS);
	nn_writeb(nn, NFP_NET_CFG_BPF_STACK_SZ, STACK_BYTES / 64);
	nn_writeb(nn, NFP_NET_CFG_BPF_INL_MTU, SPLIT_BYTES / 64);
	return bpf_offload_dev_netdev_register(firmware.bpf_dev, device);
}

static void card_uninit(struct net_device *device)
{
	bpf_offload_dev_netdev_unregister(firmware.bpf_dev, device);
}

static const struct net_device_ops card_operations = {
	.ndo_init = card_init,
	.ndo_uninit = card_uninit,
	.ndo_start_xmit = card_send,
	.ndo_bpf = card_bpf,
};

static void card_setup(struct net_device *device)
{
	ether_setup(device);
	eth_hw_addr_random(device);
	device->netdev_ops = &card_operations;
	device->needs_free_netdev = true;
	device->max_mtu = ETH_MAX_MTU;
}

static struct rtnl_link_ops card_kind = {
	.kind = "nfpsim",
	.priv_size = sizeof(struct nfp_net),
	.setup = card_setup,
};

/* It stays until the guest ends. */
static int __init nfpsim_init(void)
{
	bus = platform_device_register_simple("nfpsim", PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(bus))
		return PTR_ERR(bus);
	firmware.bpf_dev = bpf_offload_dev_create(&nfp_bpf_dev_ops, &firmware);
	return IS_ERR(firmware.bpf_dev) ? PTR_ERR(firmware.bpf_dev) :
					  rtnl_link_register(&card_kind);
}

module_init(nfpsim_init);
MODULE_DESCRIPTION("The nfp driver's BPF translator with no card");
MODULE_LICENSE("Dual BSD/GPL");
