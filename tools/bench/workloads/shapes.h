/*
 * The datatypes of ten applications, as DDTBench has them. spinet and each MPI build theirs from
 * this description, and the check works out the places from it without either.
 */
#ifndef SPINET_BENCH_SHAPES_H
#define SPINET_BENCH_SHAPES_H

#include "bench/bench.h"

#define SHAPES		   10
#define SHAPE_MOST_LAYERS  4
#define SHAPE_MOST_ARRAYS  9
#define SHAPE_MOST_INDICES 11797
#define SHAPE_MOST_LENGTH  MIB
#define SHAPE_MOST_SPAN	   (40 * MIB)

enum constructor {
	LAYER_NONE,
	LAYER_CONTIGUOUS,
	LAYER_VECTOR,
	LAYER_HVECTOR,
	LAYER_RESIZED,	     /* `stride` is the extent */
	LAYER_INDEXED_BLOCK, /* `count` of the first `stride` blocks of an array */
};

struct layer {
	enum constructor constructor;
	uint32_t count;
	uint32_t length;
	uint32_t stride;
};

struct shape_array {
	uint32_t element;			/* the size of a float or of a double */
	struct layer layers[SHAPE_MOST_LAYERS]; /* from the inside out */
};

/* One with several arrays is a struct of them. */
struct shape {
	const char *name;
	uint32_t length; /* of the message */
	bool in_quick;
	const struct shape_array *arrays[SHAPE_MOST_ARRAYS];
};

extern const struct shape application_shapes[SHAPES];

/* The bytes of its shortest contiguous piece. */
uint32_t shape_least_block(const struct shape *shape);

/* Where a shape's message goes. */
struct shape_map {
	uint32_t *places; /* for each four bytes of the message, their offset */
	uint32_t words;
	uint32_t span;
	uint32_t arrays;
	uint32_t starts[SHAPE_MOST_ARRAYS];
};

/* The displacements of an indexed block: distinct, unsorted and always the same. */
int shape_indices(const struct layer *layer, int32_t *indices);

/* Free the map even if this fails. */
int shape_map_make(struct shape_map *map, const struct shape *shape);
void shape_map_free(struct shape_map *map);

/* Compares each word with the message's, and clears it. */
int shape_check_and_clear(const struct shape_map *map, uint8_t *buffer, const uint8_t *message);

/* After that, the whole buffer must be zeros. */
int shape_check_gaps(const struct shape_map *map, const uint8_t *buffer);

#endif
