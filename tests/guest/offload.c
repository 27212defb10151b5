/*
 * The engine `offload` on two simulated NICs, neither of which runs a program: netdevsim keeps
 * maps, and nfpsim has the nfp driver's own verifier and translator.
 *
 * clang is slow under emulation, so `offload --compile` first makes the code on the host.
 * mk/suites/offload.mk names the folders: SPINET_NIC_CODE for that, and SPINET_NICS for the
 * modules.
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "base/bytes.h"
#include "function/file.h"
#include "node/request.h"
#include "offload/build.h"
#include "support/cache.h"
#include "support/command.h"
#include "support/function_source.h"
#include "support/offload_cases.h"
#include "support/report.h"
#include "support/verifier_cost.h"

#define SIMULATOR "/sys/kernel/debug/netdevsim/netdevsim1/"

#define spinet(...) spinet_ok(NO_HOST, __VA_ARGS__)
#define ip(...)	    run_ok(NO_HOST, "ip", __VA_ARGS__)

/* A name, a shipped function or a fixture, and assignments. */
static const char *const samples[][5] = {
	{ "count", "count" },
	{ "echo", "echo" },
	{ "filter", "filter", "offset=20", "value=7" },
	{ "verdicts", "nic_verdicts" },
	{ "rewrite", "nic_rewrite", "returns=true" },
	{ "reply", "nic_reply" },
};

/* ---- On the host ---- */

static bool reaches_driver(const struct offload_case *c)
{
	return !c->refusal || c->driver;
}

static void save_code(const struct spinet_function *function, const char *folder, const char *name)
{
	AUTO_OFFLOAD_BUILD struct offload_build build = { 0 };

	if (offload_build(function, &build) && !build.review.count)
		fail_msg("%s", spinet_error());
	assert_succeeds(file_replace(word("%s/%s", folder, name), build.code.instructions,
				     build.code.count * sizeof(struct bpf_insn)));
}

TEST(compile_all)
{
	const char *folder = getenv("SPINET_NIC_CODE");

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		const char *const *words = samples[i];
		AUTO_OPENED struct spinet_function *function = NULL;

		assert_succeeds(spinet_function_open(
			strcmp(words[0], words[1]) ? fixture(words[1]) : words[1], NULL,
			&function));
		for (words += 2; *words; words++)
			assert_succeeds(spinet_function_set(function, *words));
		save_code(function, folder, samples[i][0]);
	}
	for (size_t i = 0; i < offload_case_count; i++) {
		const struct offload_case *c = &offload_cases[i];
		AUTO_OPENED struct spinet_function *function =
			reaches_driver(c) ? open_offload_case(c, NULL) : NULL;

		if (function)
			save_code(function, folder, word("case-%zu", i));
	}
}

/* ---- In the guest ---- */

static const char *code_path(const char *name)
{
	return word("%s/%s", getenv("SPINET_NIC_CODE"), name);
}

static struct offload_code code_of(const char *name)
{
	char *bytes = NULL;
	size_t size = 0;

	assert_succeeds(file_read_whole(code_path(name), &bytes, &size));
	bed_defer(free, bytes);
	return (struct offload_code){ (struct bpf_insn *)(void *)bytes,
				      size / sizeof(struct bpf_insn) };
}

/* The test bed has a /run of its own, which hides this and TMPDIR. */
static int guest_folder;

static void insert_module(const char *name)
{
	const char *path = word("%s/%s.ko", getenv("SPINET_NICS"), name);
	char *needs = (char *)word("%s", run_ok(NO_HOST, "modinfo", "-F", "depends", path));

	for (const char *need; (need = strsep(&needs, ",\n")) && *need;)
		run_ok(NO_HOST, word("/proc/%d/fd/%d/modprobe", getpid(), guest_folder), need);
	run_ok(NO_HOST, "insmod", path);
}

static void write_text(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

/* Gives the program, which has the named code on ports 1, 2 and so on. */
static int load_on(const char *interface, const char *const *names, size_t hosts)
{
	const uint32_t ifindex = if_nametoindex(interface);
	AUTO_CLOSE int counters = offload_create_map(ifindex, "counters", OFFLOAD_COUNTERS_SIZE);
	struct offload_hosts own = { .count = hosts };
	struct offload_program program = { .own = &own, .counters = counters, .ifindex = ifindex };

	assert_true(ifindex && counters >= 0);
	for (size_t i = 0; i < hosts; i++)
		memset(own.hosts[i], (int)i + 1, sizeof(own.hosts[i]));
	for (uint16_t port = 1; *names; names++, port++)
		program.flows[program.flow_count++] =
			(struct offload_flow){ code_of(*names), NULL, port,
					       offload_create_map(ifindex, "state",
								  OFFLOAD_STATE) };

	const int loaded = offload_load(&program);

	for (size_t i = 0; i < program.flow_count; i++)
		close(program.flows[i].state);
	return loaded;
}

static struct bpf_prog_info facts_of(int program, uint32_t *maps, uint32_t most)
{
	struct bpf_prog_info info = { .map_ids = (uintptr_t)maps, .nr_map_ids = most };

	assert_int_equal(bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) }), 0);
	return info;
}

static void assert_card_takes(const char *what, const char *const *names, size_t hosts)
{
	AUTO_CLOSE int program = load_on("card", names, hosts);

	if (program < 0)
		fail_msg("%s: %s", what, spinet_error());

	const struct bpf_prog_info info = facts_of(program, NULL, 0);

	assert_int_equal(bpf_xdp_attach((int)info.ifindex, program, XDP_FLAGS_HW_MODE, NULL), 0);
	assert_int_not_equal(info.jited_prog_len, 0);
	assert_true(verifier_cost_is_modest(program, word("%s, for a NIC", what)));
	print_message("%s: %u of the card's instructions\n", what, info.jited_prog_len / 8);
}

/* As docs/offload.md says, Linux 6.1's driver neither multiplies nor divides a whole word. */
static bool is_beyond_this_kernel(const struct offload_case *c)
{
	struct utsname system;

	return uname(&system) == 0 && strncmp(system.release, "6.1.", 4) == 0 &&
	       (strstr(c->body, "spin_load32(ctx, 0) *") ||
		strstr(c->body, "spin_load32(ctx, 0) /"));
}

TEST(test_the_driver_translates_what_spinet_accepts)
{
	insert_module("nfpsim");
	ip("link", "add", "card", "type", "nfpsim");
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		assert_card_takes(samples[i][0], WORDS(samples[i][0]), 2);
	assert_card_takes(
		"the most functions and addresses",
		WORDS("echo", "count", "filter", "count", "filter", "echo", "filter", "count"),
		OFFLOAD_HOSTS);
	for (size_t i = 0; i < offload_case_count; i++) {
		const char *const *names = WORDS(word("case-%zu", i));

		if (offload_cases[i].refusal)
			continue;
		if (is_beyond_this_kernel(&offload_cases[i])) {
			assert_true(load_on("card", names, 1) < 0);
			assert_contains(spinet_error(), "not within u32");
		} else {
			assert_card_takes(word("case %zu", i), names, 1);
		}
	}
}

TEST(test_the_driver_refuses_what_spinet_refuses)
{
	for (size_t i = 0; i < offload_case_count; i++) {
		const struct offload_case *c = &offload_cases[i];

		if (!c->driver)
			continue;
		if (load_on("card", WORDS(word("case-%zu", i)), 1) >= 0)
			fail_msg("the driver takes: %s", c->body);
		assert_contains(spinet_error(), "[nfp] ");
		assert_contains(spinet_error(), c->driver);
	}
}

/* spinet_attach() of a shipped function, but with the code that is ready. */
static int attach_as(const char *name, const char *function_name, const char *code, uint16_t port)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	size_t size = 0;

	assert_succeeds(spinet_function_open(function_name, NULL, &function));

	const void *object = function_object(function, &size);
	const struct offload_code instructions = code_of(code);
	AUTO_CLOSE int conduit = conduit_connect();
	AUTO_LETTER struct letter request = {
		.body = json_pack("{ss ss ss ss si}", "op", "attach", "name", name, "function",
				  function_name, "engine", "offload", "udp", port),
		.fds = { file_of_bytes(object, size),
			 file_of_bytes(instructions.instructions,
				       instructions.count * sizeof(struct bpf_insn)) },
		.fd_count = 2,
	};

	return node_request_on(conduit, &request, NULL);
}

static int attach(const char *name, const char *function, uint16_t port)
{
	return attach_as(name, function, function, port);
}

static int attach_as_admin(const char *name, const char *function, uint16_t port)
{
	assert_int_equal(setegid(4242), 0);
	/* Only the conduit goes by these ids: files are still read as root. */
	assert_int_equal(seteuid(65534), 0);
	setfsuid(0);

	const int result = attach(name, function, port);

	assert_int_equal(seteuid(0), 0);
	assert_int_equal(setegid(0), 0);
	return result;
}

static void assert_refused(int result, const char *words)
{
	assert_true(result < 0);
	assert_contains(spinet_error(), words);
}

static struct bpf_xdp_query_opts hooks_of(const char *interface)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, query);

	assert_int_equal(bpf_xdp_query((int)if_nametoindex(interface), 0, &query), 0);
	return query;
}

static uint32_t program_in(const char *interface)
{
	return hooks_of(interface).hw_prog_id;
}

/* Does to a map of the NIC's program what packets would have. The first is the entry's counters. */
static void write_map(const char *interface, size_t number, const uint64_t *words)
{
	AUTO_CLOSE int program = bpf_prog_get_fd_by_id(program_in(interface));
	struct bpf_map_info info = { 0 };
	uint32_t maps[2] = { 0 };

	assert_int_equal(facts_of(program, maps, 2).ifindex, if_nametoindex(interface));

	AUTO_CLOSE int map = bpf_map_get_fd_by_id(maps[number]);

	assert_int_equal(bpf_obj_get_info_by_fd(map, &info, &(uint32_t){ sizeof(info) }), 0);
	assert_int_equal(info.ifindex, if_nametoindex(interface));
	assert_int_equal(bpf_map_update_elem(map, &(uint32_t){ 0 }, words, BPF_ANY), 0);
}

static json_t *report_of(const char *attachment)
{
	AUTO_FREE char *text = NULL;

	assert_succeeds(attachment ? spinet_attachment_state(attachment, &text) :
				     spinet_node_status(&text));
	return parse_json(text);
}

/* In an attachment's state, or with NULL in the status. */
static uint64_t number_of(const char *attachment, const char *path)
{
	AUTO_JSON json_t *report = report_of(attachment);

	return number_at(report, path);
}

static bool has_problem(void)
{
	AUTO_JSON json_t *status = report_of(NULL);

	return json_text_of(member_at(status, "interfaces 0 offload"), "problem") != NULL;
}

/* Loading is slow under emulation, so the tests from here on share one node. */
TEST(test_loading)
{
	insert_module("netdevsim");
	write_text("/sys/bus/netdevsim/new_device", "1 2");

	const int second = (int)if_nametoindex("eth1");
	AUTO_CLOSE int foreign = load_on("eth1", WORDS("echo"), 1);

	assert_int_equal(mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL), 0);
	ip("address", "add", "10.9.0.1/24", "dev", "eth0");
	assert_contains(spinet("load", "eth0", "--engine", "offload", "--admin-group", "4242"),
			"engine offload");
	assert_int_not_equal(hooks_of("eth0").drv_prog_id, 0);
	assert_int_not_equal(program_in("eth0"), 0);

	ip("link", "add", "plain", "type", "veth");
	spinet_fails(NO_HOST, "plain: this device does not run BPF", "load", "plain");
	assert_int_equal(hooks_of("plain").attach_mode, XDP_ATTACHED_NONE);

	assert_int_equal(bpf_xdp_attach(second, foreign, XDP_FLAGS_HW_MODE, NULL), 0);
	spinet_fails(NO_HOST, "eth1: the NIC cannot take spinet's program: it runs another", "load",
		     "eth1");
	assert_int_equal(program_in("eth1"), facts_of(foreign, NULL, 0).id);
	assert_int_equal(hooks_of("eth1").drv_prog_id, 0);
	assert_int_equal(bpf_xdp_detach(second, XDP_FLAGS_HW_MODE, NULL), 0);
}

TEST(test_a_filter_before_the_native_runtime)
{
	const uint32_t native = hooks_of("eth0").drv_prog_id;
	const uint32_t empty = program_in("eth0");

	spinet("attach", "gate", "filter", "--udp", "9000", "--set", "longest=100");
	spinet("attach", "behind", "count", "--udp", "9000", "--engine", "native");
	assert_int_not_equal(program_in("eth0"), empty);
	assert_int_equal(hooks_of("eth0").drv_prog_id, native);

	AUTO_CLOSE int program = bpf_prog_get_fd_by_id(program_in("eth0"));
	AUTO_JSON json_t *status = report_of(NULL);

	assert_true(verifier_cost_is_modest(program, "filter, in a NIC"));
	assert_string_equal(text_at(status, "attachments 0 engine"), "offload");
	assert_string_equal(text_at(status, "attachments 1 engine"), "native");
	assert_int_equal(number_at(status, "interfaces 0 offload program"), program_in("eth0"));
	write_map("eth0", 0, (const uint64_t[SPIN_NIC_COUNTERS]){ [SPIN_NIC_DROPPED] = 5 });
	assert_contains(spinet("status"), ", dropped 5");
	assert_contains(spinet("status", "--prometheus"),
			"offloaded_datagrams_total{interface=\"eth0\",fate=\"dropped\"} 5\n");
	assert_succeeds(spinet_detach("behind"));
}

TEST(test_state_is_summed_and_kept)
{
	const pid_t service = (pid_t)number_of(NULL, "service pid");

	spinet("load", "eth1");
	write_map("eth0", 1, (const uint64_t[]){ UINT32_MAX, 5 });
	write_map("eth1", 1, (const uint64_t[]){ 2, 6 });
	assert_int_equal(number_of("gate", "state passed"), UINT32_MAX + 2ULL);
	assert_succeeds(attach("gate", "filter", 9001));
	assert_int_equal(number_of("gate", "state dropped"), 11);

	const uint32_t program = program_in("eth0");

	assert_int_equal(kill(service, SIGKILL), 0);
	assert_eventually(process_has_ended(service));
	assert_int_equal(number_of("gate", "state dropped"), 11);
	assert_int_equal(program_in("eth0"), program);
	assert_succeeds(attach("gate", "count", 9001));
	assert_int_equal(number_of("gate", "state bytes"), 0);
}

/* The NICs' code comes from the snapshot, and their state begins anew. */
TEST(test_an_upgrade_puts_the_functions_back)
{
	const uint32_t program = program_in("eth0");

	write_map("eth0", 1, (const uint64_t[]){ 2, 6 });
	run_ok(NO_HOST, "env", "PATH=/no/compiler", "TMPDIR=.", bed.binary, "upgrade");
	assert_int_not_equal(program_in("eth0"), program);
	assert_int_equal(number_of("gate", "state bytes"), 0);
	write_map("eth0", 1, (const uint64_t[]){ 2, 6 });
	assert_int_equal(number_of("gate", "state bytes"), 6);
}

/* The first NIC takes the new program each time, and must give it back. */
TEST(test_a_refusal_changes_nothing)
{
	static const char *const switches[] = { "ports/1/bpf_map_accept",
						"ports/1/bpf_xdpoffload_accept" };
	SPINET_OPTIONS(spinet_attach_options, rule, .endpoint = "default", .engine = "offload");
	AUTO_OPENED struct spinet_function *count = NULL;

	write_map("eth0", 1, (const uint64_t[]){ 1, 2 });
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		write_text(word(SIMULATOR "%s", switches[i]), "0");
		assert_refused(attach("gate", "filter", 9002), "eth1: the NIC cannot take");
		write_text(word(SIMULATOR "%s", switches[i]), "1");
		assert_int_equal(number_of(NULL, "attachments 0 udp"), 9001);
		write_map("eth0", 1, (const uint64_t[]){ 1, 7 + i });
		assert_int_equal(number_of("gate", "state bytes"), 7 + i);
	}
	assert_refused(attach("twin", "echo", 9001), "gate already takes that traffic");
	assert_refused(attach("own", "echo", SPINET_DEFAULT_PORT), "neither send nor change");
	assert_refused(attach_as_admin("own", "count", SPINET_DEFAULT_PORT), "sees the keys");
	assert_refused(attach_as("wrong", "count", "case-5", 9003),
		       "no function that a NIC can run");
	assert_succeeds(spinet_function_open("count", NULL, &count));
	assert_refused(spinet_attach("messages", count, &rule), "a NIC takes only flows");
}

TEST(test_programs_follow_the_addresses)
{
	const uint32_t program = program_in("eth0");

	write_text(SIMULATOR "bpf_bind_accept", "0");
	ip("address", "add", "10.9.0.2/24", "dev", "eth0");
	assert_eventually(has_problem());
	assert_int_equal(program_in("eth0"), program);
	write_text(SIMULATOR "bpf_bind_accept", "1");
	ip("address", "add", "10.9.0.3/24", "dev", "eth0");
	assert_eventually(!has_problem());
	assert_int_not_equal(program_in("eth0"), program);
	assert_int_equal(number_of("gate", "state messages"), 1);
}

static bool simulator_is_empty(void)
{
	return !*run_ok(NO_HOST, "ls", SIMULATOR "bpf_bound_progs");
}

TEST(test_a_cache_runs_behind_the_nic)
{
	struct command *cache = await_cache(start_spinet(NO_HOST, "kv", "--size", "1M"));

	assert_contains(spinet("state", "kv-11211"), "get_hits");
	kill(command_pid(cache), SIGTERM);
	command_expect(cache, 0);
}

TEST(test_the_limit_detaching_and_unloading)
{
	AUTO_OPENED struct spinet_function *count = NULL;
	SPINET_OPTIONS(spinet_attach_options, rule, .udp_port = 9001, .engine = "native");

	spinet("unload", "eth1");
	assert_int_equal(hooks_of("eth1").attach_mode, XDP_ATTACHED_NONE);
	for (uint16_t i = 1; i < OFFLOAD_FUNCTIONS; i++)
		assert_succeeds(attach(word("more%u", i), "count", SPINET_DEFAULT_PORT - 1 + i));
	assert_refused(attach("ninth", "echo", 7), "limit of 8 functions");
	assert_succeeds(attach("more2", "echo", 7));
	assert_succeeds(spinet_function_open("count", NULL, &count));
	assert_succeeds(spinet_attach("gate", count, &rule));
	spinet("detach", "more1");

	AUTO_CLOSE int program = bpf_prog_get_fd_by_id(program_in("eth0"));

	/* The entry's, and those of more3 to more7. */
	assert_int_equal(facts_of(program, NULL, 0).nr_map_ids, 6);
	close(take_fd(&program));
	spinet("unload");
	assert_int_equal(hooks_of("eth0").attach_mode, XDP_ATTACHED_NONE);
	assert_eventually(simulator_is_empty());
}

int main(int count, char **arguments)
{
	const struct CMUnitTest compiling[] = { BED_TEST(compile_all) };
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_driver_translates_what_spinet_accepts),
		BED_TEST(test_the_driver_refuses_what_spinet_refuses),
		BED_TEST(test_loading),
		BED_TEST(test_a_filter_before_the_native_runtime),
		BED_TEST(test_state_is_summed_and_kept),
		BED_TEST(test_an_upgrade_puts_the_functions_back),
		BED_TEST(test_a_refusal_changes_nothing),
		BED_TEST(test_programs_follow_the_addresses),
		BED_TEST(test_a_cache_runs_behind_the_nic),
		BED_TEST(test_the_limit_detaching_and_unloading),
	};
	const bool compiles = count > 1 && strcmp(arguments[1], "--compile") == 0;

	guest_folder = open("/run/guest", O_PATH | O_CLOEXEC);
	unsetenv("TMPDIR");
	bed_begin("offload", count > 1 && !compiles ? arguments[1] : NULL);
	return compiles ? cmocka_run_group_tests(compiling, NULL, NULL) :
			  cmocka_run_group_tests(tests, NULL, NULL);
}
