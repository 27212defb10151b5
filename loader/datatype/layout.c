/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * From a type to the layout that `pack` and `unpack` read. Each shape becomes one node. The
 * exception is a shape of short rows, each of which would cost a call: a bounded number of its
 * blocks are written out as one table, which is then repeated.
 */
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include <spinet/handler/types.h>

#include "base/error.h"
#include "datatype/type.h"

#define LARGEST_LAYOUT (1U << 30)
#define ALIGNMENT      16U

/* A row is short if it has fewer blocks and fewer bytes than these. */
#define SHORT_ROW_BLOCKS 16U
#define SHORT_ROW_BYTES	 1024U

/* Blocks that are written out: for a shape, for one once the spare is used up, and for a part. */
#define LONG_TABLE	  1024U
#define SHORT_TABLE	  32U
#define SPARE_BLOCKS	  (16 * LONG_TABLE)
#define BLOCKS_FOR_A_PART 16U

/* One piece of any length takes as long to move as this many blocks of a known one. */
#define BLOCKS_FOR_A_PIECE 10U

#define LEAST_GUIDES 64U

typedef struct spinet_layout_node node_t;

/* After an error, nothing more is written and links are 0. */
struct compiler {
	struct program *program;
	size_t capacity;
	uint64_t spare;
	void *known; /* a tree of struct known, so that a shared shape is compiled once */
	int error;
};

struct known {
	const struct shape *shape;
	node_t node;
};

struct pieces {
	struct spin_piece *items;
	size_t count;
};

void cleanup_program(const struct program *program)
{
	free(program->bytes);
}

static void *allocated(struct compiler *compiler, void *memory)
{
	if (!memory && !compiler->error)
		compiler->error = spinet_fail(ENOMEM, "no memory to compile a datatype");
	return memory;
}

/* Returns the link of room for an array, all zeros. */
static uint32_t reserve(struct compiler *compiler, size_t count, size_t size)
{
	struct program *program = compiler->program;
	const size_t link = program->size, end = link + roundup(count * size, ALIGNMENT);

	if (!compiler->error && end > LARGEST_LAYOUT)
		compiler->error = spinet_fail(E2BIG, "the type's layout would be over %u GiB",
					      LARGEST_LAYOUT >> 30);
	if (!compiler->error && end > compiler->capacity) {
		uint8_t *bytes = allocated(compiler, realloc(program->bytes, 2 * end));

		program->bytes = bytes ? bytes : program->bytes;
		compiler->capacity = 2 * end;
	}
	if (compiler->error)
		return 0;
	memset(program->bytes + link, 0, end - link);
	program->size = end;
	return (uint32_t)link;
}

static void put_bytes(const struct compiler *compiler, uint32_t link, size_t index,
		      const void *item, size_t size)
{
	if (!compiler->error)
		memcpy(compiler->program->bytes + link + index * size, item, size);
}

#define put(compiler, link, index, item) put_bytes(compiler, link, index, item, sizeof(*(item)))

static uint32_t link_to(struct compiler *compiler, node_t node)
{
	const uint32_t link = reserve(compiler, 1, sizeof(node));

	put(compiler, link, 0, &node);
	return link;
}

/* Fills the guide of a node whose `starts` are written. */
static void add_guide(struct compiler *compiler, node_t *node, size_t count)
{
	node->unit = (node->size - 1) / MAX(count, LEAST_GUIDES) + 1;

	const size_t guides = (node->size - 1) / node->unit + 1;

	node->guide = reserve(compiler, guides, sizeof(struct spinet_layout_guide));
	if (compiler->error)
		return;

	const uint64_t *starts = (const uint64_t *)(compiler->program->bytes + node->starts);
	struct spinet_layout_guide guide = {};

	for (size_t i = 0; i < guides; i++) {
		while (guide.first + 1 < count && starts[guide.first + 1] <= i * node->unit)
			guide.first++;
		while (guide.last + 1 < count && starts[guide.last + 1] < (i + 1) * node->unit)
			guide.last++;
		guide.start = starts[guide.first];
		put(compiler, node->guide, i, &guide);
	}
}

/* ---- Tables of plain blocks ---- */

static bool add_piece(void *context, int64_t offset, uint64_t size)
{
	struct pieces *pieces = context;
	struct spin_piece *next = &pieces->items[pieces->count];

	if (pieces->count > 0 && next[-1].offset + (int64_t)next[-1].length == offset)
		next[-1].length += size;
	else
		pieces->items[pieces->count++] = (struct spin_piece){ offset, size };
	return false;
}

static node_t equal_blocks(struct compiler *compiler, const struct pieces *pieces, uint64_t size,
			   uint64_t unit)
{
	const node_t node = { .kind = SPINET_LAYOUT_INDEXED,
			      .size = size,
			      .unit = unit,
			      .table = reserve(compiler, size / unit, sizeof(int64_t)) };
	size_t index = 0;

	for (const struct spin_piece *at = pieces->items; at < pieces->items + pieces->count; at++)
		for (uint64_t done = 0; done < at->length; done += unit)
			put(compiler, node.table, index++,
			    &(int64_t){ at->offset + (int64_t)done });
	return node;
}

static node_t unequal_blocks(struct compiler *compiler, const struct pieces *pieces)
{
	node_t node = { .kind = SPINET_LAYOUT_PIECES };

	node.table = reserve(compiler, pieces->count, sizeof(struct spin_piece));
	node.starts = reserve(compiler, pieces->count, sizeof(uint64_t));
	for (size_t i = 0; i < pieces->count; i++) {
		put(compiler, node.table, i, &pieces->items[i]);
		put(compiler, node.starts, i, &node.size);
		node.size += pieces->items[i].length;
	}
	add_guide(compiler, &node, pieces->count);
	return node;
}

/* Equal blocks of one of the fastest lengths if they are few enough, else of any; or 0. */
static uint64_t choose_unit(const struct pieces *pieces, uint64_t size)
{
	static const uint64_t fastest[] = { 24, 16, 12, 8, 4, 1 };
	const uint64_t most = BLOCKS_FOR_A_PIECE * pieces->count;
	uint64_t unit = size;

	for (size_t i = 0; i < pieces->count; i++)
		unit = common_divisor(pieces->items[i].length, unit);
	for (size_t i = 0; i < ARRAY_SIZE(fastest); i++)
		if (unit % fastest[i] == 0 && size / fastest[i] <= most)
			return fastest[i];
	return size / unit <= 2 * pieces->count ? unit : 0;
}

/* Lists every block of `copies` of a part, `stride` bytes apart. */
static node_t write_out(struct compiler *compiler, const struct part *part, uint64_t copies,
			int64_t stride)
{
	AUTO_FREE struct spin_piece *items =
		allocated(compiler, calloc(copies * part_blocks(part), sizeof(*items)));
	const struct part at_zero = { 0, part->size, part->shape };
	const uint64_t size = copies * part->size;
	struct pieces pieces = { items, 0 };

	if (!items)
		return (node_t){};
	for (uint64_t i = 0; i < copies; i++)
		part_visit(&at_zero, (int64_t)i * stride, add_piece, &pieces);

	const uint64_t unit = choose_unit(&pieces, size);

	return unit ? equal_blocks(compiler, &pieces, size, unit) :
		      unequal_blocks(compiler, &pieces);
}

static bool has_short_rows(const struct part *part)
{
	const struct shape *shape = part->shape;

	return shape->rows > 1 && shape->blocks / shape->rows < SHORT_ROW_BLOCKS &&
	       part->size / shape->rows < SHORT_ROW_BYTES;
}

/* How many of `count` things with this many blocks each may be written out. */
static uint64_t afford(struct compiler *compiler, uint64_t count, uint64_t blocks)
{
	const uint64_t most = compiler->spare >= LONG_TABLE ? LONG_TABLE : SHORT_TABLE;
	const uint64_t copies = MIN(count, most / MAX(blocks, 1));

	compiler->spare -= MIN(compiler->spare, copies * blocks);
	return copies;
}

/* ---- Shapes ---- */

static node_t compile_part(struct compiler *compiler, const struct part *part);

static node_t compile_vector(struct compiler *compiler, const struct part *part)
{
	const struct shape *vector = part->shape;
	const struct part *element = vector->parts;
	const uint64_t copies =
		has_short_rows(part) ? afford(compiler, vector->count, part_blocks(element)) : 0;
	node_t node = { .kind = SPINET_LAYOUT_STRIDED,
			.size = part->size,
			.unit = element->size,
			.stride = vector->stride };

	if (copies == vector->count)
		return write_out(compiler, element, copies, vector->stride);
	if (copies > 1) {
		node.child =
			link_to(compiler, write_out(compiler, element, copies, vector->stride));
		node.unit *= copies;
		node.stride *= (int64_t)copies;
	} else if (element->shape) {
		node.child = link_to(compiler, compile_part(compiler, element));
	}
	return node;
}

static node_t compile_uniform(struct compiler *compiler, const struct part *part)
{
	const struct shape *list = part->shape;
	node_t node = { .kind = SPINET_LAYOUT_INDEXED,
			.size = part->size,
			.unit = list->parts->size };

	node.child = link_to(compiler, compile_part(compiler, list->parts));
	node.table = reserve(compiler, list->count, sizeof(int64_t));
	for (size_t i = 0; i < list->count; i++)
		put(compiler, node.table, i, &list->parts[i].offset);
	return node;
}

static node_t compile_mixed(struct compiler *compiler, const struct shape *list)
{
	node_t node = { .kind = SPINET_LAYOUT_MIXED };

	node.table = reserve(compiler, list->count, sizeof(node));
	node.starts = reserve(compiler, list->count, sizeof(uint64_t));
	for (size_t i = 0; i < list->count; i++) {
		const node_t member = compile_part(compiler, &list->parts[i]);

		put(compiler, node.table, i, &member);
		put(compiler, node.starts, i, &node.size);
		node.size += list->parts[i].size;
	}
	add_guide(compiler, &node, list->count);
	return node;
}

static node_t compile_list(struct compiler *compiler, const struct part *part)
{
	const struct shape *list = part->shape;

	if (list->rows == 1 ||
	    (has_short_rows(part) && (list->blocks <= BLOCKS_FOR_A_PART * list->count ||
				      afford(compiler, 1, list->blocks))))
		return write_out(compiler, part, 1, 0);
	return list->is_uniform ? compile_uniform(compiler, part) : compile_mixed(compiler, list);
}

static int by_shape(const void *left, const void *right)
{
	const uintptr_t a = (uintptr_t)((const struct known *)left)->shape;
	const uintptr_t b = (uintptr_t)((const struct known *)right)->shape;

	return (a > b) - (a < b);
}

static node_t compile_shape(struct compiler *compiler, const struct part *part)
{
	struct known *const *found =
		tfind(&(struct known){ .shape = part->shape }, &compiler->known, by_shape);

	if (found)
		return (*found)->node;

	const node_t node = part->shape->is_vector ? compile_vector(compiler, part) :
						     compile_list(compiler, part);
	struct known *known = allocated(compiler, malloc(sizeof(*known)));

	if (known) {
		*known = (struct known){ part->shape, node };
		if (!allocated(compiler, tsearch(known, &compiler->known, by_shape)))
			free(known);
	}
	return node;
}

static node_t compile_part(struct compiler *compiler, const struct part *part)
{
	node_t node = { .kind = SPINET_LAYOUT_STRIDED, .size = part->size, .unit = part->size };

	if (part->shape && !compiler->error)
		node = compile_shape(compiler, part);
	node.offset = part->offset;
	return node;
}

/* No message and no buffer has more elements than this. */
static uint64_t most_elements(const struct spinet_datatype *type)
{
	const uint64_t apart = MAX(magnitude(spinet_datatype_extent(type)), 1);

	if (part_span(&type->data) > SPINET_MAX_HEAP)
		return 1;
	return MIN(SPINET_MAX_MESSAGE / type->data.size, SPINET_MAX_HEAP / apart) + 1;
}

/* The head repeats the root by itself, which saves each segment a read. */
static void write_head(struct compiler *compiler, node_t root, int64_t origin)
{
	struct spinet_layout head = { .version = SPINET_LAYOUT_VERSION, .root = root };

	if (!compiler->error && root.kind == SPINET_LAYOUT_STRIDED && root.child) {
		memcpy(&head.root, compiler->program->bytes + root.child, sizeof(head.root));
		head.stride = root.stride;
	}
	head.root.offset = (int64_t)((uint64_t)root.offset + (uint64_t)origin);
	put(compiler, 0, 0, &head);
}

int datatype_compile(const struct spinet_datatype *type, int64_t origin, struct program *program)
{
	struct compiler compiler = { .program = program, .spare = SPARE_BLOCKS };
	AUTO(part) struct part all = part_share(&type->data);

	*program = (struct program){};
	if (all.size == 0)
		return 0;
	compiler.error = part_repeat(&all, most_elements(type), spinet_datatype_extent(type));
	reserve(&compiler, 1, sizeof(struct spinet_layout));
	write_head(&compiler, compile_part(&compiler, &all), origin);
	tdestroy(compiler.known, free);
	return compiler.error;
}

int64_t spinet_datatype_layout_size(const struct spinet_datatype *type)
{
	AUTO(program) struct program program = {};
	const int error = datatype_compile(type, 0, &program);

	return error ? error : (int64_t)program.size;
}
