/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls of <spinet/ordered.h>, and the keeper: a thread that tends the member at intervals.
 * Only the application sleeps on the endpoint, so no message passes through a second thread to
 * reach it.
 */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sodium.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/options.h"
#include "endpoint/endpoint.h"
#include "order/link.h"

#define WINDOW_BYTES	(256U << 10)
#define DEFAULT_HISTORY (16U << 20)
#define MOST_HISTORY	(1ULL << 40)

#define DEFAULT_SILENCE_NS	  (500 * MILLISECOND_NS)
#define SHORTEST_SILENCE_NS	  (20 * MILLISECOND_NS)
#define LONGEST_SILENCE_NS	  (3600 * SECOND_NS)
#define DEFAULT_FIRST_PATIENCE_NS (60 * SECOND_NS)
#define DEFAULT_PATIENCE_NS	  (15 * SECOND_NS)

/* The keeper's intervals. */
#define BALLOT_PAUSE_NS (MILLISECOND_NS / 2)
#define BUSY_PAUSE_NS	(2 * MILLISECOND_NS)
#define STAYS_BUSY_NS	(50 * MILLISECOND_NS)

_Static_assert(SPINET_ORDERED_MAX_MEMBERS == ORDER_MEMBERS, "the handlers have room for these");

struct spinet_ordered {
	pthread_mutex_t lock; /* over all that follows */
	pthread_cond_t nudge;
	pthread_t keeper;
	bool is_idle; /* the keeper, whose pause is long */

	struct member member;
	struct order_link link;
	char *names[ORDER_MEMBERS];
	uint64_t busy_at;
	uint64_t busy_mark;

	int epoll;
	int news;	 /* an eventfd, for what the keeper brings about */
	bool is_watched; /* the application has asked for the descriptor */
	bool is_awaited;
	bool has_news;
	char obstacle[384];
	_Alignas(max_align_t) uint8_t data[SPINET_ORDERED_MAX_MESSAGE];
};

static void unlock(struct spinet_ordered *const *order)
{
	pthread_mutex_unlock(&(*order)->lock);
}

/* Holds the lock until the end of the scope. */
#define LOCK(order)                                                             \
	__attribute__((cleanup(unlock), unused)) struct spinet_ordered *held_ = \
		(pthread_mutex_lock(&(order)->lock), (order))

/* ---- The keeper ---- */

static uint64_t choose_pause(struct spinet_ordered *order)
{
	const struct member *member = &order->member;
	const uint8_t step = member->own.step;
	const uint64_t mark = member->own.end + member->outbox_end + step + member->is_closing;

	if (mark != order->busy_mark)
		order->busy_at = member->now;
	order->busy_mark = mark;
	order->is_idle = member->now - order->busy_at > STAYS_BUSY_NS;
	if (step != STEP_STOPPED && step != STEP_RUNNING)
		return BALLOT_PAUSE_NS;
	return order->is_idle ? beat_of(member) / 2 : BUSY_PAUSE_NS;
}

static void tell_news(struct spinet_ordered *order)
{
	order->is_awaited = false;
	order->has_news = eventfd_write(order->news, 1) == 0;
}

static void *keep(void *subject)
{
	struct spinet_ordered *order = subject;
	struct member *member = &order->member;
	LOCK(order);

	while (!member_is_done(member)) {
		order_link_work(&order->link);
		member_tend(member, now_ns());
		if (commands_are_unread(order->link.endpoint))
			commands_announce(order->link.endpoint);
		if (order->is_awaited && (member->read < member->own.agreed || member->error))
			tell_news(order);

		const struct timespec until = timespec_of(member->now + choose_pause(order));

		pthread_cond_clockwait(&order->nudge, &order->lock, CLOCK_MONOTONIC, &until);
	}
	return NULL;
}

/* Signals are the application's. */
static int start_keeper(struct spinet_ordered *order)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&order->keeper, NULL, keep, order);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errno == 0 ? 0 : spinet_fail_errno("cannot start the member's thread");
}

static void nudge(struct spinet_ordered *order)
{
	if (order->is_idle)
		pthread_cond_signal(&order->nudge);
	order->is_idle = false;
}

/* ---- Opening and closing ---- */

static uint64_t patience_of(int64_t timeout_ns, uint64_t otherwise)
{
	return timeout_ns < 0 ? UINT64_MAX : timeout_ns ? (uint64_t)timeout_ns : otherwise;
}

static int make_settings(size_t count, const struct spinet_ordered_options *how,
			 struct member_settings *settings)
{
	const uint64_t least_history = 2 * count * WINDOW_BYTES;
	const size_t resilience = how->resilience == SPINET_ORDERED_NO_RESILIENCE ? 0 :
				  how->resilience ? how->resilience :
						    (count - 1) / 2;

	*settings = (struct member_settings){
		.terms = { .count = (uint32_t)count,
			   .resilience = (uint32_t)resilience,
			   .silence = how->silence_ns ? how->silence_ns : DEFAULT_SILENCE_NS },
		.window = WINDOW_BYTES,
		.longest = sizeof(struct record) + SPINET_ORDERED_MAX_MESSAGE,
		.history = how->history ? how->history : DEFAULT_HISTORY,
		.first_patience = patience_of(how->timeout_ns, DEFAULT_FIRST_PATIENCE_NS),
		.patience = patience_of(how->timeout_ns, DEFAULT_PATIENCE_NS),
		.from_now = how->from_now,
	};
	if (count > ORDER_MEMBERS)
		return spinet_fail(E2BIG, "an ordered group has at most %d members, not %zu",
				   ORDER_MEMBERS, count);
	if (resilience >= count)
		return spinet_fail(EINVAL, "a resilience of %zu needs more members than %zu",
				   resilience, count);
	if (settings->history < least_history || settings->history > MOST_HISTORY)
		return spinet_fail(EINVAL,
				   "the history of %zu members has from %" PRIu64
				   " KiB to 1 TiB, not %" PRIu64 " bytes",
				   count, least_history >> 10, settings->history);
	if (settings->terms.silence < SHORTEST_SILENCE_NS ||
	    settings->terms.silence > LONGEST_SILENCE_NS)
		return spinet_fail(EINVAL, "the silence must be from 20 ms to an hour");
	if (sodium_init() < 0)
		return spinet_fail(EIO, "there is no source of random numbers");
	randombytes_buf(&settings->incarnation, sizeof(settings->incarnation));
	settings->incarnation |= 1ULL << 63;
	return 0;
}

static int name_members(struct spinet_ordered *order, const struct spinet_hosts *hosts,
			struct member_settings *settings)
{
	for (size_t rank = 0; rank < settings->terms.count; rank++) {
		order->names[rank] = strdup(spinet_hosts_slot(hosts, rank) ?
						    spinet_hosts_addresses(hosts)[rank] :
						    spinet_hosts_name(hosts, rank));
		settings->names[rank] = order->names[rank];
		if (!order->names[rank])
			return spinet_fail(ENOMEM, "out of memory");
	}
	return 0;
}

static int make_descriptor(struct spinet_ordered *order)
{
	struct epoll_event readable = { .events = EPOLLIN };

	order->epoll = epoll_create1(EPOLL_CLOEXEC);
	order->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (order->epoll < 0 || order->news < 0 ||
	    epoll_ctl(order->epoll, EPOLL_CTL_ADD, order->news, &readable) < 0 ||
	    epoll_ctl(order->epoll, EPOLL_CTL_ADD, order->link.endpoint->alarm_fd, &readable) < 0)
		return spinet_fail_errno("cannot make the member's descriptor");
	return 0;
}

static void release(struct spinet_ordered *order)
{
	order_link_close(&order->link);
	member_release(&order->member);
	for (size_t rank = 0; rank < ORDER_MEMBERS; rank++)
		free(order->names[rank]);
	cleanup_close(&order->epoll);
	cleanup_close(&order->news);
	free(order);
}

DEFINE_CLEANUP(struct spinet_ordered *, release)

int spinet_ordered_open(const struct spinet_hosts *hosts,
			const struct spinet_ordered_options *options, struct spinet_ordered **order)
{
	struct spinet_ordered_options how;
	struct member_settings settings;
	int error = options_copy(&how, options);

	if (!error)
		error = make_settings(spinet_hosts_count(hosts), &how, &settings);
	if (error)
		return error;

	AUTO(release) struct spinet_ordered *opened = calloc(1, sizeof(*opened));

	if (!opened)
		return spinet_fail(ENOMEM, "out of memory");
	opened->epoll = opened->news = -1;
	pthread_mutex_init(&opened->lock, NULL);
	pthread_cond_init(&opened->nudge, NULL);
	error = name_members(opened, hosts, &settings);
	if (!error)
		error = order_link_open(&opened->link, hosts, &settings, &opened->member);
	if (!error)
		error = make_descriptor(opened);
	if (!error)
		error = start_keeper(opened);
	if (!error)
		*order = take_pointer(&opened);
	return error;
}

static int failure_of(const struct member *member)
{
	return spinet_fail(member->error, "%s", member->error_text);
}

static void begin_closing(struct spinet_ordered *order)
{
	LOCK(order);

	member_close(&order->member);
	pthread_cond_signal(&order->nudge);
}

int spinet_ordered_close(struct spinet_ordered *order)
{
	if (!order)
		return 0;

	AUTO(release) struct spinet_ordered *closed = order;
	const struct member *member = &closed->member;

	begin_closing(closed);
	pthread_join(closed->keeper, NULL);
	return member->outbox_head == member->outbox_end ? 0 : failure_of(member);
}

/* ---- Messages ---- */

int spinet_ordered_send(struct spinet_ordered *order, const void *data, size_t length)
{
	struct member *member = &order->member;
	LOCK(order);

	if (length > SPINET_ORDERED_MAX_MESSAGE)
		return spinet_fail(EMSGSIZE, "an ordered message has at most %d bytes, not %zu",
				   SPINET_ORDERED_MAX_MESSAGE, length);
	if (member->error)
		return failure_of(member);
	if (!member_send(member, data, (uint32_t)length))
		return spinet_fail(EAGAIN, "too many messages are under way; receive some first");
	commands_submit(order->link.endpoint, false);
	if (member->outbox_sent != member->outbox_end)
		nudge(order);
	return 0;
}

/* An alarm costs whoever sounds it an interrupt, so it is armed only for one who may sleep. */
static int try_receive(struct spinet_ordered *order, struct spinet_ordered_event *event, bool waits)
{
	struct member *member = &order->member;
	eventfd_t news;
	LOCK(order);

	if (member->read == member->own.agreed || member->outbox_sent != member->outbox_end)
		order_link_work(&order->link);
	waits |= order->is_watched;
	if (member->read == member->own.agreed && waits) {
		endpoint_arm(order->link.endpoint);
		order_link_work(&order->link);
	}
	if (order->has_news)
		order->has_news = eventfd_read(order->news, &news) != 0;
	order->is_awaited = waits && member->read == member->own.agreed;
	if (member_read(member, event, order->data))
		return 1;
	return member->error ? failure_of(member) : 0;
}

int spinet_ordered_receive(struct spinet_ordered *order, struct spinet_ordered_event *event,
			   int64_t timeout_ns)
{
	struct pollfd wakers[] = { { order->link.endpoint->alarm_fd, POLLIN, 0 },
				   { order->news, POLLIN, 0 } };
	int result = try_receive(order, event, timeout_ns != 0);
	const uint64_t deadline = result ? 0 : deadline_after(timeout_ns);

	for (uint64_t now; !result && deadline && (now = now_ns()) < deadline;) {
		const struct timespec left = timespec_of(deadline - now);

		if (ppoll(wakers, ARRAY_SIZE(wakers), timeout_ns < 0 ? NULL : &left, NULL) < 0)
			return spinet_fail_errno("the wait has ended early");
		result = try_receive(order, event, true);
	}
	return result;
}

/* The receives so far have armed nothing, so it begins readable. */
int spinet_ordered_fd(struct spinet_ordered *order)
{
	LOCK(order);

	if (!order->is_watched)
		tell_news(order);
	order->is_watched = true;
	return order->epoll;
}

uint32_t spinet_ordered_rank(const struct spinet_ordered *order)
{
	return order->member.settings.self;
}

const char *spinet_ordered_obstacle(struct spinet_ordered *order)
{
	LOCK(order);

	if (order->member.error)
		return order->member.error_text;
	if (order->member.own.step == STEP_RUNNING)
		return NULL;
	member_describe_obstacle(&order->member, order->obstacle, sizeof(order->obstacle));
	return order->obstacle;
}
