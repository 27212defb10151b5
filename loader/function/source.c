/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdarg.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/text.h"

#define DEEPEST_SCOPE 64

DEFINE_CLEANUP(Dwarf *, dwarf_end)

static bool is_among(const char *path, const struct spinet_blob *(*list)(size_t *))
{
	size_t count;
	const struct spinet_blob *headers = list(&count);

	for (size_t i = 0; i < count; i++)
		if (text_ends_with(path, headers[i].name))
			return true;
	return false;
}

bool source_is_api_header(const char *path)
{
	return is_among(path, spinet_embedded_headers) ||
	       is_among(path, spinet_embedded_offload_headers);
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* BTF keeps the text of every line that became code, so the source need not be at hand. */
static const char *text_of_line(const struct object *object, const char *file, uint32_t line)
{
	for (size_t i = 0; i < object->line_count; i++) {
		const struct bpf_line_info *entry = &object->lines[i];
		const char *its_file = btf__str_by_offset(object->btf, entry->file_name_off);

		if (BPF_LINE_INFO_LINE_NUM(entry->line_col) == line &&
		    strcmp(last_component(its_file), last_component(file)) == 0)
			return btf__str_by_offset(object->btf, entry->line_off);
	}
	return NULL;
}

/* Takes a candidate if it is a line that the user wrote. */
static bool settle(struct source_place *place, const struct object *object, const char *file,
		   uint64_t line)
{
	const bool is_named =
		file && strcmp(last_component(file), last_component(object->name)) == 0;

	if (!file || line == 0 || line > UINT32_MAX || source_is_api_header(file))
		return false;
	snprintf(place->file, sizeof(place->file), "%s", is_named ? object->name : file);
	place->line = (uint32_t)line;
	place->text = text_of_line(object, file, place->line);
	return true;
}

struct source_place source_of_object(const struct object *object)
{
	struct source_place place = {};

	snprintf(place.file, sizeof(place.file), "%s", object->name);
	return place;
}

/*
 * A BPF relocation keeps its addend in place, and all code is in one section, so the DWARF can be
 * read without being relocated.
 */
static Dwarf *open_dwarf(const struct object *object, Dwarf_Die *unit)
{
	AUTO(dwarf_end) Dwarf *dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
	Dwarf_Off next;
	size_t header_size;

	if (!dwarf || dwarf_nextcu(dwarf, 0, &next, &header_size, NULL, NULL, NULL) != 0 ||
	    !dwarf_offdie(dwarf, header_size, unit))
		return NULL;
	return take_pointer(&dwarf);
}

/* Not dwarf_decl_file(), which takes file 0 for "none" although DWARF 5 counts from it. */
static bool settle_by_attributes(struct source_place *place, const struct object *object,
				 Dwarf_Die *entry, unsigned int file_name, unsigned int line_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file;
	Dwarf_Word line;
	Dwarf_Die unit;

	return dwarf_formudata(dwarf_attr_integrate(entry, file_name, &attribute), &file) == 0 &&
	       dwarf_formudata(dwarf_attr_integrate(entry, line_name, &attribute), &line) == 0 &&
	       dwarf_diecu(entry, &unit, NULL, NULL) &&
	       dwarf_getsrcfiles(&unit, &files, NULL) == 0 &&
	       settle(place, object, dwarf_filesrc(files, file, NULL, NULL), line);
}

/* Moves `scope` to its child that holds the address. */
static bool enter_scope(Dwarf_Die *scope, Dwarf_Addr address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, address) == 1) {
			*scope = child;
			return true;
		}
	}
	return false;
}

static bool settle_by_dwarf(struct source_place *place, const struct object *object,
			    Dwarf_Addr address)
{
	Dwarf_Die scope;
	AUTO(dwarf_end) Dwarf *dwarf = open_dwarf(object, &scope);
	Dwarf_Line *row = dwarf ? dwarf_getsrc_die(&scope, address) : NULL;
	bool found = false;
	int line;

	if (!row || dwarf_lineno(row, &line) != 0)
		return false;
	if (settle(place, object, dwarf_linesrc(row, NULL, NULL), (uint64_t)line))
		return true;
	/* From the outside in, so that the innermost call that the user wrote is the last taken. */
	for (int depth = 0; depth < DEEPEST_SCOPE && enter_scope(&scope, address); depth++)
		found |= settle_by_attributes(place, object, &scope, DW_AT_call_file,
					      DW_AT_call_line);
	return found;
}

/* For code that the compiler gave no line, and objects without DWARF: the user's last line. */
static void settle_by_btf(struct source_place *place, const struct object *object, uint64_t address)
{
	for (size_t i = object->line_count; i-- > 0;) {
		const struct bpf_line_info *entry = &object->lines[i];

		if (entry->insn_off <= address &&
		    settle(place, object, btf__str_by_offset(object->btf, entry->file_name_off),
			   BPF_LINE_INFO_LINE_NUM(entry->line_col)))
			return;
	}
}

struct source_place source_of_instruction(const struct object *object, size_t instruction)
{
	const uint64_t address = instruction * sizeof(struct bpf_insn);
	struct source_place place = source_of_object(object);

	if (!settle_by_dwarf(&place, object, address))
		settle_by_btf(&place, object, address);
	return place;
}

static bool settle_by_name(struct source_place *place, const struct object *object,
			   Dwarf_Die *scope, const char *name)
{
	Dwarf_Die entry;

	for (int end = dwarf_child(scope, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
		const int tag = dwarf_tag(&entry);
		const char *its_name = dwarf_diename(&entry);
		const size_t length = its_name ? strlen(its_name) : 0;

		if ((tag != DW_TAG_variable && tag != DW_TAG_subprogram) || length == 0 ||
		    !text_starts_with(name, its_name))
			continue;
		if (name[length] == '\0')
			return settle_by_attributes(place, object, &entry, DW_AT_decl_file,
						    DW_AT_decl_line);
		/* The symbol of a static variable in a function is FUNCTION.VARIABLE. */
		if (name[length] == '.')
			return settle_by_name(place, object, &entry, name + length + 1) ||
			       settle_by_attributes(place, object, &entry, DW_AT_decl_file,
						    DW_AT_decl_line);
	}
	return false;
}

struct source_place source_of_symbol(const struct object *object, const char *name)
{
	Dwarf_Die unit;
	AUTO(dwarf_end) Dwarf *dwarf = open_dwarf(object, &unit);
	struct source_place place = source_of_object(object);

	if (dwarf)
		settle_by_name(&place, object, &unit, name);
	return place;
}

int source_fail(const struct source_place *place, const char *advice, const char *problem, ...)
{
	struct text message = {};
	char formatted[512];
	va_list arguments;

	va_start(arguments, problem);
	vsnprintf(formatted, sizeof(formatted), problem, arguments);
	va_end(arguments);
	text_append(&message, "%s", place->file);
	if (place->line > 0)
		text_append(&message, ":%u", place->line);
	text_append(&message, ": %s", formatted);
	if (place->text)
		text_append_source(&message, place->text);
	return spinet_fail(EINVAL, "%s\n  %s", message.bytes, advice);
}
