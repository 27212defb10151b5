#include "sim/agenda.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define NOISE_STARTS (1U << 18)
#define MOST_ENTRIES (1U << 16)

/* Ten times what the longest schedule takes: beyond it, frames are going round for nothing. */
#define MOST_ACTIONS 20000000U

struct entry {
	uint64_t time;
	uint64_t number;
	action *act;
	void *subject;
};

uint64_t now;
uint64_t digest;
bool is_tracing;

/* A binary heap, from element 1. */
static struct entry entries[MOST_ENTRIES];
static uint32_t entry_count;
static uint64_t entries_made;
static uint64_t generator;

void agenda_begin(uint64_t seed)
{
	now = 1000 * MS;
	digest = entries_made = entry_count = 0;
	generator = seed;
	generator = random_word();
}

static bool is_before(const struct entry *a, const struct entry *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

void at(uint64_t time, action *act, void *subject)
{
	const struct entry entry = { time > now ? time : now, entries_made++, act, subject };
	uint32_t hole = ++entry_count;

	demand(hole < MOST_ENTRIES, "frames multiply without bound");
	demand(entries_made < MOST_ACTIONS, "the schedule does not end");
	for (; hole > 1 && is_before(&entry, &entries[hole / 2]); hole /= 2)
		entries[hole] = entries[hole / 2];
	entries[hole] = entry;
}

static struct entry take_first(void)
{
	const struct entry first = entries[1];
	const struct entry last = entries[entry_count--];
	uint32_t hole = 1;

	for (uint32_t child = 2; child <= entry_count; hole = child, child *= 2) {
		child += child < entry_count && is_before(&entries[child + 1], &entries[child]);
		if (!is_before(&entries[child], &last))
			break;
		entries[hole] = entries[child];
	}
	entries[hole] = last;
	return first;
}

void agenda_run(uint64_t time)
{
	while (entry_count && entries[1].time <= time) {
		const struct entry entry = take_first();

		now = entry.time;
		entry.act(entry.subject);
	}
	if (time != NEVER && time > now)
		now = time;
}

void alarm_set(struct alarm_clock *alarm, uint64_t time, action *act, void *subject)
{
	if (alarm->due && alarm->due <= time)
		return;
	alarm->due = time;
	at(time, act, subject);
}

bool alarm_is_due(struct alarm_clock *alarm)
{
	if (!alarm->due || alarm->due > now)
		return false;
	alarm->due = 0;
	return true;
}

/* SplitMix64. */
static uint64_t next_word(uint64_t *state)
{
	uint64_t word = *state += 0x9e3779b97f4a7c15ULL;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

uint64_t random_word(void)
{
	return next_word(&generator);
}

uint64_t between(uint64_t least, uint64_t most)
{
	return least + (uint64_t)((unsigned __int128)random_word() * (most - least + 1) >> 64);
}

uint64_t up_to(uint64_t most)
{
	const uint64_t bits = 64 - (uint64_t)__builtin_clzll(most | 1);

	return between(0, most >> between(0, bits - 1));
}

bool one_in(uint32_t odds)
{
	return odds && between(1, odds) == 1;
}

const uint8_t *noise(void)
{
	static uint64_t words[(NOISE_SPAN + NOISE_STARTS) / 8];

	if (!words[0]) {
		uint64_t state = 0;

		for (size_t i = 0; i < sizeof(words) / 8; i++)
			words[i] = next_word(&state);
	}
	return (const uint8_t *)words + between(0, NOISE_STARTS);
}

void digest_add(uint64_t word)
{
	digest = (digest ^ digest >> 29 ^ word) * 0x9e3779b97f4a7c15ULL;
}

static void print_line(FILE *stream, const char *format, va_list values)
{
	fprintf(stream, "%6" PRIu64 ".%06" PRIu64 " ms  ", now / MS, now % MS);
	vfprintf(stream, format, values);
	fputc('\n', stream);
}

void trace_line(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	print_line(stdout, format, values);
	va_end(values);
}

void broken(const char *format, ...)
{
	va_list values;

	fflush(stdout);
	va_start(values, format);
	print_line(stderr, format, values);
	va_end(values);
	give_up();
}
