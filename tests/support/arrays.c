#include "support/arrays.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <spinet/hold.h>

#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"

#define WRITERS 3U
#define BAND	100003U /* bytes in a row that one writer has; no multiple of anything */

static struct array current;
static struct app *observer;

struct host_list {
	struct lab_address addresses[LAB_MAX_HOSTS];
	const char *texts[LAB_MAX_HOSTS];
	size_t count;
};

static void list_hosts(uint32_t hosts, struct host_list *list)
{
	list->count = 0;
	for (uint32_t host = 0; hosts >> host; host++) {
		list->addresses[host] = lab_host_address(host);
		if (hosts >> host & 1)
			list->texts[list->count++] = list->addresses[host].ipv4_text;
	}
}

static void *shared_zeros(uint64_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(memory != MAP_FAILED);
	return memory;
}

static void close_array(void *is_teardown)
{
	spinet_raid_close(current.raid);
	if (current.expected)
		munmap(current.expected, current.bytes);
	current = (struct array){ 0 };
	observer = is_teardown ? NULL : observer;
}

struct spinet_raid *array_open(uint32_t host, bool force)
{
	const struct lab_address witness = lab_host_address(0);
	SPINET_OPTIONS(spinet_raid_options, options, .hosts = witness.ipv4_text, .force = force);
	struct spinet_raid *raid = NULL;
	ENTER_HOST(host);

	assert_succeeds(spinet_raid_open(ARRAY_NAME, &options, &raid));
	return raid;
}

struct array *array_create(enum spinet_raid_level level, uint64_t bytes, uint32_t hosts)
{
	SPINET_OPTIONS(spinet_raid_options, only_here, .hosts = "");
	struct host_list members;
	ENTER_HOST(0);

	if (observer) {
		assert_succeeds(spinet_raid_delete(ARRAY_NAME, &only_here));
	} else {
		observer = app_open(0, NULL);
		bed_defer(close_array, &current);
	}
	close_array(NULL);
	list_hosts(hosts, &members);
	assert_succeeds(spinet_raid_create(ARRAY_NAME, level, bytes, members.texts, members.count,
					   &only_here));
	current.shape.level = (uint8_t)level;
	for (; hosts; hosts &= hosts - 1)
		current.hosts[current.shape.members++] = (uint32_t)__builtin_ctz(hosts);
	current.bytes = bytes;
	current.expected = shared_zeros(bytes);
	current.raid = array_open(0, false);
	return &current;
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	uint64_t value;

	pattern_fill(&value, sizeof(value), ++*seed * 1000003);
	return value % bound;
}

/* Short ones are as likely as long ones. */
static uint64_t random_length(uint64_t *seed, uint64_t most)
{
	const uint64_t scale = 2ULL << random_below(seed, 19);

	return 1 + random_below(seed, MIN(scale, most));
}

void array_write(struct array *array, uint64_t offset, uint64_t length, uint64_t seed)
{
	pattern_fill(array->expected + offset, length, seed);
	assert_succeeds(spinet_raid_write(array->raid, offset, array->expected + offset, length));
}

static void assert_reads(struct spinet_raid *raid, const uint8_t *expected, uint64_t offset,
			 uint64_t length)
{
	AUTO_FREE uint8_t *found = malloc(length);

	assert_succeeds(spinet_raid_read(raid, offset, found, length));
	for (uint64_t i = memcmp(found, expected + offset, length) ? 0 : length; i < length; i++)
		if (found[i] != expected[offset + i])
			fail_msg("byte %ju is wrong", (uintmax_t)(offset + i));
}

void array_write_randomly(struct array *array, uint32_t count, uint64_t seed)
{
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t offset = random_below(&seed, array->bytes);
		const uint64_t length = random_length(&seed, array->bytes - offset);
		const uint64_t from = offset - MIN(offset, 100);

		array_write(array, offset, length, seed);
		assert_reads(array->raid, array->expected, from,
			     MIN(length + 200, array->bytes - from));
	}
}

void assert_array_reads(const struct array *array, struct spinet_raid *raid)
{
	assert_reads(raid, array->expected, 0, array->bytes);
}

void assert_array_is_consistent(const struct array *array)
{
	AUTO_FREE char *text = NULL;

	assert_succeeds(spinet_raid_scrub(array->raid, NULL, &text));

	AUTO_JSON json_t *report = parse_json(text);

	assert_int_equal(number_at(report, "differing"), 0);
	assert_int_equal(number_at(report, "checked"), number_at(report, "stripes"));
}

void assert_array_state(struct spinet_raid *raid, const char *path, const char *state)
{
	AUTO_FREE char *text = NULL;

	assert_succeeds(spinet_raid_status(raid, &text));

	AUTO_JSON json_t *report = parse_json(text);

	assert_string_equal(text_at(report, path), state);
}

int array_rebuild(struct array *array, uint32_t spares)
{
	AUTO_FREE char *text = NULL;
	struct host_list list;
	ENTER_HOST(0);

	list_hosts(spares, &list);

	const int filled = spinet_raid_rebuild(array->raid, list.texts, list.count, NULL);

	assert_succeeds(filled);
	assert_succeeds(spinet_raid_status(array->raid, &text));

	AUTO_JSON json_t *report = parse_json(text);

	for (uint32_t i = 0; i < array->shape.members; i++) {
		const char *address =
			text_at(json_array_get(member_at(report, "members"), i), "address");

		array->hosts[i] = (uint32_t)strtoul(strrchr(address, '.') + 1, NULL, 10) - 1;
	}
	return filled;
}

void member_read(const struct array *array, uint32_t stripe, uint32_t position, uint8_t *chunk)
{
	const uint32_t host = array->hosts[spin_raid_member(&array->shape, stripe, position)];
	const spinet_peer peer = app_connect(observer, host, "raid." ARRAY_NAME);
	uint8_t *buffer = app_buffer(observer, CHUNK_BYTES);

	await_delivered(observer,
			spinet_get(observer->endpoint, peer, buffer, CHUNK_BYTES, SPIN_RAID_REGION,
				   SPIN_RAID_DATA_AT + stripe * CHUNK_BYTES, NULL),
			SPINET_OK);
	memcpy(chunk, buffer, CHUNK_BYTES);
	spinet_free(observer->endpoint, buffer);
}

void member_lose(uint32_t host)
{
	ENTER_HOST(host);

	assert_succeeds(spinet_unhold(address_of(host, "raid." ARRAY_NAME)));
}

void host_set_cut(uint32_t host, bool is_cut)
{
	run_ok(NO_HOST, "nsenter", word("--net=/run/spinet-lab/%s/middle.net", bed.name), "ip",
	       "link", "set", word("port%u", host), is_cut ? "down" : "up");
}

/* ---- Torment ---- */

/* What the writers share with the test. A byte is `intended` first, and expected once acknowledged.
 */
static struct ledger {
	uint64_t writes[WRITERS];
	uint8_t intended[];
} * ledger;

static uint32_t writer;
static uint32_t writer_host;
static uint64_t writer_seed;

static void write_until_killed(void)
{
	struct spinet_raid *raid = array_open(writer_host, false);
	const uint64_t bands = current.bytes / BAND / WRITERS;

	for (;;) {
		const uint64_t band = random_below(&writer_seed, bands) * WRITERS + writer;
		const uint64_t length = random_below(&writer_seed, 2) ?
						random_length(&writer_seed, BAND) :
						BAND - random_below(&writer_seed, BAND / 2);
		const uint64_t offset = band * BAND + random_below(&writer_seed, BAND - length + 1);

		pattern_fill(ledger->intended + offset, length, writer_seed);
		assert_succeeds(spinet_raid_write(raid, offset, ledger->intended + offset, length));
		memcpy(current.expected + offset, ledger->intended + offset, length);
		if (__atomic_add_fetch(&ledger->writes[writer], 1, __ATOMIC_SEQ_CST) % 4 == 0)
			assert_reads(raid, current.expected, band * BAND, BAND);
	}
}

/* Each gets a further write through, and then they go on for a seeded time. */
static void await_writes(struct command **writers, uint64_t *seed)
{
	for (uint32_t i = 0; i < WRITERS; i++) {
		const uint64_t before = __atomic_load_n(&ledger->writes[i], __ATOMIC_SEQ_CST);

		assert_eventually(__atomic_load_n(&ledger->writes[i], __ATOMIC_SEQ_CST) > before ||
				  !command_is_running(writers[i]));
		if (!command_is_running(writers[i]))
			fail_msg("a writer has ended: %s", command_output(writers[i]));
	}
	usleep((useconds_t)random_below(seed, 10000));
}

/* On members' hosts too, unless those are to be killed. */
static void start_writers(struct command **writers, uint64_t *seed, bool only_on_n0)
{
	for (writer = 0; writer < WRITERS; writer++) {
		writer_host = only_on_n0 ? 0 : writer;
		writer_seed = random_below(seed, UINT32_MAX);
		writers[writer] = command_fork(writer_host, write_until_killed);
	}
	await_writes(writers, seed);
}

static void kill_writers(struct command **writers)
{
	for (uint32_t i = 0; i < WRITERS; i++) {
		if (!command_is_running(writers[i]))
			fail_msg("a writer has ended: %s", command_output(writers[i]));
		command_kill(writers[i], SIGKILL);
	}
}

static void assert_old_or_new(const struct array *array)
{
	AUTO_FREE uint8_t *found = malloc(array->bytes);

	assert_succeeds(spinet_raid_read(array->raid, 0, found, array->bytes));
	for (uint64_t i = 0; i < array->bytes; i++)
		if (found[i] != array->expected[i] && found[i] != ledger->intended[i])
			fail_msg("byte %ju is neither old nor new", (uintmax_t)i);
}

/* A scrub settles the writes that were cut short, and then each byte stays as it is. */
static void take_as_it_is(struct array *array)
{
	AUTO_FREE char *report = NULL;

	assert_old_or_new(array);
	assert_succeeds(spinet_raid_scrub(array->raid, NULL, &report));
	assert_contains(report, "\"differing\": 0");
	assert_old_or_new(array);
	assert_succeeds(spinet_raid_read(array->raid, 0, array->expected, array->bytes));
	memcpy(ledger->intended, array->expected, array->bytes);
}

static void torment_once(struct array *array, uint64_t *seed, bool kills_nodes)
{
	const uint32_t members = array->shape.members;
	const uint32_t losses = members - spin_raid_columns(&array->shape);
	const uint32_t first = (uint32_t)random_below(seed, members);
	const uint32_t before_kill = (uint32_t)random_below(seed, losses + 1);
	struct command *writers[WRITERS];

	start_writers(writers, seed, kills_nodes);
	for (uint32_t i = 0; i <= losses; i++) {
		if (i == before_kill)
			kill_writers(writers);
		if (i < losses)
			(kills_nodes ? kill_node :
				       member_lose)(array->hosts[(first + i) % members]);
		if (i < before_kill && random_below(seed, 3))
			await_writes(writers, seed);
	}
	take_as_it_is(array);
	for (uint32_t i = 0; i < losses && kills_nodes; i++) {
		const uint32_t host = array->hosts[(first + i) % members];

		spinet_ok(host, "load", LAB_INTERFACE, "--engine", bed_engine(host).text);
		spinet_ok(host, "grant", "hold", "n0");
	}
	start_writers(writers, seed, kills_nodes);
	assert_int_equal(array_rebuild(array, 0), losses);
	kill_writers(writers);
	take_as_it_is(array);
	assert_array_is_consistent(array);
}

void array_torment(struct array *array, uint32_t rounds, uint64_t seed, bool kills_nodes)
{
	ledger = shared_zeros(sizeof(*ledger) + array->bytes);
	memcpy(ledger->intended, array->expected, array->bytes);
	while (rounds--)
		torment_once(array, &seed, kills_nodes);
	munmap(ledger, sizeof(*ledger) + array->bytes);
}
