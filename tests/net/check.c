/* Loading: the verifier's complaints, state across a swap, a node's maps, and leaks. Needs root. */
#include <bpf/bpf.h>
#include <glob.h>
#include <malloc.h>
#include <string.h>

#include "embed/embed.h"
#include "function/state.h"
#include "service/xdp_engine.h"
#include "support/function_refusals.h"
#include "support/function_source.h"

#define STATES(attachment, connection)                                             \
	"struct a { uint64_t " attachment "; }; SPIN_ATTACHMENT_STATE(struct a); " \
	"struct c { uint64_t " connection "; }; SPIN_CONNECTION_STATE(struct c); " \
	"SPIN_MESSAGE_STATE(uint32_t);"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

static struct loaded_function load(const char *declarations, const char *body,
				   struct function_load_options options)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler(declarations, body);
	struct loaded_function loaded;

	if (function_load(function, &options, &loaded) < 0)
		fail_msg("%s", spinet_error());
	return loaded;
}

static void add_value(const void *key, const void *value, void *sum)
{
	(void)key;
	*(uint64_t *)sum += *(const uint64_t *)value;
}

static uint64_t sum_of(const struct loaded_function *loaded, enum state_scope scope)
{
	uint64_t sum = 0;

	assert_int_equal(state_visit_map(loaded->states[scope], add_value, &sum), 0);
	return sum;
}

static uint32_t kept_by(const char *declarations, bool on_flow)
{
	AUTO_OPENED struct spinet_function *first =
		must_open_handler(STATES("a", "c"), "return 0;");
	AUTO_OPENED struct spinet_function *next = must_open_handler(declarations, "return 1;");

	return state_kept_scopes(first, false, next, on_flow);
}

static void test_state_across_swaps(void **state)
{
	const uint32_t attachment = 1U << STATE_ATTACHMENT;
	const uint32_t connection = 1U << STATE_CONNECTION;
	AUTO_LOADED struct loaded_function first =
		load(STATES("a", "c"), "return 0;", (struct function_load_options){});
	AUTO_LOADED struct loaded_function next =
		load(STATES("a", "c"), "return 1;",
		     (struct function_load_options){ .inherited[STATE_ATTACHMENT] =
							     first.states[STATE_ATTACHMENT] });

	(void)state;
	bpf_map_update_elem(first.states[STATE_ATTACHMENT], &(uint32_t){ 0 }, &(uint64_t){ 5 }, 0);
	assert_int_equal(sum_of(&next, STATE_ATTACHMENT), 5);
	assert_int_equal(kept_by(STATES("a", "c"), false), attachment | connection);
	assert_int_equal(kept_by(STATES("b", "c"), false), connection);
	assert_int_equal(kept_by(STATES("a", "d"), false), attachment);
	assert_int_equal(kept_by(STATES("a", "c"), true), attachment);
	assert_int_equal(kept_by("SPIN_ATTACHMENT_STATE(int);", false), 0);
	assert_int_equal(kept_by("", false), 0);
}

static void test_many_peers(void **state)
{
	AUTO_LOADED struct loaded_function loaded =
		load(STATES("a", "c"), "return 0;", (struct function_load_options){});

	(void)state;
	for (uint32_t i = 1; i <= 1000; i++)
		bpf_map_update_elem(loaded.states[STATE_CONNECTION],
				    &(struct peer_key){ .connection = i }, &(uint64_t){ i }, 0);
	assert_int_equal(sum_of(&loaded, STATE_CONNECTION), 1000 * 1001 / 2);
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
static struct bpf_object *load_node_maps(struct named_map *maps)
{
	const struct spinet_blob *blob = spinet_embedded_node();
	struct bpf_object *node = bpf_object__open_mem(blob->data, blob->size, NULL);
	struct bpf_program *program;
	struct bpf_map *map;

	assert_non_null(node);
	bpf_object__for_each_program(program, node)
		bpf_program__set_autoload(program, false);
	assert_int_equal(bpf_object__load(node), 0);
	bpf_object__for_each_map(map, node) {
		snprintf(maps->name, sizeof(maps->name), "%s", map_shared_name(map));
		maps++->fd = bpf_map__fd(map);
	}
	return node;
}

static void test_node_maps_are_shared(void **state)
{
	struct named_map maps[XDP_MAPS] = {};
	AUTO(bpf_object__close) struct bpf_object *node = load_node_maps(maps);
	const int node_state = bpf_object__find_map_fd_by_name(node, ".bss");
	const char *body = "return spin_deposit(ctx, payload->offset, 0, payload->length);";
	AUTO_LOADED struct loaded_function joined =
		load("", body, (struct function_load_options){ .node = maps });
	AUTO_LOADED struct loaded_function alone = load("", body, (struct function_load_options){});

	(void)state;
	assert_true(uses_map(joined.program, node_state));
	assert_false(uses_map(alone.program, node_state));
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

static void swap_often(const struct spinet_function *function, const struct named_map *node,
		       int swaps, struct loaded_function *loaded)
{
	for (int i = 0; i < swaps; i++) {
		const struct function_load_options options = {
			.node = node,
			.inherited[STATE_ATTACHMENT] = i ? loaded->states[STATE_ATTACHMENT] : 0
		};
		AUTO_LOADED __attribute__((unused)) struct loaded_function previous = *loaded;

		assert_int_equal(function_load(function, &options, loaded), 0);
	}
}

static void test_swaps_leak_nothing(void **state)
{
	struct named_map maps[XDP_MAPS] = {};
	AUTO(bpf_object__close) struct bpf_object *node = load_node_maps(maps);
	AUTO_OPENED struct spinet_function *function =
		must_open_handler(STATES("a", "c"), "return 0;");
	AUTO_LOADED struct loaded_function loaded = { -1, { -1, -1, -1 } };
	const size_t descriptors = count_descriptors();
	size_t heap;

	(void)state;
	/* malloc's caches count as in use, and fill up first. */
	swap_often(function, maps, 50, &loaded);
	heap = heap_in_use();
	swap_often(function, maps, 1000, &loaded);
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
