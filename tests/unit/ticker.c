/* When the node service's ticker may sleep. The test plays the runtime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cmocka.h>

#include "base/bell.h"
#include "service/service.h"

#define RINGS 20

static struct service service;
static struct node_state state;

/* Each answers a ring with a tick that has found nothing in flight. */
static void end_an_earlier_tick(void)
{
	publish(state.ticks, state.ticks + 1);
}

static void tick(void)
{
	publish(state.ticked_at, observe(state.clock));
	publish(state.ticks, state.ticks + 1);
}

/* It spins, as the ticker waits only half a millisecond for its tick. */
static bool falls_asleep(void (*answer)(void), uint32_t most_rings)
{
	eventfd_t count;

	for (uint32_t rings = 0; rings < most_rings; rings++) {
		while (eventfd_read(service.ticker.bell, &count) < 0) {
			if (observe(state.ticker) == TICKER_ASLEEP)
				return true;
		}
		answer();
	}
	return false;
}

static void only_its_own_tick_lets_it_sleep(void **unused)
{
	int sounding;

	(void)unused;
	state.next_tick = NO_DEADLINE;
	state.clock = 1;
	service.state = &state;
	service.epoll = epoll_create1(0);
	service.ticker.bell = eventfd(0, EFD_NONBLOCK);
	assert_int_equal(alarm_create(&service.ticker.alarm, &sounding), 0);
	assert_int_equal(ticker_start(&service), 0);
	assert_false(falls_asleep(end_an_earlier_tick, RINGS));
	assert_true(falls_asleep(tick, 300 * RINGS));
	ticker_stop(&service);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_its_own_tick_lets_it_sleep) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
