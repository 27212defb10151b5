/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An object's types and lines. libbpf trusts both as it links, so they are checked here first. */
#include <string.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/libbpf_log.h"
#include "function/object.h"

/* How many qualifiers, pointers and arrays may be stacked on one another. A cycle exceeds it. */
#define LONGEST_CHAIN 32

struct type_check {
	const struct btf *btf;
	uint8_t *heights; /* by type: the longest chain below it, or 0 if it is yet to be checked */
};

/* The start of .BTF.ext. Offsets count from the end of the header. */
struct extension_header {
	uint16_t magic;
	uint8_t version;
	uint8_t flags;
	uint32_t length;
	struct extension_part {
		uint32_t offset;
		uint32_t length;
	} functions, lines, relocations;
};

/* A part is a record size, then for each section with code this header and the records. */
struct extension_group {
	uint32_t section_name;
	uint32_t count;
};

static bool has_string(const struct btf *btf, uint32_t offset)
{
	return btf__str_by_offset(btf, offset) != NULL;
}

static bool has_kind(const struct btf *btf, uint32_t id, uint16_t kind)
{
	return id < btf__type_cnt(btf) && btf_kind(btf__type_by_id(btf, id)) == kind;
}

static bool item_is_sound(const struct btf *btf, const struct btf_type *type, uint16_t i)
{
	switch (btf_kind(type)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return has_string(btf, btf_members(type)[i].name_off) &&
		       btf_members(type)[i].type < btf__type_cnt(btf);
	case BTF_KIND_ENUM:
		return has_string(btf, btf_enum(type)[i].name_off);
	case BTF_KIND_ENUM64:
		return has_string(btf, btf_enum64(type)[i].name_off);
	case BTF_KIND_FUNC_PROTO:
		return has_string(btf, btf_params(type)[i].name_off);
	case BTF_KIND_DATASEC:
		return has_kind(btf, btf_var_secinfos(type)[i].type, BTF_KIND_VAR) ||
		       has_kind(btf, btf_var_secinfos(type)[i].type, BTF_KIND_FUNC);
	default:
		return true;
	}
}

static bool type_is_sound(struct type_check *check, uint32_t id, unsigned int depth);

static bool link_is_sound(struct type_check *check, uint32_t from, uint32_t to, unsigned int depth,
			  uint8_t *height)
{
	if (to == from || !type_is_sound(check, to, depth + 1))
		return false;
	if (*height <= check->heights[to])
		*height = (uint8_t)(check->heights[to] + 1);
	return *height <= LONGEST_CHAIN;
}

static bool links_are_sound(struct type_check *check, uint32_t id, unsigned int depth,
			    uint8_t *height)
{
	const struct btf_type *type = btf__type_by_id(check->btf, id);

	switch (btf_kind(type)) {
	case BTF_KIND_INT:
	case BTF_KIND_FLOAT:
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
	case BTF_KIND_DATASEC:
		return true;
	case BTF_KIND_ARRAY:
		return link_is_sound(check, id, btf_array(type)->type, depth, height) &&
		       link_is_sound(check, id, btf_array(type)->index_type, depth, height);
	case BTF_KIND_FUNC:
		if (!has_kind(check->btf, type->type, BTF_KIND_FUNC_PROTO))
			return false;
		break;
	case BTF_KIND_FUNC_PROTO:
		for (uint16_t i = 0; i < btf_vlen(type); i++)
			if (!link_is_sound(check, id, btf_params(type)[i].type, depth, height))
				return false;
		break;
	default:
		break;
	}
	return link_is_sound(check, id, type->type, depth, height);
}

static bool type_is_sound(struct type_check *check, uint32_t id, unsigned int depth)
{
	const struct btf_type *type;
	uint8_t height = 1;

	if (id >= btf__type_cnt(check->btf) || depth > LONGEST_CHAIN)
		return false;
	if (id == 0 || check->heights[id])
		return true;
	type = btf__type_by_id(check->btf, id);
	if (!has_string(check->btf, type->name_off))
		return false;
	for (uint16_t i = 0; i < btf_vlen(type); i++)
		if (!item_is_sound(check->btf, type, i))
			return false;
	if (!links_are_sound(check, id, depth, &height))
		return false;
	check->heights[id] = height;
	return true;
}

static int read_types(struct object *object, const struct object_section *section)
{
	AUTO_LIBBPF_LOG struct libbpf_log log = {};
	AUTO_FREE uint8_t *heights = NULL;
	struct type_check check;

	libbpf_log_begin(&log);
	object->btf = btf__new(section->data, (uint32_t)section->header->sh_size);
	if (!object->btf || btf__endianness(object->btf) != (BYTE_ORDER == BIG_ENDIAN))
		return object_damaged(object, "unreadable types");
	heights = calloc(btf__type_cnt(object->btf), 1);
	if (!heights)
		return spinet_fail_errno("cannot read %s", object->name);
	check = (struct type_check){ .btf = object->btf, .heights = heights };
	for (uint32_t id = 1; id < btf__type_cnt(object->btf); id++)
		if (!type_is_sound(&check, id, 0))
			return object_damaged(object, "bad type");
	return 0;
}

/* Called for each record of a part; `of_text` says whether it belongs to .text. */
typedef bool record_reader(struct object *object, const uint8_t *record, bool of_text);

static bool read_function(struct object *object, const uint8_t *record, bool of_text)
{
	struct bpf_func_info function;

	(void)of_text;
	memcpy(&function, record, sizeof(function));
	return has_kind(object->btf, function.type_id, BTF_KIND_FUNC);
}

static bool read_line(struct object *object, const uint8_t *record, bool of_text)
{
	struct bpf_line_info line;

	memcpy(&line, record, sizeof(line));
	if (of_text)
		object->lines[object->line_count++] = line;
	return has_string(object->btf, line.file_name_off) &&
	       has_string(object->btf, line.line_off);
}

static bool read_part(struct object *object, const uint8_t *at, size_t length, uint32_t record_size,
		      record_reader *read_record)
{
	const uint8_t *end = at + length;

	if (length == 0)
		return true;
	if (length < sizeof(record_size) || memcmp(at, &record_size, sizeof(record_size)) != 0)
		return false;
	for (at += sizeof(record_size); at < end;) {
		struct extension_group group;
		const char *section;

		if ((size_t)(end - at) < sizeof(group))
			return false;
		memcpy(&group, at, sizeof(group));
		at += sizeof(group);
		section = btf__str_by_offset(object->btf, group.section_name);
		if (!section || group.count > (size_t)(end - at) / record_size)
			return false;
		for (uint32_t i = 0; i < group.count; i++, at += record_size)
			if (!read_record(object, at, strcmp(section, ".text") == 0))
				return false;
	}
	return true;
}

static bool part_fits(const struct extension_header *header, const struct extension_part *part,
		      uint64_t size)
{
	return (uint64_t)header->length + part->offset + part->length <= size;
}

static int read_extension(struct object *object, const struct object_section *section)
{
	const uint64_t size = section->header->sh_size;
	struct extension_header header;
	const uint8_t *body;

	if (!section->data || size < sizeof(header))
		return object_damaged(object, "bad table of lines");
	memcpy(&header, section->data, sizeof(header));
	if (header.magic != BTF_MAGIC || header.length < sizeof(header) ||
	    !part_fits(&header, &header.functions, size) ||
	    !part_fits(&header, &header.lines, size))
		return object_damaged(object, "bad table of lines");
	if (header.relocations.length > 0)
		return spinet_fail(ENOEXEC,
				   "%s: reads kernel structures (CO-RE), which a function cannot; "
				   "use only <spinet/handler.h>",
				   object->name);
	body = section->data + header.length;
	object->lines = malloc(header.lines.length + sizeof(*object->lines));
	if (!object->lines)
		return spinet_fail_errno("cannot read %s", object->name);
	if (!read_part(object, body + header.functions.offset, header.functions.length,
		       sizeof(struct bpf_func_info), read_function) ||
	    !read_part(object, body + header.lines.offset, header.lines.length,
		       sizeof(struct bpf_line_info), read_line))
		return object_damaged(object, "bad table of lines");
	return 0;
}

int object_read_btf(struct object *object)
{
	const struct object_section *types = object_section(object, ".BTF");
	const struct object_section *extension = object_section(object, ".BTF.ext");
	int error;

	if (!types || !types->data)
		return 0;
	error = read_types(object, types);
	return error || !extension ? error : read_extension(object, extension);
}

uint32_t object_variable_type(const struct object *object, const char *name)
{
	const int32_t id = btf__find_by_name_kind(object->btf, name, BTF_KIND_VAR);

	return id > 0 ? btf__type_by_id(object->btf, (uint32_t)id)->type : 0;
}
