/* Loading: the verifier's complaints, state across a swap, a node's maps, and leaks. Needs root. */
#include <bpf/bpf.h>
#include <glob.h>
#include <malloc.h>
#include <string.h>

#include "embed/embed.h"
#include "function/state.h"
#include "support/function_refusals.h"
#include "support/function_source.h"

#define STATES(attachment, connection)                                             \
	"struct a { uint64_t " attachment "; }; SPIN_ATTACHMENT_STATE(struct a); " \
	"struct c { uint64_t " connection "; }; SPIN_CONNECTION_STATE(struct c); " \
	"SPIN_MESSAGE_STATE(uint32_t);"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

static struct loaded_function *load(const char *declarations, const char *body,
				    struct function_load_options options)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler(declarations, body);
	struct loaded_function *loaded = NULL;

	if (function_load(function, &options, &loaded) < 0)
		fail_msg("%s", spinet_error());
	return loaded;
}

static void store(const struct loaded_function *loaded, size_t scope, const void *key,
		  uint64_t value)
{
	assert_int_equal(bpf_map_update_elem(loaded->states[scope].map, key, &value, BPF_ANY), 0);
}

static void collect(const struct peer_key *peer, json_t *state, void *states)
{
	(void)peer;
	json_array_append_new(states, state);
}

static json_t *connection_states(const struct loaded_function *loaded)
{
	json_t *states = json_array();

	function_connection_states(loaded, collect, states);
	return states;
}

static void expect_after_swap(const struct loaded_function *previous, const char *declarations,
			      bool on_flow, const char *attachment, const char *connections)
{
	AUTO_LOADED struct loaded_function *next =
		load(declarations, "return 1;",
		     (struct function_load_options){ .previous = previous, .on_flow = on_flow });

	expect_json(function_attachment_state(next), attachment);
	expect_json(connection_states(next), connections);
}

static void test_state_across_swaps(void **state)
{
	AUTO_LOADED struct loaded_function *first =
		load(STATES("a", "c"), "return 0;", (struct function_load_options){});
	const struct peer_key peer = { .connection = 9 };

	(void)state;
	store(first, STATE_ATTACHMENT, &(uint32_t){ 0 }, 5);
	store(first, STATE_CONNECTION, &peer, 6);
	expect_after_swap(first, STATES("a", "c"), false, "{'a': 5}", "[{'c': 6}]");
	expect_after_swap(first, STATES("b", "c"), false, "{'b': 0}", "[{'c': 6}]");
	expect_after_swap(first, STATES("a", "d"), false, "{'a': 5}", "[]");
	expect_after_swap(first, STATES("a", "c"), true, "{'a': 5}", "[]");
	expect_after_swap(first, "SPIN_ATTACHMENT_STATE(int);", false, "{'value': 0}", "[]");
	expect_after_swap(first, "", false, "{}", "[]");
	function_forget_peer(first, &peer);
	expect_json(connection_states(first), "[]");
}

static void test_many_peers(void **state)
{
	AUTO_LOADED struct loaded_function *loaded =
		load(STATES("a", "c"), "return 0;", (struct function_load_options){});
	json_int_t sum = 0;
	json_t *states;

	(void)state;
	for (uint32_t i = 1; i <= 1000; i++)
		store(loaded, STATE_CONNECTION, &(struct peer_key){ .connection = i }, i);
	states = connection_states(loaded);
	for (size_t i = 0; i < json_array_size(states); i++)
		sum += json_integer_value(json_object_get(json_array_get(states, i), "c"));
	json_decref(states);
	assert_int_equal(sum, 1000 * 1001 / 2);
}

/* The verifier takes a parameter for a constant, so its value decides whether this loads. */
static void test_parameters_reach_the_kernel(void **state)
{
	AUTO_OPENED struct spinet_function *function =
		must_open_handler("SPIN_PARAMETER(uint32_t, at, 0); struct s { int bins[8]; }; "
				  "SPIN_ATTACHMENT_STATE(struct s);",
				  "return spin_attachment_state(ctx)->bins[at];");

	(void)state;
	assert_int_equal(spinet_function_set(function, "at=7"), 0);
	assert_int_equal(spinet_function_verify(function), 0);
	assert_int_equal(spinet_function_set(function, "at=8"), 0);
	expect_function_error(spinet_function_verify(function), "f.c:5: ", "out of bounds");
}

static bool uses_map(int program, int map)
{
	uint32_t ids[64] = {};
	struct bpf_prog_info about_program = { .nr_map_ids = 64, .map_ids = (uintptr_t)ids };
	struct bpf_map_info about_map = {};

	assert_int_equal(bpf_obj_get_info_by_fd(program, &about_program,
						&(uint32_t){ sizeof(about_program) }),
			 0);
	assert_int_equal(bpf_obj_get_info_by_fd(map, &about_map, &(uint32_t){ sizeof(about_map) }),
			 0);
	return memmem(ids, sizeof(ids), &about_map.id, sizeof(about_map.id)) != NULL;
}

/* The maps alone will do, so none of the node's programs is loaded. */
static struct bpf_object *load_node_maps(void)
{
	const struct spinet_blob *blob = spinet_embedded_node();
	struct bpf_object *node = bpf_object__open_mem(blob->data, blob->size, NULL);
	struct bpf_program *program;

	assert_non_null(node);
	bpf_object__for_each_program(program, node)
		bpf_program__set_autoload(program, false);
	assert_int_equal(bpf_object__load(node), 0);
	return node;
}

static void test_node_maps_are_shared(void **state)
{
	AUTO(bpf_object__close) struct bpf_object *node = load_node_maps();
	const int node_state = bpf_object__find_map_fd_by_name(node, ".bss");
	const char *body = "return spin_deposit(ctx, payload->offset, 0, payload->length);";
	AUTO_LOADED struct loaded_function *joined =
		load("", body, (struct function_load_options){ .node = node });
	AUTO_LOADED struct loaded_function *alone =
		load("", body, (struct function_load_options){});

	(void)state;
	assert_true(uses_map(function_program(joined), node_state));
	assert_false(uses_map(function_program(alone), node_state));
}

static size_t count_descriptors(void)
{
	glob_t found;
	size_t count;

	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static size_t heap_in_use(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void swap_often(const struct spinet_function *function, const struct bpf_object *node,
		       int swaps, struct loaded_function **loaded)
{
	for (int i = 0; i < swaps; i++) {
		const struct function_load_options options = { .node = node, .previous = *loaded };
		AUTO_LOADED struct loaded_function *previous = *loaded;

		assert_int_equal(function_load(function, &options, loaded), 0);
	}
}

static void test_swaps_leak_nothing(void **state)
{
	AUTO(bpf_object__close) struct bpf_object *node = load_node_maps();
	AUTO_OPENED struct spinet_function *function =
		must_open_handler(STATES("a", "c"), "return 0;");
	AUTO_LOADED struct loaded_function *loaded = NULL;
	const size_t descriptors = count_descriptors();
	size_t heap;

	(void)state;
	/* malloc's caches count as in use, and fill up first. */
	swap_often(function, node, 50, &loaded);
	heap = heap_in_use();
	swap_often(function, node, 1000, &loaded);
	assert_in_range(heap_in_use(), 0, heap + 16 * 1024);
	/* The program, and the two states that can be read. */
	assert_int_equal(count_descriptors(), descriptors + 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_verifier_refusals),
		cmocka_unit_test(test_state_across_swaps),
		cmocka_unit_test(test_many_peers),
		cmocka_unit_test(test_parameters_reach_the_kernel),
		cmocka_unit_test(test_node_maps_are_shared),
		cmocka_unit_test(test_swaps_leak_nothing),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
