/* The workload of the `order` benchmark: a thread for each member. */
#include <semaphore.h>

#include "bench/labs.h"
#include "bench/workloads/order.h"

#define WARM_UPS    50
#define MOST_TIMED  1000
#define BURST	    64
#define FLOOD_NS    (200 * MILLISECOND_NS)
#define PATIENCE_NS (BENCH_PATIENCE_S * SECOND_NS)

struct message {
	uint32_t sender;
	uint32_t is_last;
	uint64_t count; /* of its sender's messages before it */
	uint64_t words[ORDER_LENGTH / 8 - 2];
};

struct table;

struct seat {
	struct table *table;
	uint32_t rank;
	void *member;
	struct task task;
	uint64_t sent;
	uint64_t taken;
	uint64_t counts[ORDER_MOST_HOSTS];
	uint32_t ended;
	uint64_t digest; /* of the order */
	sem_t turn;	 /* to send, when all have the message before */
};

struct table {
	const struct order_system *system;
	uint32_t hosts;
	uint32_t singles;
	uint64_t flood_until;
	uint64_t sent_at;
	uint32_t arrivals;
	uint64_t took_ns[WARM_UPS + MOST_TIMED];
	struct seat seats[ORDER_MOST_HOSTS];
};

static struct message make_message(uint32_t sender, uint64_t count, uint32_t is_last)
{
	struct message message = { .sender = sender, .is_last = is_last, .count = count };

	for (size_t i = 0; i < ARRAY_SIZE(message.words); i++)
		message.words[i] = (count * ORDER_MOST_HOSTS + sender) * 0x9e3779b97f4a7c15ULL + i;
	return message;
}

/* In no pattern, so that it suits neither a sequencer nor the direction of a token. */
static uint32_t sender_of(const struct table *table, uint64_t number)
{
	return (uint32_t)((number * number * 0x9e3779b97f4a7c15ULL >> 32) % table->hosts);
}

static void count_arrival(struct table *table, uint64_t number)
{
	if (__atomic_add_fetch(&table->arrivals, 1, __ATOMIC_SEQ_CST) % table->hosts)
		return;
	table->took_ns[number] = now_ns() - table->sent_at;
	sem_post(&table->seats[sender_of(table, number + 1)].turn);
}

int seat_take(struct seat *seat, const void *data, size_t length)
{
	struct message got = {};

	memcpy(&got, data, length == sizeof(got) ? length : 0);

	const uint32_t sender = got.sender % ORDER_MOST_HOSTS;
	const struct message wanted = make_message(sender, seat->counts[sender]++, got.is_last);

	if (memcmp(&got, &wanted, sizeof(got)) != 0)
		return bench_fail("n%u has a wrong message, or one out of order", seat->rank);
	if (seat->taken < seat->table->singles)
		count_arrival(seat->table, seat->taken);
	seat->taken++;
	seat->ended += got.is_last;
	seat->digest = seat->digest * 31 + sender;
	return 0;
}

static int try_send(struct seat *seat, bool is_last)
{
	const struct message message = make_message(seat->rank, seat->sent, is_last);
	const int result = seat->table->system->send(seat->member, &message, sizeof(message));

	seat->sent += result > 0;
	return result;
}

static int receive(struct seat *seat, int timeout_ms, uint64_t deadline)
{
	if (now_ns() > deadline)
		return bench_fail("n%u has waited %d s for a message", seat->rank,
				  BENCH_PATIENCE_S);
	return seat->table->system->receive(seat->member, timeout_ms);
}

static int send_in_turn(struct seat *seat, uint64_t deadline)
{
	const struct timespec until = timespec_of(deadline);
	int sent;

	if (seat->taken && sem_clockwait(&seat->turn, CLOCK_MONOTONIC, &until) < 0)
		return bench_fail_errno("n%u does not get its turn", seat->rank);
	seat->table->sent_at = now_ns();
	while ((sent = try_send(seat, false)) == 0)
		if (receive(seat, 1, deadline) < 0)
			return -1;
	return sent;
}

static int send_singly(void *argument)
{
	struct seat *seat = argument;
	const struct table *table = seat->table;
	const uint64_t deadline = now_ns() + PATIENCE_NS;

	for (uint64_t number = 0; number < table->singles; number++) {
		if (sender_of(table, number) == seat->rank && send_in_turn(seat, deadline) < 0)
			return -1;
		while (seat->taken <= number)
			if (receive(seat, 1000, deadline) < 0)
				return -1;
	}
	return 0;
}

static int flood(void *argument)
{
	struct seat *seat = argument;
	const struct table *table = seat->table;

	for (bool has_ended = false; seat->ended < table->hosts;) {
		const bool is_last = now_ns() > table->flood_until;
		int sent = !has_ended;

		for (uint32_t i = 0; i < BURST && sent > 0 && !has_ended; i++) {
			sent = try_send(seat, is_last);
			has_ended = is_last && sent > 0;
		}
		if (sent < 0 || receive(seat, !sent, table->flood_until + PATIENCE_NS) < 0)
			return -1;
	}
	return 0;
}

static int run_seats(struct table *table, int (*work)(void *), enum placement placement)
{
	uint32_t started = 0;
	int error = 0;

	for (; started < table->hosts && !error; started += !error) {
		struct seat *seat = &table->seats[started];

		seat->task = (struct task){
			.work = work, .argument = seat, .placement = placement, .party = started
		};
		error = task_start(&seat->task);
	}
	while (started)
		error |= task_join(&table->seats[--started].task);
	for (uint32_t rank = 1; rank < table->hosts && !error; rank++)
		if (table->seats[rank].digest != table->seats[0].digest)
			return bench_fail("n0 and n%u have different orders", rank);
	return error;
}

static int time_singles(struct table *table, struct contender *contender)
{
	if (run_seats(table, send_singly, contender->placement) < 0)
		return -1;
	for (uint32_t number = WARM_UPS; number < table->singles; number++)
		if (samples_add(&contender->series[SERIES_LATENCY],
				(double)table->took_ns[number] / 1000) < 0)
			return -1;
	return 0;
}

static int time_flood(struct table *table, struct contender *contender)
{
	uint64_t busy_before = 0;
	uint64_t busy_after = 0;

	if (machine_busy_ns(&busy_before) < 0)
		return -1;
	table->flood_until = now_ns() + FLOOD_NS;
	if (run_seats(table, flood, contender->placement) < 0)
		return -1;

	const double took_ns = (double)(now_ns() - table->flood_until + FLOOD_NS);
	const double messages = (double)(table->seats[0].taken - table->singles);

	if (machine_busy_ns(&busy_after) < 0 ||
	    samples_add(&contender->series[SERIES_RATE], messages / took_ns * 1e6) < 0)
		return -1;
	return samples_add(&contender->series[SERIES_CPU],
			   (double)(busy_after - busy_before) / 1000 / messages);
}

static int take_seats(struct table *table, const struct lab *lab)
{
	for (uint32_t rank = 0; rank < table->hosts; rank++) {
		IN_HOST const int previous = lab_enter(lab, rank);
		struct seat *seat = &table->seats[rank];

		seat->table = table;
		seat->rank = rank;
		sem_init(&seat->turn, 0, 0);
		seat->member = previous < 0 ? NULL : table->system->join(seat, table->hosts);
		if (!seat->member)
			return -1;
	}
	for (uint32_t rank = 0; rank < table->hosts; rank++)
		if (table->system->await_group(table->seats[rank].member, table->hosts) < 0)
			return -1;
	return 0;
}

int order_take_turn(const struct bench *bench, struct contender *contender,
		    const struct order_system *system, uint32_t hosts)
{
	AUTO_FREE struct table *table = calloc(1, sizeof(*table));

	if (!table)
		return bench_fail("out of memory");
	table->system = system;
	table->hosts = hosts;
	table->singles = WARM_UPS + MOST_TIMED / (bench->quick || hosts > 3 ? 4 : 1);

	const bool fails = take_seats(table, contender->lab) < 0 ||
			   time_singles(table, contender) < 0 || time_flood(table, contender) < 0;

	for (uint32_t rank = 0; rank < hosts && table->seats[rank].member; rank++)
		system->leave(table->seats[rank].member);
	return fails ? -1 : 0;
}
