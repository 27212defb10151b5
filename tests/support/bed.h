/*
 * The test bed: what every network test starts with. The program runs in an empty network
 * namespace and with a /run of its own, so it cannot reach the machine's network or other labs.
 * Each test has an empty working directory and at most one lab. Every helper fails the running
 * test instead of returning an error.
 */
#ifndef SPINET_TESTS_BED_H
#define SPINET_TESTS_BED_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <spinet/spinet.h>

#include "internal/cleanup.h"
#include "internal/clock.h"
#include "lab/place.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

/* The payload of a segment at an MTU of 1500. */
#define SEGMENT	   ((uint64_t)1408)
#define SEGMENT_V6 ((uint64_t)1344)

/* How long to wait for what must happen, and to watch for what must not. */
#define PATIENCE_MS 30000
#define QUIET_MS    200

#define TEST(name)     static void name(void **state __attribute__((unused)))
#define BED_TEST(name) cmocka_unit_test_setup_teardown(name, bed_setup, bed_teardown)

#define assert_eventually(condition)                                                      \
	for (const uint64_t limit_ = now_ms() + PATIENCE_MS; !(condition); usleep(10000)) \
		if (now_ms() > limit_)                                                    \
	fail_msg("never came true: %s", #condition)

/* For libspinet's calls, whose failures have a text. */
#define assert_succeeds(call)                                      \
	do {                                                       \
		if ((call) < 0)                                    \
			fail_msg("%s: %s", #call, spinet_error()); \
	} while (0)

extern struct lab bed;

/* 5% loss, with duplication, reordering and corruption. */
extern const struct lab_faults rough_link;

/* First in main(). A pattern such as "test_swap*" picks tests; NULL runs all. */
void bed_begin(const char *name, const char *pattern);
int bed_setup(void **state);
int bed_teardown(void **state);

/* Has the teardown call `undo`, newest first. A failed assertion skips `cleanup` attributes. */
void bed_defer(void (*undo)(void *), void *subject);

/* A config that names no engine gets $SPINET_TEST_ENGINE, a list as for `lab up --engine`. */
void bed_up(struct lab_config config);
void bed_pair(void);
void bed_rough_pair(void);
void bed_switch(uint32_t hosts);
void bed_rough_switch(uint32_t hosts);

/* The engine of a host in the test's lab; before there is one, what bed_up() would give it. */
struct lab_text bed_engine(uint32_t host);
bool bed_has_xdp(uint32_t host);

/* Skips the running test, and prints the reason, unless the host runs XDP. */
void bed_needs_xdp(uint32_t host, const char *reason);

/* Each of the four kinds has hit a packet. */
void assert_faults_happened(void);

/* Puts the thread in a host's network until the end of the scope. */
#define ENTER_HOST(host) IN_PLACE __attribute__((unused)) const int previous_ = bed_enter(host)
int bed_enter(uint32_t host);

/* The path of tests/net/handlers/NAME.c. It holds until the next call. */
const char *fixture(const char *name);

void let_things_settle(void);

#endif
