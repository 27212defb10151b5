/* The virtual clock, the one source of chance, and how a schedule fails. */
#ifndef SPINET_SIM_AGENDA_H
#define SPINET_SIM_AGENDA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define US    1000UL
#define MS    1000000UL
#define NEVER UINT64_MAX

/* Nanoseconds. */
extern uint64_t now;

typedef void action(void *subject);

void agenda_begin(uint64_t seed);

/* Actions of one time run in the order of these calls. */
void at(uint64_t time, action *act, void *subject);
#define after(delay, act, subject) at(now + (delay), (act), (subject))

/* Runs what is due up to `time`, which may be NEVER. An action may call this too. */
void agenda_run(uint64_t time);

/* A time for an action, which can be brought forward. The action begins with alarm_is_due(). */
struct alarm_clock {
	uint64_t due; /* 0 while it is not set */
};

void alarm_set(struct alarm_clock *alarm, uint64_t time, action *act, void *subject);
bool alarm_is_due(struct alarm_clock *alarm);

uint64_t random_word(void);
uint64_t between(uint64_t least, uint64_t most);
/* Up to `most`, with every order of magnitude as likely as any other. */
uint64_t up_to(uint64_t most);
/* Odds of 0 are never. */
bool one_in(uint32_t odds);
#define ONE_OF(...)                                                          \
	({                                                                   \
		static const uint64_t choices[] = { __VA_ARGS__ };           \
		choices[between(0, sizeof(choices) / sizeof(*choices) - 1)]; \
	})

/* The same bytes in every run. Messages are cut from them, so filling and checking is cheap. */
#define NOISE_SPAN (3U << 20)
const uint8_t *noise(void);

/* Everything that happens is folded into the digest, by which two runs are compared. */
extern uint64_t digest;
void digest_add(uint64_t word);

extern bool is_tracing;
#define trace(...) (is_tracing ? trace_line(__VA_ARGS__) : (void)0)
__attribute__((format(printf, 1, 2))) void trace_line(const char *format, ...);

#define demand(promise, ...) ((promise) ? (void)0 : broken(__VA_ARGS__))
__attribute__((format(printf, 1, 2))) _Noreturn void broken(const char *format, ...);

/* Each simulator's own: one schedule, and a check that it has left nothing behind. */
void schedule_run(uint64_t seed);
void schedule_check_wiped(void);

/* The program's own: it says how to replay the failure, and ends the process. */
_Noreturn void give_up(void);

#endif
