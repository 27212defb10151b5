/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What `spinet type` says of a type. The strategy is read from the layout itself. */
#include <inttypes.h>
#include <string.h>

#include <internal/json.h>

#include "base/error.h"
#include "datatype/type.h"

/* More than this many nodes are left out of the text. */
#define MOST_NODES 24

struct teller {
	FILE *text;
	const uint8_t *layout;
	uint32_t nodes_left;
};

static const struct spinet_layout_node *node_at(const struct teller *teller, uint32_t link)
{
	return (const struct spinet_layout_node *)(teller->layout + link);
}

static uint32_t count_of_guided(const struct teller *teller, const struct spinet_layout_node *node)
{
	const struct spinet_layout_guide *guides = (const void *)(teller->layout + node->guide);

	return guides[(node->size - 1) / node->unit].last + 1;
}

static void tell_node(struct teller *teller, const struct spinet_layout_node *node, uint64_t size);

static void tell_members(struct teller *teller, const struct spinet_layout_node *node)
{
	const struct spinet_layout_node *members = node_at(teller, node->table);
	const uint32_t count = count_of_guided(teller, node);

	fprintf(teller->text, "%u mixed parts of (", count);
	for (uint32_t i = 0; i < count; i++) {
		fputs(i ? "; " : "", teller->text);
		if (teller->nodes_left == 0) {
			fputs("...", teller->text);
			break;
		}
		tell_node(teller, &members[i], members[i].size);
	}
	fputs(")", teller->text);
}

static void tell_strided(const struct teller *teller, uint64_t size, uint64_t unit, int64_t stride)
{
	if (size > unit)
		fprintf(teller->text, "%" PRIu64 " strided by %" PRId64 " B of ",
			(size - 1) / unit + 1, stride);
}

/* One element has `size` of the node's bytes. */
static void tell_node(struct teller *teller, const struct spinet_layout_node *node, uint64_t size)
{
	const uint64_t unit = size < node->unit ? size : node->unit;

	teller->nodes_left -= teller->nodes_left > 0;
	if (node->kind == SPINET_LAYOUT_MIXED) {
		tell_members(teller, node);
		return;
	}
	if (node->kind == SPINET_LAYOUT_PIECES) {
		fprintf(teller->text, "a table of %u pieces", count_of_guided(teller, node));
		return;
	}
	if (node->kind == SPINET_LAYOUT_STRIDED)
		tell_strided(teller, size, unit, node->stride);
	else
		fprintf(teller->text, "%" PRIu64 " indexed of ", (size - 1) / unit + 1);
	if (node->child)
		tell_node(teller, node_at(teller, node->child), unit);
	else
		fprintf(teller->text, "%" PRIu64 " B", unit);
}

static void tell_strategy(FILE *text, const struct spinet_datatype *type, const uint8_t *layout)
{
	const struct spinet_layout *head = (const void *)layout;
	const uint64_t size = type->data.size;
	struct teller teller = { text, layout, MOST_NODES };

	if (!type->data.shape) {
		fputs(size ? "contiguous" : "empty", text);
		return;
	}
	tell_strided(&teller, size, head->root.size, head->stride);
	tell_node(&teller, &head->root, size < head->root.size ? size : head->root.size);
}

static json_t *strategy_of(const struct spinet_datatype *type, const struct program *program)
{
	AUTO_FREE char *words = NULL;
	size_t length;
	FILE *text = open_memstream(&words, &length);

	if (!text)
		return NULL;
	tell_strategy(text, type, program->bytes);
	return fclose(text) == 0 ? json_string(words) : NULL;
}

/* True, false, or null if it is too large to tell. */
static json_t *overlap_of(const struct spinet_datatype *type)
{
	const int error = spinet_datatype_check(type, -part_low(&type->data), 1);

	return error && error != -EINVAL ? json_null() : json_boolean(error);
}

int spinet_datatype_describe(const struct spinet_datatype *type, char **json)
{
	AUTO(program) struct program program = {};
	const int error = datatype_compile(type, 0, &program);

	if (error)
		return error;

	/* clang-format off */
	AUTO_JSON json_t *report = json_pack("{sI sI sI sI sI sI sI so so sI}",
		"size", (json_int_t)type->data.size,
		"extent", (json_int_t)spinet_datatype_extent(type),
		"lower_bound", (json_int_t)type->lower_bound,
		"upper_bound", (json_int_t)type->upper_bound,
		"true_lower_bound", (json_int_t)part_low(&type->data),
		"true_extent", (json_int_t)part_span(&type->data),
		"blocks", (json_int_t)part_blocks(&type->data),
		"overlaps", overlap_of(type),
		"strategy", strategy_of(type, &program),
		"layout_size", (json_int_t)program.size);
	/* clang-format on */

	*json = report ? json_dumps(report, JSON_COMPACT) : NULL;
	return *json ? 0 : spinet_fail(ENOMEM, "no memory to describe a datatype");
}
