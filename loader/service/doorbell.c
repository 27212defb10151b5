/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The doorbell: a veth pair in a network namespace of its own. There no route, firewall or network
 * manager meets it, a packet socket that an application holds can reach nothing else, and it goes
 * when the node does.
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "service/service.h"

#define OWN_NAMESPACE "/proc/thread-self/ns/net"
#define BELL_MTU      3400 /* over the largest segment, and within native XDP's limit */
#define MOST_QUEUES   8

static int set_device(const struct service *service, const char *map, uint32_t key,
		      uint32_t ifindex)
{
	return bpf_map_update_elem(xdp_map(service, map), &key, &ifindex, BPF_ANY);
}

static int fill_fan(const struct service *service, uint32_t copies)
{
	char name[16];
	int error = 0;

	snprintf(name, sizeof(name), "fan_%u", copies);
	for (uint32_t i = 0; i < copies && !error; i++)
		error = set_device(service, name, i, BELL_IFINDEX);
	return error;
}

/* What leaves by one end arrives at the other. */
static int fill_device_maps(const struct service *service)
{
#define FAN_SIZE(copies) copies,
	static const uint32_t fans[] = { EACH_FAN(FAN_SIZE) };
	int error = set_device(service, "devices", 0, BLANK_IFINDEX);

	for (size_t i = 0; i < ARRAY_SIZE(fans) && !error; i++)
		error = fill_fan(service, fans[i]);
	return error;
}

/* Or the kernel would send neighbour discovery through the pair. */
static void silence_ipv6(void)
{
	AUTO_FCLOSE FILE *setting = fopen("/proc/sys/net/ipv6/conf/default/disable_ipv6", "we");

	if (setting)
		fputs("1", setting);
}

static int build(struct service *service)
{
	struct xdp_engine *xdp = &service->xdp;
	const uint32_t queues = (uint32_t)MIN(sysconf(_SC_NPROCESSORS_CONF), MOST_QUEUES);
	const enum xdp_entrance entrances[] = { ENTRANCE_BELL, ENTRANCE_BLANK };
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);

	xdp->doorbell = pin(service, open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC));
	if (xdp->doorbell < 0 || !netlink)
		return -errno;
	silence_ipv6();

	const struct veth_end ends[] = {
		{ "bell", BELL_IFINDEX, BELL_MTU, queues, .namespace_fd = xdp->doorbell },
		{ "blank", BLANK_IFINDEX, BELL_MTU, queues, .namespace_fd = xdp->doorbell },
	};
	int error = netlink_add_veth(netlink, &ends[0], &ends[1]);

	for (size_t i = 0; i < ARRAY_SIZE(ends) && !error; i++) {
		const int link =
			xdp_link(service, entrances[i], ends[i].index, service->state->generic);

		xdp->doorbell_attachments[i] = pin(service, link);
		error = link < 0 ? link : netlink_set_up(netlink, ends[i].index, 0);
	}
	return error ? error : fill_device_maps(service);
}

/* The thread cannot go on in the wrong namespace. */
static void return_home(int home)
{
	if (setns(home, CLONE_NEWNET) < 0)
		abort();
}

int doorbell_create(struct service *service)
{
	AUTO_CLOSE int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);

	if (home < 0 || unshare(CLONE_NEWNET) < 0)
		return spinet_fail_errno("cannot make the doorbell's network namespace");

	const int error = build(service);

	return_home(home);
	if (error)
		return spinet_fail(error, "cannot make the doorbell, a veth pair: %s",
				   strerror(-error));
	return 0;
}

/* Gives the way back, or -1. */
static int enter(const struct service *service)
{
	AUTO_CLOSE int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);

	return home < 0 || setns(service->xdp.doorbell, CLONE_NEWNET) < 0 ? -1 : take_fd(&home);
}

/* An application's socket may keep the namespace for a while, so the pair is removed by hand. */
void doorbell_destroy(struct service *service)
{
	struct xdp_engine *xdp = &service->xdp;
	AUTO_CLOSE int home = xdp->doorbell > 0 ? enter(service) : -1;
	AUTO_NETLINK struct mnl_socket *netlink = home < 0 ? NULL : netlink_open(0);
	union netlink_request request;

	if (home >= 0)
		return_home(home);
	netlink_begin_link(&request, RTM_DELLINK, 0, BELL_IFINDEX);
	if (netlink)
		netlink_exchange(netlink, &request, NULL, NULL);
	unpin(service, &xdp->doorbell_attachments[0]);
	unpin(service, &xdp->doorbell_attachments[1]);
	unpin(service, &xdp->doorbell);
}

/* A socket whose every datagram rings the bell. It receives nothing. */
int doorbell_socket(const struct service *service)
{
	const struct sockaddr_ll device = { .sll_family = AF_PACKET, .sll_ifindex = BLANK_IFINDEX };
	const int on = 1;
	AUTO_CLOSE int home = enter(service);

	if (home < 0)
		return spinet_fail_errno("cannot enter the doorbell's network namespace");

	AUTO_CLOSE int bell = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	const int error = errno;

	return_home(home);
	errno = error;
	if (bell < 0 || setsockopt(bell, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on)) < 0 ||
	    bind(bell, (const struct sockaddr *)&device, sizeof(device)) < 0)
		return spinet_fail_errno("cannot open a packet socket for the doorbell");
	return take_fd(&bell);
}
