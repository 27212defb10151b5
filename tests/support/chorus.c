#include "support/chorus.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include <internal/wire.h>

#define MOST_LIVES 8

/* Bits from the start of the UDP header. */
#define WIRE_BIT(field) (8 * (8 + offsetof(struct wire_header, field)))

const struct hold normal_holds[NORMAL_HOLDS] = {
	{ ORDER_DATA, ~0U },	      { ORDER_DATA, ~1U },	  { ORDER_DATA, 1 },
	{ ORDER_NUMBERED_DATA, ~2U }, { ORDER_NUMBERED_DATA, 2 }, { ORDER_NUMBER, ~0U },
	{ ORDER_ACKNOWLEDGE, ~0U },   { ORDER_ACCEPT, ~0U },	  { ORDER_ACCEPT, ~2U },
	{ ORDER_ACCEPT, 4 },
};

const char *host_list(uint32_t count)
{
	return count == 1 ? "n0" : word("%s,n%u", host_list(count - 1), count - 1);
}

struct command *start_order(uint32_t host, const char *words)
{
	return command_start(host,
			     WORDS("bash", "-c", word("exec \"$0\" order %s", words), bed.binary));
}

char *read_whole(const char *path, size_t *length)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
	struct stat file;

	assert_int_equal(fstat(fd, &file), 0);

	char *bytes = calloc(file.st_size + 1, 1);

	assert_non_null(bytes);
	assert_int_equal(read(fd, bytes, file.st_size), file.st_size);
	*length = file.st_size;
	return bytes;
}

static char *output_of(uint32_t host, size_t *length)
{
	char path[16];

	snprintf(path, sizeof(path), "out%u", host);
	return read_whole(path, length);
}

void chorus_join(struct chorus *chorus, uint32_t host, const char *options)
{
	struct voice *voice = &chorus->voices[host];
	int ends[2];

	unlink(word("out%u", host));
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	assert_int_equal(fcntl(ends[0], F_SETFD, 0), 0);
	*voice = (struct voice){
		.command = start_order(host, word("%s %s %s <&%d >out%u", host_list(chorus->count),
						  chorus->options, options, ends[0], host)),
		.input = ends[1],
		.life = voice->life + 1,
	};
	close(ends[0]);
}

struct chorus chorus_begin(uint32_t count, const char *options)
{
	struct chorus chorus = { .count = count, .options = options };

	signal(SIGPIPE, SIG_IGN);
	for (uint32_t host = 0; host < count; host++)
		chorus_join(&chorus, host, "");
	chorus_say(&chorus, RANK_BIT(count) - 1, 1);
	chorus_await(&chorus, RANK_BIT(count) - 1);
	return chorus;
}

void chorus_say(struct chorus *chorus, uint32_t set, uint32_t lines)
{
	for (uint32_t line = 0; line < lines; line++) {
		each_bit(host, set) {
			struct voice *voice = &chorus->voices[host];

			if (dprintf(voice->input, "%u %u %u\n", host, voice->life, ++voice->said) <
			    0)
				fail_msg("n%u has ended: %s", host, command_output(voice->command));
		}
	}
}

bool chorus_has_heard(const struct chorus *chorus, uint32_t host, uint32_t speaker)
{
	const struct voice *voice = &chorus->voices[speaker];
	size_t length = 0;
	AUTO_FREE char *output = output_of(host, &length);
	char line[48];

	if (!command_is_running(chorus->voices[host].command))
		fail_msg("n%u has ended: %s", host, command_output(chorus->voices[host].command));
	snprintf(line, sizeof(line), "\n%u %u %u\n", speaker, voice->life, voice->said);
	return strstr(output, line) || strstr(output, line + 1) == output;
}

void chorus_await(const struct chorus *chorus, uint32_t set)
{
	each_bit(host, set)
		each_bit(speaker, set)
			assert_eventually(chorus_has_heard(chorus, host, speaker));
}

void chorus_kill(struct chorus *chorus, uint32_t set)
{
	each_bit(host, set)
		kill(command_pid(chorus->voices[host].command), SIGKILL);
	each_bit(host, set) {
		command_kill(take_pointer(&chorus->voices[host].command), SIGKILL);
		close(chorus->voices[host].input);
	}
}

static void assert_is_whole(const struct chorus *chorus, char *sequence)
{
	uint32_t counts[ORDER_MEMBERS][MOST_LIVES] = { 0 };

	while (*sequence) {
		const uint64_t host = strtoul(sequence, &sequence, 10);
		const uint64_t life = strtoul(sequence, &sequence, 10);

		assert_true(host < chorus->count && life < MOST_LIVES);
		assert_int_equal(strtoul(sequence, &sequence, 10), ++counts[host][life]);
		assert_int_equal(*sequence++, '\n');
	}
	for (uint32_t host = 0; host < chorus->count; host++)
		if (chorus->voices[host].command)
			assert_int_equal(counts[host][chorus->voices[host].life],
					 chorus->voices[host].said);
}

void chorus_end(struct chorus *chorus)
{
	uint32_t living = 0;
	size_t length = 0;

	for (uint32_t host = 0; host < chorus->count; host++)
		living |= (chorus->voices[host].command != NULL) << host;
	each_bit(host, living)
		close(chorus->voices[host].input);
	each_bit(host, living)
		command_expect(chorus->voices[host].command, 0);

	AUTO_FREE char *sequence = output_of(first_bit(living), &length);

	assert_is_whole(chorus, sequence);
	for (uint32_t host = 0; host < chorus->count; host++) {
		size_t own_length = 0;
		AUTO_FREE char *own = output_of(host, &own_length);

		assert_in_range(own_length, living & RANK_BIT(host) ? length : 0, length);
		assert_memory_equal(own, sequence, own_length);
	}
}

/* ---- The middle ---- */

static const char *nft(const char *commands)
{
	return run_ok(NO_HOST, "nsenter",
		      word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text), "nft", commands);
}

static const char *addresses_of(uint32_t set)
{
	const char *text = "";

	each_bit(host, set & (RANK_BIT(ORDER_MEMBERS) - 1))
		text = word("%s%s, ", text, lab_host_address(host).ipv4_text);
	return word("{ %s}", text);
}

static void middle_drop(const char *match)
{
	nft(word("add table bridge t; "
		 "add chain bridge t c { type filter hook forward priority 0; }; "
		 "add rule bridge t c %s counter drop",
		 match));
}

void middle_cut(uint32_t set)
{
	middle_drop(word("ip saddr %s ip daddr %s", addresses_of(set), addresses_of(~set)));
	middle_drop(word("ip saddr %s ip daddr %s", addresses_of(~set), addresses_of(set)));
}

void middle_mend(void)
{
	nft("delete table bridge t");
}

static void drop_messages(const char *match)
{
	middle_drop(word("meta l4proto udp @th,%zu,8 { %d, %d } %s", WIRE_BIT(kind), WIRE_SEGMENT,
			 WIRE_PROBE, match));
}

static void strike_when_held(struct chorus *chorus, uint32_t victims, uint32_t survivors)
{
	assert_eventually(!strstr(nft("list table bridge t"), "counter packets 0 "));
	chorus_kill(chorus, victims);
	middle_mend();
	chorus_say(chorus, survivors, 3);
	chorus_await(chorus, survivors);
	chorus_end(chorus);
}

void assert_survives(uint32_t count, uint32_t resilience, struct hold hold, uint32_t victims)
{
	const uint32_t all = RANK_BIT(count) - 1;
	struct chorus chorus = chorus_begin(count, word("--resilience %u", resilience));

	drop_messages(word("ip daddr %s @th,%zu,1 1 @th,%zu,4 %u", addresses_of(hold.towards),
			   WIRE_BIT(envelope.tag) + 56, WIRE_BIT(envelope.tag) + 16, hold.kind));
	chorus_say(&chorus, all, 2);
	strike_when_held(&chorus, victims, all & ~victims);
}

void assert_survives_election(uint32_t count, uint32_t first, enum step step, uint32_t second)
{
	const uint32_t all = RANK_BIT(count) - 1;
	struct chorus chorus = chorus_begin(count, "");

	chorus_say(&chorus, all, 20);
	drop_messages(word("@th,%zu,64 0x%02x00000000000000 @th,%zu,8 %u", WIRE_BIT(envelope.tag),
			   TAG_BULLETIN,
			   8 * (8 + sizeof(struct wire_header) + offsetof(struct bulletin, step)),
			   step));
	chorus_kill(&chorus, RANK_BIT(first));
	strike_when_held(&chorus, RANK_BIT(second), all & ~RANK_BIT(first) & ~RANK_BIT(second));
}
