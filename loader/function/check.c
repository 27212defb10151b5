/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The checker: an object is a function only if it uses nothing but the handler API. */
#include "base/error.h"
#include "embed/embed.h"
#include "function/code.h"
#include "function/private.h"
#include "function/source.h"
#include "function/text.h"

static bool is_constants(const struct object_section *section)
{
	return text_starts_with(section->name, ".rodata") &&
	       section->header->sh_type == SHT_PROGBITS &&
	       !(section->header->sh_flags & (SHF_WRITE | SHF_EXECINSTR));
}

/* The variable or function at an offset in a section, or the section's first. */
static const char *name_in(const struct object *object, const struct object_section *section,
			   uint64_t offset)
{
	const char *name = NULL;

	for (size_t i = 0; i < object->symbol_count; i++) {
		const struct object_symbol *symbol = &object->symbols[i];

		if (symbol->section == section && symbol->size > 0 &&
		    (!name || offset - symbol->offset < symbol->size))
			name = symbol->name;
	}
	return name ? name : section->name;
}

static int refuse_section(const struct object *object, const struct object_section *section)
{
	const char *name = name_in(object, section, 0);
	const struct source_place place = source_of_symbol(object, name);

	if (section->header->sh_flags & SHF_EXECINSTR)
		return source_fail(&place,
				   "A function has handlers, not programs; remove its section.",
				   "%s is a BPF program, in section %s", name, section->name);
	if (strcmp(section->name, ".maps") == 0 || strcmp(section->name, "maps") == 0)
		return source_fail(&place,
				   "A function has no maps; use state (SPIN_ATTACHMENT_STATE) or a "
				   "region.",
				   "%s is a BPF map", name);
	if (text_starts_with(section->name, ".data") || text_starts_with(section->name, ".bss"))
		return source_fail(&place,
				   "Make it const, or use state: SPIN_MESSAGE_STATE, "
				   "SPIN_CONNECTION_STATE or SPIN_ATTACHMENT_STATE.",
				   "%s is a writable global variable", name);
	return source_fail(&place, "A function has only code and constants; remove the section.",
			   "%s is in section %s", name, section->name);
}

static int check_constants(const struct object *object, const struct object_section *section)
{
	size_t count;
	const Elf64_Rel *relocations = object_relocations(object, section, &count);
	struct source_place place;
	const char *name;

	if (count == 0)
		return 0;
	name = name_in(object, section, relocations[0].r_offset);
	place = source_of_symbol(object, name);
	return source_fail(&place, "BPF cannot keep one in a constant; keep an index or an array.",
			   "%s holds an address", name);
}

static int check_sections(const struct object *object)
{
	int error = 0;

	for (size_t i = 1; !error && i < object->section_count; i++) {
		const struct object_section *section = &object->sections[i];

		if (is_constants(section))
			error = check_constants(object, section);
		else if (section != object->text && !object_is_description(section))
			error = refuse_section(object, section);
	}
	return error;
}

static bool is_handler(const struct object_symbol *symbol)
{
	for (size_t kind = 0; kind < HANDLER_KINDS; kind++)
		if (strcmp(symbol->name, handler_symbols[kind]) == 0)
			return symbol->type == STT_FUNC;
	return false;
}

static int check_global(const struct object *object, const struct object *runtime,
			const struct object_symbol *symbol)
{
	const struct object_symbol *twin = object_symbol(runtime, symbol->name);
	const bool is_call = code_is_api_call(symbol->name);
	const bool is_taken = is_call || (twin && twin->global);
	struct source_place place;

	if (symbol->undefined ? is_call : !is_taken || is_handler(symbol))
		return 0;
	place = source_of_symbol(object, symbol->name);
	if (symbol->undefined)
		return source_fail(&place, "Define it in this file: a function is one C file.",
				   "%s is not defined", symbol->name);
	return source_fail(&place, "Make it static, or rename it.",
			   "%s is also a name in spinet's runtime", symbol->name);
}

static int check_globals(const struct object *object)
{
	const struct spinet_blob *blob = spinet_embedded_function_runtime();
	__attribute__((cleanup(object_close))) struct object runtime = {};
	int error = object_open(&runtime, "the runtime", blob->data, blob->size);

	for (size_t i = 1; !error && i < object->symbol_count; i++)
		if (object->symbols[i].global)
			error = check_global(object, &runtime, &object->symbols[i]);
	return error;
}

static int find_handlers(struct spinet_function *function)
{
	const struct object *object = &function->object;

	for (size_t kind = 0; kind < HANDLER_KINDS; kind++) {
		const struct object_symbol *symbol = object_symbol(object, handler_symbols[kind]);

		if (symbol && symbol->global && symbol->type == STT_FUNC)
			function->traits.handlers |= (uint8_t)(1U << kind);
	}
	if (function->traits.handlers == 0 || !object->text)
		return spinet_fail(EINVAL,
				   "%s: has no handler; define SPIN_HEADER_HANDLER, "
				   "SPIN_PAYLOAD_HANDLER or SPIN_COMPLETION_HANDLER",
				   object->name);
	return 0;
}

static int refuse_undeclared(const struct object *object, size_t kind, size_t instruction,
			     const char *deed, const char *macro)
{
	const struct source_place place = source_of_instruction(object, instruction);
	struct text advice = {};

	text_append(&advice, "The runtime reserves room beforehand; declare %s(.%s = N).", macro,
		    handler_names[kind]);
	return source_fail(&place, advice.bytes, "the %s handler %s, but does not declare it",
			   handler_names[kind], deed);
}

static int check_needs(const struct spinet_function *function, size_t kind,
		       const struct code_needs *needs)
{
	const struct object *object = &function->object;
	struct source_place place;

	if (needs->send != NO_INSTRUCTION && function->traits.sends[kind] == 0)
		return refuse_undeclared(object, kind, needs->send, "sends", "SPIN_MOST_SENDS");
	if (needs->event != NO_INSTRUCTION && function->traits.events[kind] == 0)
		return refuse_undeclared(object, kind, needs->event, "posts events",
					 "SPIN_MOST_EVENTS");
	if (needs->stack <= HANDLER_STACK_LIMIT)
		return 0;
	place = source_of_symbol(object, handler_symbols[kind]);
	return source_fail(&place,
			   "Keep large variables in state or in a region. Functions that it calls "
			   "and loop bodies count too.",
			   "the %s handler needs %u bytes of stack, and the limit is %u",
			   handler_names[kind], needs->stack, HANDLER_STACK_LIMIT);
}

static int check_code(struct spinet_function *function)
{
	struct code_needs needs[HANDLER_KINDS] = {};
	int error = code_check(&function->object, needs);

	for (size_t kind = 0; !error && kind < HANDLER_KINDS; kind++) {
		function->stack[kind] = needs[kind].stack;
		error = check_needs(function, kind, &needs[kind]);
	}
	return error;
}

int function_check(struct spinet_function *function)
{
	int error = function_read_api(function);

	if (!error)
		error = check_sections(&function->object);
	if (!error)
		error = find_handlers(function);
	if (!error)
		error = function_read_declarations(function);
	if (!error)
		error = function_read_parameters(function);
	if (!error)
		error = check_code(function);
	return error ? error : check_globals(&function->object);
}
