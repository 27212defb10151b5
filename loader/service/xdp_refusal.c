/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Why an interface takes no XDP program, and what to do about it. */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <net/ethernet.h>
#include <string.h>

#include "function/libbpf_log.h"
#include "service/service.h"

#define KERNEL_SAYS "Kernel error message: "

/* Only netlink brings the driver's own words back, so it is asked once more that way. */
static struct text drivers_reason(int program, const struct link_facts *facts, int error)
{
	LIBBPF_OPTS(bpf_xdp_attach_opts, ours, .old_prog_fd = program);
	AUTO_LIBBPF_LOG struct libbpf_log log = { 0 };
	const int ifindex = (int)facts->ifindex;
	struct text reason = { 0 };

	libbpf_log_begin(&log);
	if (!bpf_xdp_attach(ifindex, program, XDP_FLAGS_DRV_MODE | XDP_FLAGS_UPDATE_IF_NOEXIST,
			    NULL))
		bpf_xdp_detach(ifindex, XDP_FLAGS_DRV_MODE, &ours);

	const char *words = strstr(log.text.bytes, KERNEL_SAYS);

	words = words ? words + strlen(KERNEL_SAYS) : strerror(-error);
	text_append(&reason, "%.*s", (int)strcspn(words, "\n"), words);
	return reason;
}

/* Some NICs' drivers give the same error for a large MTU, and a bond passes on its ports'. */
bool xdp_is_absent(const struct link_facts *facts, int error)
{
	return error == -EOPNOTSUPP &&
	       (facts->mtu <= NATIVE_MTU_LIMIT || (facts->kind[0] && !link_is(facts, "bond")));
}

json_t *xdp_explain_absence(int program, const struct link_facts *facts)
{
	char parent[IF_NAMESIZE];
	struct text note = { 0 };

	if (link_is(facts, "bond"))
		text_append(&note, "the bond refuses native XDP (%s)",
			    drivers_reason(program, facts, -EOPNOTSUPP).bytes);
	else if (facts->kind[0])
		text_append(&note, "a %s has no native XDP", facts->kind);
	else
		text_append(&note, "its driver has no native XDP");
	text_append(&note, ", so this is the slower generic engine");
	if (facts->vlan && if_indextoname(facts->parent, parent))
		text_append(&note, "; loading on %s carries its VLANs too", parent);
	return json_any_text(note.bytes);
}

int xdp_refuse(int program, const struct link_facts *facts, bool generic, int error)
{
	const char *name = facts->name;

	if (generic)
		return spinet_fail(error, "%s: cannot attach generic XDP: %s", name,
				   strerror(-error));
	if (facts->mtu > NATIVE_MTU_LIMIT && !xdp_is_absent(facts, error))
		return link_check_native_mtu(facts);
	if (error == -ERANGE && link_is(facts, "veth"))
		return spinet_fail(
			ERANGE,
			"%s: MTU %u is fine, but its peer's is over native XDP's limit of %d here; lower it, or use --engine generic",
			name, facts->mtu, NATIVE_MTU_LIMIT);

	const struct text reason = drivers_reason(program, facts, error);

	/* A NIC needs spare queues to send from XDP; a veth, one for each of its peer's. */
	if (error == -ENOSPC || strcasestr(reason.bytes, "queue") ||
	    strcasestr(reason.bytes, "channel"))
		return spinet_fail(
			ENOSPC,
			"%s: its queues do not suit native XDP: %s; set their number with `ethtool -L`, or use --engine generic",
			name, reason.bytes);
	/* Many drivers keep a frame in less than a page. */
	if (facts->mtu > ETH_DATA_LEN && (error == -EINVAL || error == -ERANGE))
		return spinet_fail(
			ERANGE,
			"%s: its driver refuses native XDP at MTU %u: %s; lower that, or use --engine generic",
			name, facts->mtu, reason.bytes);
	return spinet_fail(error, "%s: its driver refuses native XDP: %s; use --engine generic",
			   name, reason.bytes);
}
