/* A contiguous message into each of the applications' datatypes. */
#include <math.h>

#include "bench/content.h"
#include "bench/workloads/duel.h"
#include "bench/workloads/shapes.h"
#include "bench/xdp/ceiling.h"

#define FASTER "faster-mpi"
#define BULK   "spinet-bulk"

/* Shapes with smaller blocks have no aim beside BULK. */
#define LEAST_BLOCK 8

_Static_assert(SHAPES <= CONTEST_MOST_SERIES, "each shape is a series");
_Static_assert(BULK_LENGTH <= SHAPE_MOST_SPAN, "the buffers hold the message of `bulk`");

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)
DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

struct members {
	struct spinet_datatype *types[SHAPE_MOST_ARRAYS];
};

static void free_members(struct members *members)
{
	for (size_t i = 0; i < SHAPE_MOST_ARRAYS; i++)
		cleanup_spinet_datatype_free(&members->types[i]);
}

static int make_indexed(const struct layer *layer, const struct spinet_datatype *inner,
			struct spinet_datatype **type)
{
	int32_t indices[SHAPE_MOST_INDICES];
	int64_t wide[SHAPE_MOST_INDICES];

	if (shape_indices(layer, indices) < 0)
		return -1;
	for (uint32_t i = 0; i < layer->count; i++)
		wide[i] = indices[i];
	return spinet_datatype_indexed_block(layer->count, layer->length, wide, inner, type);
}

static int wrap(const struct layer *layer, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *inner = take_pointer(type);

	switch (layer->constructor) {
	case LAYER_CONTIGUOUS:
		return spinet_datatype_contiguous(layer->count, inner, type);
	case LAYER_VECTOR:
		return spinet_datatype_vector(layer->count, layer->length, layer->stride, inner,
					      type);
	case LAYER_HVECTOR:
		return spinet_datatype_hvector(layer->count, layer->length, layer->stride, inner,
					       type);
	case LAYER_RESIZED:
		return spinet_datatype_resized(inner, 0, layer->stride, type);
	default:
		return make_indexed(layer, inner, type);
	}
}

static int make_array(const struct shape_array *array, struct spinet_datatype **type)
{
	if (spinet_datatype_basic(array->element == sizeof(float) ? "float" : "double", type) < 0)
		return -1;
	for (size_t i = 0; i < SHAPE_MOST_LAYERS && array->layers[i].constructor; i++)
		if (wrap(&array->layers[i], type) < 0)
			return -1;
	return 0;
}

static int make_shape(const struct shape *shape, const struct shape_map *map,
		      struct spinet_datatype **type)
{
	SCOPED(free_members) struct members members = {};
	uint64_t lengths[SHAPE_MOST_ARRAYS];
	int64_t starts[SHAPE_MOST_ARRAYS];

	if (map->arrays == 1)
		return make_array(shape->arrays[0], type);
	for (uint32_t i = 0; i < map->arrays; i++) {
		if (make_array(shape->arrays[i], &members.types[i]) < 0)
			return -1;
		starts[i] = map->starts[i];
		lengths[i] = 1;
	}
	return spinet_datatype_struct(map->arrays, lengths, starts,
				      (const struct spinet_datatype *const *)members.types, type);
}

static int carry(struct duel *duel, const struct shape *shape, const struct shape_map *map,
		 struct spinet_committed_type *type, uint64_t *took_ns)
{
	struct application *to = &duel->target;

	if (application_check(
		    to, spinet_receive_typed(to->endpoint, to->buffer, map->span, 1, type, NULL),
		    "post a receive") < 0 ||
	    duel_time_send(duel, shape->length, NULL, WAIT_SLEEPING, took_ns) < 0)
		return -1;
	return shape_check_and_clear(map, to->buffer, duel->origin.buffer);
}

static int time_shape(struct duel *duel, const struct shape *shape, struct samples *samples)
{
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	SCOPED(shape_map_free) struct shape_map map = {};
	uint64_t took_ns = 0;

	if (shape_map_make(&map, shape) < 0)
		return -1;
	if (make_shape(shape, &map, &type) < 0 ||
	    spinet_datatype_commit(duel->target.endpoint, type, 0, &committed) < 0)
		return application_check(&duel->target, -1, "make a datatype");
	for (struct pace pace = duel_pace(duel); pace_step(&pace);)
		if (carry(duel, shape, &map, committed, &took_ns) < 0 ||
		    duel_record(samples, &pace, as_gbps(shape->length, took_ns)) < 0)
			return -1;
	return shape_check_gaps(&map, duel->target.buffer);
}

static bool is_run(const struct bench *bench, uint32_t series)
{
	return !bench->quick || application_shapes[series].in_quick;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct duel *duel = shared;

	for (uint32_t i = 0; i < SHAPES; i++)
		if (is_run(duel->bench, i) &&
		    time_shape(duel, &application_shapes[i], &contender->series[i]) < 0)
			return bench_fail("that was %s", application_shapes[i].name);
	return 0;
}

static int carry_plainly(struct duel *duel, uint64_t *took_ns)
{
	struct application *to = &duel->target;

	if (application_check(to, spinet_receive(to->endpoint, to->buffer, BULK_LENGTH, NULL),
			      "post a receive") < 0 ||
	    duel_time_send(duel, BULK_LENGTH, NULL, WAIT_SLEEPING, took_ns) < 0)
		return -1;
	return content_check_and_clear(to->buffer, duel->origin.buffer, BULK_LENGTH);
}

/* The message of `bulk`. Its rate stands beside every shape's. */
static int bulk_turn(struct contender *contender, void *shared)
{
	struct duel *duel = shared;
	uint64_t took_ns = 0;

	for (struct pace pace = duel_pace(duel); pace_step(&pace);) {
		if (carry_plainly(duel, &took_ns) < 0)
			return -1;
		for (uint32_t i = 0; i < SHAPES; i++)
			if (duel_record(&contender->series[i], &pace,
					as_gbps(BULK_LENGTH, took_ns)) < 0)
				return -1;
	}
	return 0;
}

static void add_bulk(struct duel *duel)
{
	struct contender bulk = { BULK, ROLE_REFERENCE, bulk_turn, .lab = duel->lab };

	for (size_t i = 0; i < ARRAY_SIZE(xdp_placements); i++) {
		bulk.placement = xdp_placements[i];
		contest_add(&duel->contest, &bulk, "32 MiB, contiguous, %s",
			    machine_placement_text(bulk.placement));
	}
}

static struct row rate_row(const char *title, uint32_t series)
{
	return (struct row){
		.title = title, .unit = "Gb/s", .higher_is_better = true, .series = series
	};
}

/* Of the best medians among those with this name, or with NULL among all peers. 0 if none. */
static double geometric_mean(struct duel *duel, const char *name)
{
	double product = 1;
	uint32_t count = 0;

	for (uint32_t series = 0; series < SHAPES; series++) {
		double best = 0;

		if (!is_run(duel->bench, series))
			continue;
		for (size_t i = 0; i < duel->contest.count; i++) {
			struct contender *one = &duel->contest.contenders[i];

			if (name ? strcmp(one->name, name) == 0 : one->role == ROLE_PEER)
				best = fmax(best,
					    samples_summarize(&one->series[series], true).median);
		}
		product *= best;
		count++;
	}
	return pow(product, 1.0 / count);
}

static int add_mean(struct contest *means, const char *name, enum role role, double mean)
{
	return contest_add_figure(means, name, role, mean, "the best for each shape");
}

static bool has_name(const struct contest *contest, const char *name)
{
	for (size_t i = 0; i < contest->count; i++)
		if (strcmp(contest->contenders[i].name, name) == 0)
			return true;
	return false;
}

static int report_means(struct duel *duel)
{
	SCOPED(contest_free) struct contest means = {};
	struct row row = rate_row("geometric mean", 0);
	const double faster = geometric_mean(duel, NULL);

	for (size_t i = 0; i < duel->contest.count; i++) {
		const struct contender *one = &duel->contest.contenders[i];

		if (!has_name(&means, one->name) &&
		    add_mean(&means, one->name, one->role, geometric_mean(duel, one->name)) < 0)
			return -1;
	}
	if (faster > 0) {
		row.floors[0] = (struct floor){ STATISTIC_MEDIAN, FASTER, 1.5 };
		row.aims[0] = (struct floor){ STATISTIC_MEDIAN, FASTER, 3 };
		if (add_mean(&means, FASTER, ROLE_PEER, faster) < 0)
			return -1;
	}
	return row_report(duel->bench, &row, &means);
}

static int run(const struct bench *bench)
{
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, SHAPE_MOST_SPAN) < 0)
		return -1;
	content_fill(duel.origin.buffer, BULK_LENGTH);
	contest_add_spinet(&duel.contest, duel.lab, spinet_turn);
	add_bulk(&duel);
	for (uint32_t i = 0; i < SHAPES; i++)
		if (is_run(bench, i) &&
		    ceiling_add(&duel.contest, bench, i,
				(struct errand){ ERRAND_GBPS, 1, application_shapes[i].length }) <
			    0)
			return -1;
	if (duel_run(&duel, TRAFFIC_LONG) < 0)
		return -1;
	for (uint32_t i = 0; i < SHAPES; i++) {
		struct row row = rate_row(application_shapes[i].name, i);

		if (shape_least_block(&application_shapes[i]) >= LEAST_BLOCK)
			row.aims[0] = (struct floor){ STATISTIC_MEDIAN, BULK, 0.6 };
		if (is_run(bench, i) && duel_report(&duel, &row, 1) < 0)
			return -1;
	}
	return report_means(&duel);
}

const struct benchmark datatypes_benchmark = { "datatypes", run };
