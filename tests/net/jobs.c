/* Reservations, stage-in and the sensors, with no scheduler. */
#include <string.h>

#include "support/command.h"
#include "support/files.h"
#include "support/jobs.h"
#include "support/library.h"

#define SLOTS	  6
#define RACERS	  20
#define TRY_LATER 75

#define nobody_on(host, ...) command_start(host, WORDS(UNPRIVILEGED, "./spinet", __VA_ARGS__))
#define as_nobody(...)	     nobody_on(1, __VA_ARGS__)
#define in_shell(line)	     run_ok(1, "sh", "-c", line, bed.binary)

static void begin(void)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .slots = SLOTS });
	public_binary();
}

static struct app *open_in(uint32_t host, const char *job, const char *name)
{
	assert_int_equal(setenv("SPINET_JOB", job, 1), 0);

	struct app *app = app_open(host, name);

	assert_int_equal(unsetenv("SPINET_JOB"), 0);
	return app;
}

static int try_open(const char *job, const char *name, uint64_t size)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = size,
		       .job = job);
	struct spinet_endpoint *endpoint = NULL;

	ENTER_HOST(1);
	const int error = spinet_endpoint_open(&options, &endpoint);

	spinet_endpoint_close(endpoint);
	return error;
}

static void check_race(void)
{
	struct command *racers[RACERS];
	uint32_t winners = 0;

	for (uint32_t i = 0; i < RACERS; i++)
		racers[i] = start_spinet(1, "reserve", word("racer%u", i), "--slots", "2");
	kill_service(1);
	for (uint32_t i = 0; i < RACERS; i++) {
		assert_eventually(!command_is_running(racers[i]));

		const bool has_won = !*command_output(racers[i]);

		command_expect(racers[i], has_won ? 0 : TRY_LATER);
		winners += has_won;
	}
	assert_int_equal(winners, SLOTS / 2);
	assert_int_equal(jobs_number(1, "free_slots"), 0);
	assert_string_equal(in_shell("printf '\\nquit\\n\\n' | $0 sensor sge"),
			    "begin\nn1:spinet_slots:0\nend\n");
	in_shell("for job in $($0 jobs --names); do $0 release $job && $0 release $job; done");
	assert_int_equal(jobs_number(1, "free_slots"), SLOTS);
}

static void check_refusals(void)
{
	const char *most = word("%llu", (unsigned long long)(jobs_number(1, "memory") & -MIB));

	spinet_fails(1, "only 6", "reserve", "vast", "--slots", "7");
	spinet_fails(1, "has only", "reserve", "vast", "--slots", "1", "--memory", "99999G");
	spinet_fails(1, "no user", "reserve", "odd", "--slots", "1", "--user", "nonesuch");
	spinet_fails(1, "no name", "reserve", "a b", "--slots", "1");
	command_expect(start_spinet(1, "reserve", "none"), 2);
	command_expect(start_spinet(1, "reserve", "vast", "--slots", "4294967297"), 2);
	command_expect(start_spinet(1, "reserve", "odd", "--slots", "1", "--budget", "0s"), 2);
	command_fails(as_nobody("reserve", "mine", "--slots", "1"), "root");

	spinet_ok(1, "reserve", "all", "--slots", "1", "--memory", most);
	spinet_ok(1, "reserve", "all", "--slots", "1", "--memory", most);
	spinet_fails(1, "another reservation", "reserve", "all", "--slots", "2");
	command_expect(start_spinet(1, "reserve", "more", "--slots", "1", "--memory", "8M"),
		       TRY_LATER);
	assert_int_equal(try_open(NULL, NULL, 8 * MIB), -ENOMEM);
	command_fails(as_nobody("release", "all"), "root");
	spinet_ok(1, "release", "all");

	spinet_ok(1, "reserve", "small", "--slots", "1", "--memory", "4M");
	assert_int_equal(try_open("small", NULL, 5 * MIB), -EDQUOT);
	assert_int_equal(try_open("small", NULL, 4 * MIB), 0);
	assert_int_equal(try_open("absent", NULL, MIB), -ENOENT);
	spinet_ok(1, "release", "small");
}

static void check_sensors(void)
{
	spinet_ok(1, "reserve", "two", "--slots", "2");
	assert_string_equal(in_shell("printf '\\r\\n\\n' | $0 sensor sge --host far"),
			    "begin\nfar:spinet_slots:4\nend\nbegin\nfar:spinet_slots:4\nend\n");
	assert_string_equal(in_shell("$0 sensor lsf --interval 10ms 2>/dev/null | head -2"),
			    "1 spinet_slots 4\n1 spinet_slots 4\n");
	command_expect(command_start(1, WORDS("env", "LSF_RESOURCES=spinet_slots2 scratch",
					      "ELIM_ABORT_VALUE=97", bed.binary, "sensor", "lsf")),
		       97);
	assert_contains(spinet_ok(1, "sensor", "slurm"),
			"\nNodeName=n1 Name=spinet Count=6 Flags=CountOnly\n");
	assert_contains(run_ok(NO_HOST, "sh", "-c", "echo | $0 sensor sge", bed.binary),
			":spinet_slots:0\n");
	command_expect(start_spinet(1, "sensor", "slurm", "--host", "n1 Count=9"), 2);
	spinet_ok(1, "release", "two");
}

static void check_eviction(struct app *sender)
{
	const struct couple outside = couple_between(sender, app_open(1, "outside"));

	spinet_ok(1, "reserve", "keeper", "--slots", word("%d", SLOTS - 1));

	const struct couple inside = couple_between(sender, open_in(1, "keeper", "inside"));

	pass_through(&inside, 8, 0, "count", NULL, SPINET_OK);
	kill_service(1);
	pass_through(&outside, 8, 0, "deposit", NULL, SPINET_OK);
	pass_through(&outside, 8, 0, "rendezvous", "filter", SPINET_OK);
	assert_residence(1, "deposit", "verified");
	assert_residence(1, "count", "resident");
	assert_string_equal(library_fact(1, "count", "job"), "keeper");

	/* With no slot left for it, an outsider fails and does not wait. */
	spinet_ok(1, "reserve", "last", "--slots", "1");
	assert_residence(1, "filter", "verified");
	pass_through(&outside, 8, 0, NULL, "filter", SPINET_NO_RESOURCES);
	assert_message_travels(&outside, 8, 0);
	spinet_ok(1, "release", "last");
	pass_through(&outside, 8, 0, NULL, "filter", SPINET_OK);
	spinet_ok(1, "release", "keeper");
	assert_residence(1, "count", "verified");
	app_close(outside.receiver);
}

/* The first job's process outlives it, and has left messages unread. */
static void check_succession(struct app *sender)
{
	struct spinet_event event;

	spinet_ok(1, "reserve", "first", "--slots", "2");

	const struct couple old = couple_between(sender, open_in(1, "first", "work"));

	assert_succeeds(spinet_bind(old.receiver->endpoint, "count", NULL));
	assert_message_travels(&old, 10 * SEGMENT, 1);

	const spinet_operation late[] = { send_tagged(&old, 0, 2), send_tagged(&old, MIB, 2) };

	await_pending(1, "work", 2);
	spinet_ok(1, "reserve", "second", "--slots", "2");

	AUTO_JSON json_t *usage = parse_json(spinet_ok(1, "release", "first", "--json"));
	struct app *next = open_in(1, "second", "work");
	const struct posted posted = post_tagged(next, MIB, 2);

	assert_int_equal(number_at(usage, "packets"), 10);
	assert_int_equal(number_at(usage, "bytes"), 10 * SEGMENT);
	assert_int_equal(number_at(usage, "slot_ms"), 2 * number_at(usage, "elapsed_ms"));
	assert_int_equal(spinet_wait(old.receiver->endpoint, &event, 1, PATIENCE_NS), -ENOTCONN);
	for (size_t i = 0; i < ARRAY_SIZE(late); i++)
		await_delivered(sender, late[i], SPINET_PEER_CLOSED);
	await_delivered(sender, send_tagged(&old, 8, 2), SPINET_PEER_CLOSED);

	const struct couple fresh = couple_between(sender, next);

	await_delivered(sender, send_tagged(&fresh, 100, 2), SPINET_OK);
	await_message(next, posted, 100, 2);
	app_close(next);
	assert_int_equal(try_open(NULL, "work", MIB), -EADDRINUSE);

	/* The job's application has given up before a message comes. That is still the job's. */
	assert_int_equal(try_open("second", "idle", MIB), 0);
	await_empty_tables(1);
	let_things_settle();

	const struct couple idle = { sender, NULL, app_connect(sender, 1, "idle") };
	const spinet_operation unread = send_tagged(&idle, 8, 3);

	await_pending(1, "idle", 1);
	assert_int_equal(try_open(NULL, "idle", MIB), -EADDRINUSE);
	spinet_ok(1, "release", "second");
	await_delivered(sender, unread, SPINET_PEER_CLOSED);
}

static void assert_turned_away(struct app *app)
{
	spinet_peer peer;

	assert_int_equal(spinet_connect(app->endpoint, address_of(1, "inside"), &peer),
			 -ECONNREFUSED);
	assert_contains(spinet_error(), "another job or user");
	app_close(app);
}

static void check_strangers(void)
{
	write_text("letter", "dear job");
	for (uint32_t host = 0; host < 2; host++) {
		spinet_ok(host, "reserve", "ours", "--slots", "1", "--user", "65533");
		spinet_ok(host, "reserve", "theirs", "--slots", "1", "--user", "65533");
	}

	struct app *inside = open_in(1, "ours", "inside");
	const struct couple own = couple_between(open_in(0, "ours", NULL), inside);

	assert_message_travels(&own, 8, 0);
	kill_service(1);
	for (uint32_t host = 0; host < 2; host++) {
		assert_turned_away(open_in(host, "theirs", NULL));
		command_fails(nobody_on(host, "send", "n1", "letter", "--endpoint", "inside"),
			      "another job or user");
	}

	/* Root may call a job, but its connection does not pass on with the name. */
	app_close(couple_between(app_open(0, "handed"), inside).sender);
	assert_turned_away(open_in(0, "theirs", "handed"));

	/* Each has sent before its receiver was there. Only the job's own message is for it. */
	struct app *straggler = open_in(0, "theirs", NULL);
	const struct couple late = { straggler, NULL, app_connect(straggler, 1, "later") };
	const struct couple early = { own.sender, NULL, app_connect(own.sender, 1, "later") };
	const spinet_operation stale = send_tagged(&late, 8, 1);

	await_pending(1, "later", 1);
	send_tagged(&early, 100, 1);
	await_pending(1, "later", 2);

	struct app *later = open_in(1, "ours", "later");

	await_message(later, post_tagged(later, 100, 1), 100, 1);
	await_delivered(straggler, stale, SPINET_OTHER_OWNER);

	/* A job may call anybody who is no job. */
	const struct couple out = { own.sender, NULL, app_connect(own.sender, 1, "service") };
	const spinet_operation request = send_tagged(&out, 0, 2);

	await_pending(1, "service", 1);
	command_expect(as_nobody("recv", "-", "--endpoint", "service"), 0);
	await_delivered(own.sender, request, SPINET_OK);
	for (uint32_t host = 0; host < 2; host++) {
		spinet_ok(host, "release", "ours");
		spinet_ok(host, "release", "theirs");
	}
}

TEST(test_reservations)
{
	begin();
	check_race();
	check_refusals();
	check_sensors();

	struct app *sender = app_open(0, "source");

	check_eviction(sender);
	check_succession(sender);
	check_strangers();
	await_no_job(1);
}

static void assert_key(const struct couple *couple, uint8_t key)
{
	const uint8_t *sent = app_pattern(couple->sender, 1, 5);

	assert_int_equal(pass_through(couple, 1, 5, "mine", NULL, SPINET_OK).bytes[0], *sent ^ key);
}

TEST(test_stage_in)
{
	begin();
	/* As a user would have it: elsewhere, with other comments and line ends. */
	run_ok(NO_HOST, "sh", "-c", "sed 's/Turns/Makes/; s/$/\r/' \"$0\" >mine.c",
	       fixture("mask"));
	run_ok(NO_HOST, "sh", "-c", "sed 's/16;/32;/' mine.c >changed.c; echo '}' >broken.c");
	spinet_ok(1, "reserve", "a", "--slots", "2", "--user", "nobody", "--budget", "1s");
	spinet_ok(1, "reserve", "b", "--slots", "2", "--user", "65533", "--budget", "0.001us");
	command_fails(as_nobody("stage-in", "mine", "mine.c", "--job", "a"), "not listed");
	spinet_ok(1, "library", "add", "mask", fixture("mask"), "--for-jobs");
	command_fails(as_nobody("stage-in", "mine", "changed.c", "--job", "a"), "not listed");
	assert_contains(command_expect(as_nobody("stage-in", "mine", "broken.c", "--job", "a"), 1),
			"broken.c:1");
	command_fails(as_nobody("stage-in", "mine", "count", "--job", "b"),
		      "belongs to user 65533");
	command_fails(as_nobody("stage-in", "mine", "count", "--job", "c"), "no reservation");
	command_fails(as_nobody("stage-in", "mine", "count"), "SPINET_JOB");
	command_fails(as_nobody("stage-in", "pack", "count", "--job", "a"), "shipped");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, "env", "SPINET_JOB=b", "./spinet",
					     "recv", "stolen")),
		      "belongs to user 65533");

	command_expect(as_nobody("stage-in", "mine", "mine.c", "--job", "a", "--set", "key=3"), 0);
	spinet_ok(NO_HOST, "build", "mine.c", "--set", "key=9", "-o", "mine.o");
	spinet_ok(1, "stage-in", "mine", "mine.o", "--job", "b");
	assert_int_equal(jobs_number(1, "jobs 0 resident"), 1);
	kill_service(1);

	struct app *sender = app_open(0, "source");
	const struct couple a = couple_between(sender, open_in(1, "a", "a"));
	const struct couple b = couple_between(sender, open_in(1, "b", "b"));
	const struct couple outside = couple_between(sender, app_open(1, "outside"));

	assert_key(&a, 3);
	assert_key(&b, 9);
	assert_contains(command_expect(as_nobody("state", "mine", "--job", "a", "--json"), 0),
			"\"segments\": 1");
	command_fails(as_nobody("state", "mine", "--job", "b"), "belongs to user 65533");
	command_fails(as_nobody("state", "count", "--job", "a"), "staged in no function");
	pass_through(&b, MIB, 0, NULL, "mine", SPINET_OVER_BUDGET);
	for (const char *const *name = WORDS("mine", "mask"); *name; name++) {
		await_delivered(sender, send_with(&outside, 8, SEND_OPTIONS(.function = *name)),
				SPINET_NO_FUNCTION);
		assert_int_equal(spinet_bind(outside.receiver->endpoint, *name, NULL), -ENOENT);
	}
	app_close(outside.receiver);
	spinet_ok(1, "release", "b");
	assert_key(&a, 3);
	spinet_ok(1, "release", "a");
	await_no_job(1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_reservations),
		BED_TEST(test_stage_in),
	};

	bed_begin("jobs", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
