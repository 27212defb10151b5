/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A compiled function, taken apart. Objects come from users, so object_open() checks every offset
 * and index in what it exposes, and the rest of this folder relies on that.
 */
#ifndef SPINET_FUNCTION_OBJECT_H
#define SPINET_FUNCTION_OBJECT_H

#include <bpf/btf.h>
#include <libelf.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

struct object_section {
	const char *name;
	const Elf64_Shdr *header;
	uint8_t *data; /* within the object's bytes; NULL if it has none in the file */
};

struct object_symbol {
	const char *name;
	const struct object_section *section; /* NULL if it is undefined or absolute */
	uint64_t offset;
	uint64_t size;
	uint8_t type; /* STT_... */
	bool global;
	bool undefined;
};

struct object {
	char *name; /* for messages */
	uint8_t *bytes;
	size_t size;
	Elf *elf;
	struct object_section *sections;
	size_t section_count;
	struct object_symbol *symbols;
	size_t symbol_count;
	const struct object_section *text; /* NULL if it has no code */
	struct btf *btf;		   /* NULL if it has no types */
	struct bpf_line_info *lines;	   /* of .text; insn_off is in bytes */
	size_t line_count;
};

/* Copies `bytes`. Call object_close() after a failure too. */
int object_open(struct object *object, const char *name, const void *bytes, size_t size);
void object_close(struct object *object);

const struct object_section *object_section(const struct object *object, const char *name);
const struct object_symbol *object_symbol(const struct object *object, const char *name);

/* Whether a section is of the kinds that libbpf reads or skips without loading them. */
bool object_is_description(const struct object_section *section);

/* The relocations that apply to a section. */
const Elf64_Rel *object_relocations(const struct object *object,
				    const struct object_section *section, size_t *count);

/* Fails with a message that says how the object is broken. */
int object_damaged(const struct object *object, const char *how);

/* Part of object_open(): fills in `btf` and `lines`. */
int object_read_btf(struct object *object);

/* The type of a variable, or 0 if the BTF does not have it. */
uint32_t object_variable_type(const struct object *object, const char *name);

#endif
