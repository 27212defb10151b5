#include "bench/pair.h"

#include "bench/content.h"

/* One contender's way to move the message. */
struct carrier {
	struct pair *pair;
	struct contender *contender;
	int (*carry)(struct carrier *carrier);
	uint8_t *target;
	struct tcp_link link;
	uint64_t start_ns; /* just before the sender's first call */
	uint64_t end_ns;   /* when the receiver has the last byte in place */
};

static int read_plain(const struct pair *pair, const struct contender *contender, int fd)
{
	(void)contender;
	return tcp_receive_all(fd, pair->tcp_target, pair->length);
}

int pair_open(struct pair *pair, const struct bench *bench)
{
	const struct lab *lab = labs_make(bench, NETWORK_NODES, 2);

	if (!lab || tcp_make_labs(bench, 2, &pair->tcp_labs) < 0 ||
	    application_open(&pair->sender, lab, 0, pair->length) < 0 ||
	    application_open(&pair->receiver, lab, 1, pair->span) < 0)
		return -1;
	pair->tcp_source = content_alloc(pair->length);
	pair->tcp_target = content_alloc(pair->span);
	if (!pair->tcp_source || !pair->tcp_target)
		return -1;
	content_fill(pair->tcp_source, pair->length);
	memcpy(pair->sender.buffer, pair->tcp_source, pair->length);
	pair->lab = lab;
	pair->read = read_plain;
	return application_connect(&pair->sender, 1, &pair->peer);
}

void pair_close(struct pair *pair)
{
	application_close(&pair->sender);
	application_close(&pair->receiver);
	free(pair->tcp_source);
	free(pair->tcp_target);
}

int pair_post_receive(struct pair *pair)
{
	struct application *to = &pair->receiver;
	const spinet_operation receive =
		pair->type ? spinet_receive_typed(to->endpoint, to->buffer, pair->span, 1,
						  pair->type, NULL) :
			     spinet_receive(to->endpoint, to->buffer, pair->span, NULL);

	return application_check(to, receive, "post a receive");
}

int pair_send(struct pair *pair)
{
	struct application *from = &pair->sender;

	return application_check(
		from, spinet_send(from->endpoint, pair->peer, from->buffer, pair->length, NULL),
		"send");
}

static int carry_by_spinet(struct carrier *carrier)
{
	struct pair *pair = carrier->pair;

	if (pair_post_receive(pair) < 0)
		return -1;
	carrier->start_ns = now_ns();
	if (pair_send(pair) < 0 ||
	    application_await(&pair->receiver, SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0)
		return -1;
	carrier->end_ns = now_ns();
	return application_await(&pair->sender, SPINET_EVENT_DELIVERED, WAIT_SLEEPING);
}

static int send_by_tcp(void *argument)
{
	struct carrier *carrier = argument;

	carrier->start_ns = now_ns();
	return tcp_send_all(carrier->link.sender, carrier->pair->tcp_source, carrier->pair->length);
}

static int carry_by_tcp(struct carrier *carrier)
{
	struct task sender = {
		.work = send_by_tcp,
		.argument = carrier,
		.placement = carrier->contender->placement,
		.party = 1,
	};
	int error;

	if (task_start(&sender) < 0)
		return -1;
	error = carrier->pair->read(carrier->pair, carrier->contender, carrier->link.receiver);
	carrier->end_ns = now_ns();
	return task_join(&sender) < 0 ? -1 : error;
}

/* Adds the CPU time that checking the bytes took to *check_ns. */
static int carry_and_check(struct carrier *carrier, const uint8_t *source, uint64_t *check_ns)
{
	const struct pair *pair = carrier->pair;
	uint64_t before_ns;

	if (carrier->carry(carrier) < 0)
		return -1;
	before_ns = machine_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (content_check_and_clear(carrier->target, pair->expected ? pair->expected : source,
				    pair->span) < 0)
		return -1;
	*check_ns += machine_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	return 0;
}

static int add_efficiency(struct carrier *carrier, uint64_t busy_before_ns, uint64_t check_ns)
{
	const uint64_t bytes = carrier->pair->length * carrier->pair->repeats;
	uint64_t busy_ns;

	if (machine_busy_ns(&busy_ns) < 0)
		return -1;
	/* A turn may be too short for the steps of /proc/stat. */
	if (busy_ns <= busy_before_ns + check_ns)
		return 0;
	return samples_add(&carrier->contender->series[PAIR_EFFICIENCY],
			   (double)bytes / (double)(busy_ns - busy_before_ns - check_ns));
}

static int take_turn(struct carrier *carrier, const uint8_t *source)
{
	const struct pair *pair = carrier->pair;
	uint64_t check_ns = 0;
	uint64_t busy_ns;

	for (uint32_t i = 0; i < pair->warm_ups; i++)
		if (carry_and_check(carrier, source, &check_ns) < 0)
			return -1;
	check_ns = 0;
	if (machine_busy_ns(&busy_ns) < 0)
		return -1;
	for (uint32_t i = 0; i < pair->repeats; i++)
		if (carry_and_check(carrier, source, &check_ns) < 0 ||
		    samples_add(&carrier->contender->series[PAIR_RATE],
				8 * (double)pair->length /
					(double)(carrier->end_ns - carrier->start_ns)) < 0)
			return -1;
	return pair->counts_cpu ? add_efficiency(carrier, busy_ns, check_ns) : 0;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct pair *pair = shared;
	struct carrier carrier = {
		.pair = pair,
		.contender = contender,
		.carry = carry_by_spinet,
		.target = pair->receiver.buffer,
	};

	return take_turn(&carrier, pair->sender.buffer);
}

static int tcp_turn(struct contender *contender, void *shared)
{
	struct pair *pair = shared;
	SCOPED(tcp_close) struct tcp_link link = TCP_NO_LINK;
	struct carrier carrier = {
		.pair = pair,
		.contender = contender,
		.carry = carry_by_tcp,
		.target = pair->tcp_target,
	};

	if (tcp_open(&link, contender, 0, 1) < 0)
		return -1;
	carrier.link = link;
	return take_turn(&carrier, pair->tcp_source);
}

void pair_add_spinet(struct contest *contest, const struct pair *pair)
{
	contest_add_spinet(contest, pair->lab, spinet_turn);
}

void pair_add_tcp(struct contest *contest, const struct pair *pair, uint32_t method,
		  const char *note)
{
	struct contender model = { .turn = tcp_turn, .method = method };

	for (model.placement = ONE_CORE; model.placement <= THREADED; model.placement++)
		if (model.placement != ANY_CORE)
			tcp_add_contenders(contest, &pair->tcp_labs, &model, note);
}
