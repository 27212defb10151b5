#include "bench/pktgen/flood.h"

#include "bench/pktgen/caller.h"
#include "bench/pktgen/stop.h"

#define PKTGEN_HEADER_SIZE 16U /* what the module puts in each payload */

uint32_t flood_smallest_size(const struct flood *flood)
{
	const struct udp_path path = { .to.address = flood->node };

	return udp_payload_at(&path) +
	       (flood->endpoint ? (uint32_t)sizeof(struct wire_header) : PKTGEN_HEADER_SIZE);
}

int flood_send(const struct sender *sender, const struct load *load, struct offer *offer)
{
	int error;

	*offer = (struct offer){};
	stop_sending_after(BENCH_PATIENCE_S);
	error = sender->send(load, offer);
	stop_sending_after(0);
	if (error || stop_is_asked())
		return -1;
	if (!offer->packets || !offer->elapsed_ns)
		return bench_fail("%s took no packets; is its link up?", load->interface);
	return 0;
}

/* The kernel finds the way for a hello, and the frames take the same. */
static int find_path(const struct flood *flood, struct caller *caller, struct udp_path *path)
{
	const char *interface = flood->stamper->interface;

	if (caller_open(caller, interface, flood->peer, &flood->node) < 0)
		return -1;
	*path = caller->path;
	stamper_learn(flood->stamper, path);
	if (caller_greet(caller) < 0)
		return -1;
	if (!stamper_has_learnt(flood->stamper, path))
		return bench_fail(
			"%s: packets to %s do not pass its tc egress hook; is that this "
			"host, or has the interface an `ingress` qdisc in clsact's place?",
			interface, flood->peer);
	return 0;
}

static int judge_messages(const struct flood *flood, const struct stamp *stamp)
{
	if (stamp->failure)
		return bench_fail("%s/%s fails the messages: %s", flood->peer, flood->endpoint,
				  spinet_status_text(stamp->failure));
	if (stamp->waits || !stamp->ended)
		return bench_fail(
			"%s/%s does not complete the messages. Its function must consume "
			"them, or it must have a persistent receive; and it must not reply",
			flood->peer, flood->endpoint);
	return 0;
}

int flood_run(const struct flood *flood, struct outcome *outcome)
{
	SCOPED(caller_close) struct caller caller = { .fd = -1 };
	struct load load = { .interface = flood->stamper->interface,
			     .size = flood->size,
			     .packets = flood->packets,
			     .pps = flood->pps,
			     .is_stamped = flood->endpoint != NULL };
	struct wire_header header;

	if (find_path(flood, &caller, &load.path) < 0)
		return -1;
	if (flood->endpoint) {
		if (caller_connect(&caller, flood->endpoint,
				   flood->size - flood_smallest_size(flood), &header) < 0)
			return -1;
		stamper_make_messages(flood->stamper, &load.path, &header, flood->size);
	} else {
		udp_set_port(&load.path.to, flood->udp_port);
		stamper_count_answers(flood->stamper, &load.path);
	}

	const int error = flood_send(flood->sender, &load, &outcome->offer);

	stamper_rest(flood->stamper, outcome->offer.packets);

	const struct stamp stamp = *flood->stamper->stamp;

	outcome->confirmed = flood->endpoint ? stamp.ended : stamp.answers;
	return error || !flood->endpoint ? error : judge_messages(flood, &stamp);
}
