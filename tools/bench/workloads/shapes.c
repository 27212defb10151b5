#include "bench/workloads/shapes.h"

#include <sys/param.h>

#include "bench/content.h"

#define WORD 4

#define ARRAY(name, type, ...) \
	static const struct shape_array name = { sizeof(type), { __VA_ARGS__ } }

ARRAY(lu_y, double, { LAYER_CONTIGUOUS, 5, 1, 1 }, { LAYER_VECTOR, 1020, 1, 1022 });
ARRAY(mg_x, double, { LAYER_VECTOR, 128, 1, 258 }, { LAYER_HVECTOR, 128, 1, 268320 });
ARRAY(mg_y, double, { LAYER_VECTOR, 128, 256, 33540 });
ARRAY(milc, float, { LAYER_CONTIGUOUS, 6, 1, 1 }, { LAYER_VECTOR, 16, 128, 2048 },
      { LAYER_HVECTOR, 2, 1, 786432 });
ARRAY(fft2, double, { LAYER_CONTIGUOUS, 2, 1, 1 }, { LAYER_VECTOR, 256, 1, 512 },
      { LAYER_RESIZED, 1, 1, 16 }, { LAYER_CONTIGUOUS, 256, 1, 1 });
ARRAY(x_2d, float, { LAYER_VECTOR, 44, 3, 32 });
ARRAY(x_3d, float, { LAYER_VECTOR, 65, 3, 32 }, { LAYER_HVECTOR, 44, 1, 8320 });
ARRAY(y_2d, float, { LAYER_VECTOR, 3, 23, 32 });
ARRAY(y_3d, float, { LAYER_VECTOR, 65, 23, 32 }, { LAYER_HVECTOR, 3, 1, 8320 });
ARRAY(positions, double, { LAYER_INDEXED_BLOCK, 3062, 3, 30620 });
ARRAY(scalars, double, { LAYER_INDEXED_BLOCK, 3062, 1, 30620 });
ARRAY(ocean, float, { LAYER_INDEXED_BLOCK, 3225, 1, 88881 });
ARRAY(mantle, float, { LAYER_INDEXED_BLOCK, SHAPE_MOST_INDICES, 3, 117970 });
ARRAY(core, float, { LAYER_INDEXED_BLOCK, 3009, 3, 30090 });

const struct shape application_shapes[SHAPES] = {
	{ "NAS LU, y face", 40800, false, { &lu_y } },
	{ "NAS MG, x face", 128 * KIB, false, { &mg_x } },
	{ "NAS MG, y face", 256 * KIB, false, { &mg_y } },
	{ "MILC", 96 * KIB, false, { &milc } },
	{ "FFT2 transpose", MIB, true, { &fft2 } },
	{ "WRF, x halo",
	  173712,
	  true,
	  { &x_2d, &x_2d, &x_2d, &x_2d, &x_3d, &x_3d, &x_3d, &x_3d, &x_3d } },
	{ "WRF, y halo",
	  90804,
	  false,
	  { &y_2d, &y_2d, &y_2d, &y_2d, &y_3d, &y_3d, &y_3d, &y_3d, &y_3d } },
	{ "LAMMPS",
	  195968,
	  true,
	  { &positions, &scalars, &scalars, &scalars, &scalars, &scalars } },
	{ "SPECFEM3D, ocean", 12900, false, { &ocean } },
	{ "SPECFEM3D, mantle", 177672, false, { &mantle, &core } },
};

uint32_t shape_least_block(const struct shape *shape)
{
	uint32_t least = UINT32_MAX;

	for (size_t i = 0; i < SHAPE_MOST_ARRAYS && shape->arrays[i]; i++) {
		const struct layer *inner = shape->arrays[i]->layers;
		const uint32_t elements =
			inner->constructor == LAYER_CONTIGUOUS ? inner->count : inner->length;

		least = MIN(least, elements * shape->arrays[i]->element);
	}
	return least;
}

int shape_indices(const struct layer *layer, int32_t *indices)
{
	AUTO_FREE uint8_t *taken = content_alloc(layer->stride);
	uint64_t state = 1;

	if (!taken)
		return -1;
	for (uint32_t count = 0; count < layer->count;) {
		uint32_t block;

		state = state * UINT64_C(6364136223846793005) + 1;
		block = (uint32_t)(state >> 32) % layer->stride;
		if (!taken[block])
			indices[count++] = (int32_t)(block * layer->length);
		taken[block] = true;
	}
	return 0;
}

/* The places of one array, as its layers are added. */
struct pattern {
	uint32_t *places;
	uint32_t words;
	uint32_t extent;
};

static uint32_t end_of(const struct pattern *pattern)
{
	uint32_t end = 0;

	for (uint32_t i = 0; i < pattern->words; i++)
		end = MAX(end, pattern->places[i] + WORD);
	return end;
}

static uint32_t block_start(const struct layer *layer, const int32_t *indices, uint32_t block,
			    uint32_t extent)
{
	if (layer->constructor == LAYER_INDEXED_BLOCK)
		return (uint32_t)indices[block] * extent;
	return block * layer->stride * (layer->constructor == LAYER_HVECTOR ? 1 : extent);
}

/* From the last copy to the first, which overwrites the original. */
static int add_layer(struct pattern *pattern, const struct layer *layer)
{
	int32_t indices[SHAPE_MOST_INDICES] = {};

	if (layer->constructor == LAYER_INDEXED_BLOCK && shape_indices(layer, indices) < 0)
		return -1;
	for (uint32_t copy = layer->count * layer->length; copy-- > 0;) {
		const uint32_t start =
			block_start(layer, indices, copy / layer->length, pattern->extent) +
			copy % layer->length * pattern->extent;

		for (uint32_t i = 0; i < pattern->words; i++)
			pattern->places[copy * pattern->words + i] = start + pattern->places[i];
	}
	pattern->words *= layer->count * layer->length;
	pattern->extent = layer->constructor == LAYER_RESIZED ? layer->stride : end_of(pattern);
	return 0;
}

static int add_array(struct shape_map *map, const struct shape_array *array)
{
	struct pattern pattern = { map->places + map->words, array->element / WORD,
				   array->element };
	const uint32_t start = roundup(map->span, 64);

	for (uint32_t i = 0; i < pattern.words; i++)
		pattern.places[i] = i * WORD;
	for (size_t i = 0; i < SHAPE_MOST_LAYERS && array->layers[i].constructor; i++)
		if (add_layer(&pattern, &array->layers[i]) < 0)
			return -1;
	for (uint32_t i = 0; i < pattern.words; i++)
		pattern.places[i] += start;
	map->starts[map->arrays++] = start;
	map->words += pattern.words;
	map->span = end_of(&pattern);
	return 0;
}

int shape_map_make(struct shape_map *map, const struct shape *shape)
{
	*map = (struct shape_map){ .places = (uint32_t *)content_alloc(SHAPE_MOST_LENGTH) };
	if (!map->places)
		return -1;
	for (size_t i = 0; i < SHAPE_MOST_ARRAYS && shape->arrays[i]; i++)
		if (add_array(map, shape->arrays[i]) < 0)
			return -1;
	if (map->words * WORD != shape->length || map->span > SHAPE_MOST_SPAN)
		return bench_fail("the shape '%s' has %u bytes in a span of %u", shape->name,
				  map->words * WORD, map->span);
	return 0;
}

void shape_map_free(struct shape_map *map)
{
	free(take_pointer(&map->places));
}

int shape_check_and_clear(const struct shape_map *map, uint8_t *buffer, const uint8_t *message)
{
	for (uint32_t i = 0; i < map->words; i++) {
		if (memcmp(buffer + map->places[i], message + i * WORD, WORD) != 0)
			return bench_fail("byte %u of the message is not at offset %u", i * WORD,
					  map->places[i]);
		memset(buffer + map->places[i], 0, WORD);
	}
	return 0;
}

int shape_check_gaps(const struct shape_map *map, const uint8_t *buffer)
{
	if (buffer[0] != 0 || memcmp(buffer, buffer + 1, map->span - 1) != 0)
		return bench_fail("a message wrote to a gap of its datatype");
	return 0;
}
