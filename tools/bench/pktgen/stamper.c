#include "bench/pktgen/stamper.h"

#include <linux/pkt_sched.h>
#include <net/if.h>

#include "bench/pktgen/options.h"
#include "internal/clock.h"
#include "internal/incbin.h"
#include "internal/netlink.h"

#define WAIT_NS	   (10 * MILLISECOND_NS)
#define MOST_WAITS 100

INCBIN(stamp_object, "tools/bench/pktgen/stamp.bpf.o");

static const struct {
	enum bpf_tc_attach_point point;
	const char *program;
} directions[] = { { BPF_TC_EGRESS, "stamp_leaving" }, { BPF_TC_INGRESS, "stamp_coming" } };

static struct bpf_tc_hook hook_of(const struct stamper *stamper, enum bpf_tc_attach_point point)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = stamper->ifindex, .attach_point = point);

	return hook;
}

static int attach_filters(struct stamper *stamper)
{
	struct bpf_tc_hook hook = hook_of(stamper, BPF_TC_INGRESS | BPF_TC_EGRESS);
	int error = bpf_tc_hook_create(&hook);

	stamper->owns_qdisc = !error;
	if (error == -EEXIST)
		error = 0;
	for (size_t i = 0; i < ARRAY_SIZE(directions) && !error; i++) {
		LIBBPF_OPTS(bpf_tc_opts, filter,
			    .prog_fd = programs_fd(stamper->object, directions[i].program));

		hook = hook_of(stamper, directions[i].point);
		error = bpf_tc_attach(&hook, &filter);
		stamper->filters[i].handle = filter.handle;
		stamper->filters[i].priority = error ? 0 : filter.priority;
	}
	return error;
}

int stamper_attach(struct stamper *stamper, const char *interface)
{
	*stamper = (struct stamper){
		.interface = interface,
		.ifindex = (int)if_nametoindex(interface),
		.object = programs_load("stamp", stamp_object, stamp_object_size),
	};
	stamper->stamp =
		stamper->object ? programs_variables(stamper->object, sizeof(struct stamp)) : NULL;
	if (!stamper->stamp)
		return -1;

	/* libbpf would complain of a qdisc that is there already. */
	const libbpf_print_fn_t print = libbpf_set_print(NULL);
	const int error = attach_filters(stamper);

	libbpf_set_print(print);
	if (error)
		return bench_fail(
			"%s: cannot attach tc programs, which need clsact and cls_bpf: %s",
			interface, strerror(-error));
	return 0;
}

static int note_filter(const struct nlmsghdr *message, void *found)
{
	(void)message;
	*(bool *)found = true;
	return MNL_CB_OK;
}

/* In doubt, it has. */
static bool has_filters(const struct stamper *stamper, uint32_t direction)
{
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);
	union netlink_request request;
	struct tcmsg *where = netlink_begin(&request, RTM_GETTFILTER, NLM_F_DUMP, sizeof(*where));
	bool found = false;

	where->tcm_ifindex = stamper->ifindex;
	where->tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction);
	return !netlink || netlink_exchange(netlink, &request, note_filter, &found) || found;
}

void stamper_detach(struct stamper *stamper)
{
	struct bpf_tc_hook hook;

	for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
		stamper->filters[i].sz = sizeof(stamper->filters[i]);
		hook = hook_of(stamper, directions[i].point);
		if (stamper->filters[i].priority)
			bpf_tc_detach(&hook, &stamper->filters[i]);
	}
	hook = hook_of(stamper, BPF_TC_INGRESS | BPF_TC_EGRESS);
	/* The qdisc would take with it the filters that others have added since. */
	if (stamper->owns_qdisc && !has_filters(stamper, TC_H_MIN_INGRESS) &&
	    !has_filters(stamper, TC_H_MIN_EGRESS))
		bpf_tc_hook_destroy(&hook);
	bpf_object__close(stamper->object);
}

static void begin(struct stamper *stamper, const struct udp_path *path, struct stamp stamp,
		  enum stamp_mode mode)
{
	stamp.ipv6 = path->to.address.any.sa_family == AF_INET6;
	stamp.port = htons(udp_port(&path->from));
	stamp.peer_port = htons(udp_port(&path->to));
	*stamper->stamp = stamp;
	stamper->stamp->mode = mode;
}

void stamper_learn(struct stamper *stamper, const struct udp_path *path)
{
	begin(stamper, path, (struct stamp){}, STAMP_LEARNING);
}

void stamper_count_answers(struct stamper *stamper, const struct udp_path *path)
{
	begin(stamper, path, (struct stamp){}, STAMP_FLOW);
}

void stamper_make_messages(struct stamper *stamper, const struct udp_path *path,
			   const struct wire_header *header, uint32_t frame_size)
{
	uint8_t frame[PKTGEN_LARGEST_SIZE] = {};
	uint8_t *payload = frame + udp_payload_at(path);
	struct stamp stamp = { .header = *header };

	memcpy(payload, header, sizeof(*header));
	udp_seal(path, frame, frame_size);
	memcpy(&stamp.checksum, payload - sizeof(stamp.checksum), sizeof(stamp.checksum));
	begin(stamper, path, stamp, STAMP_MESSAGES);
}

bool stamper_has_learnt(const struct stamper *stamper, struct udp_path *path)
{
	const struct stamp stamp = *stamper->stamp;

	memcpy(path->to.mac, stamp.macs, ETH_ALEN);
	memcpy(path->from.mac, stamp.macs + ETH_ALEN, ETH_ALEN);
	return stamp.learnt;
}

void stamper_rest(struct stamper *stamper, uint64_t packets)
{
	for (int i = 0; i < MOST_WAITS; i++) {
		pause_ns(WAIT_NS);
		if (!stamper->stamp->answers || stamper->stamp->answers >= packets)
			break;
	}
	stamper->stamp->mode = STAMP_OFF;
}
