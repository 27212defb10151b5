/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The runtime's only source of time: a thread that rings the doorbell while anything is in flight,
 * and sleeps when nothing is. It is a thread so that no slow request delays a repeat.
 */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/bell.h"
#include "service/service.h"

/* Ticks cost CPU time that applications want, so they are frequent only while packets are lost. */
#define CALM_TICK_MS	 5U
#define TROUBLED_TICK_MS 1U
#define TROUBLE_LASTS_MS 200U

/* Waking costs the CPU that does it, so the ticker stays up between messages that are close. */
#define STAYS_UP_MS 50U

/* The runtime's clock skips the time that the service was stopped: no peer was asked in it. */
#define LONGEST_STEP_MS 500U

#define TICK_WAIT_STEPS	  10
#define TICK_WAIT_STEP_NS 50000

struct pace {
	uint64_t ticked_at;
	uint64_t busy_at;
	uint64_t troubled_at;
};

static struct alarm alarm_pages;

/*
 * Softirq may put a tick off, and the socket engine always does. Until then `next_tick` is old,
 * even if an earlier tick that was held up ends meanwhile.
 */
static bool has_ticked(const struct node_state *state, uint32_t ticks)
{
	return observe(state->ticks) != ticks && observe(state->ticked_at) == state->clock &&
	       !observe(state->heaps[0].reading);
}

static bool await_tick(const struct node_state *state, uint32_t ticks)
{
	for (uint32_t step = 0; step < TICK_WAIT_STEPS && !has_ticked(state, ticks); step++)
		pause_ns(TICK_WAIT_STEP_NS);
	return has_ticked(state, ticks);
}

/* Ticks, and returns the milliseconds until the next time; or -1 to wait for the alarm. */
static int tick(const struct service *service, struct pace *pace)
{
	struct node_state *state = service->state;
	const uint32_t ticks = observe(state->ticks);
	const uint64_t now = now_ms();
	uint32_t quiet = TICKER_QUIET;

	if (__atomic_exchange_n(&state->ticker, TICKER_QUIET, __ATOMIC_SEQ_CST) == TICKER_BUSY)
		pace->busy_at = now;
	publish(state->clock, state->clock + (uint32_t)MIN(now - pace->ticked_at, LONGEST_STEP_MS));
	pace->ticked_at = now;
	bell_ring(service->ticker.bell, 0, observe(state->bell_size));
	if (__atomic_exchange_n(&state->trouble, 0, __ATOMIC_RELAXED))
		pace->troubled_at = now;

	const uint32_t period =
		now - pace->troubled_at < TROUBLE_LASTS_MS ? TROUBLED_TICK_MS : CALM_TICK_MS;

	if (now - pace->busy_at < STAYS_UP_MS || !await_tick(state, ticks))
		return (int)period;

	const uint32_t next = observe(state->next_tick);

	if (!__atomic_compare_exchange_n(&state->ticker, &quiet, TICKER_ASLEEP, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return (int)period;
	return next == NO_DEADLINE ? -1 : (int)MAX(next, TROUBLED_TICK_MS);
}

static void *run_ticker(void *argument)
{
	const struct service *service = argument;
	const struct ticker *ticker = &service->ticker;
	struct pollfd wakers[] = { { ticker->alarm, POLLIN, 0 }, { ticker->kick, POLLIN, 0 } };
	struct pace pace = { .ticked_at = now_ms() };
	eventfd_t kicks;

	while (!observe(ticker->stopping)) {
		alarm_silence(&alarm_pages);
		if (observe(service->state->news) || observe(service->state->has_faulted))
			eventfd_write(ticker->news, 1);
		if (poll(wakers, ARRAY_SIZE(wakers), tick(service, &pace)) > 0 && wakers[1].revents)
			eventfd_read(ticker->kick, &kicks);
	}
	return NULL;
}

static void take_news(struct service *service)
{
	eventfd_t count;

	eventfd_read(service->ticker.news, &count);
	if (observe(service->state->has_faulted))
		faults_resolve(service);
	if (__atomic_exchange_n(&service->state->news, 0, __ATOMIC_SEQ_CST))
		connections_tend_all_soon(service);
	own_heaps_provide(service);
}

int ticker_start(struct service *service)
{
	struct ticker *ticker = &service->ticker;

	ticker->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ticker->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ticker->kick < 0 || ticker->news < 0 || alarm_map(ticker->alarm, &alarm_pages) < 0 ||
	    (errno = pthread_create(&ticker->thread, NULL, run_ticker, service)))
		return spinet_fail_errno("cannot start the node's timer");
	ticker->running = true;
	return service_watch(service, ticker->news, take_news);
}

void ticker_kick(const struct service *service)
{
	if (service->ticker.running)
		eventfd_write(service->ticker.kick, 1);
}

void ticker_stop(struct service *service)
{
	if (!service->ticker.running)
		return;
	publish(service->ticker.stopping, true);
	ticker_kick(service);
	pthread_join(service->ticker.thread, NULL);
	service->ticker.running = false;
}
