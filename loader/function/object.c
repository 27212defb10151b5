/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/file.h"
#include "function/text.h"

#define HOST_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

/* They bound the time of the searches below; a large function has a few hundred symbols. */
#define MOST_SECTIONS 256
#define MOST_SYMBOLS  8192

#define LARGEST_ALIGNMENT 4096

#define SHT_LLVM_ADDRSIG  0x6fff4c03
#define RELOCATION_PREFIX ".rel"

int object_damaged(const struct object *object, const char *how)
{
	return spinet_fail(ENOEXEC, "%s: the object is damaged (%s); build it again", object->name,
			   how);
}

static bool fits(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

static int check_header(const struct object *object)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->bytes;

	if (object->size < SELFMAG || memcmp(object->bytes, ELFMAG, SELFMAG) != 0)
		return spinet_fail(ENOEXEC, "%s: not an object; make one with 'spinet build'",
				   object->name);
	if (object->size < sizeof(*header))
		return object_damaged(object, "it is cut short");
	if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    header->e_ident[EI_DATA] != HOST_BYTE_ORDER || header->e_machine != EM_BPF ||
	    header->e_type != ET_REL)
		return spinet_fail(
			ENOEXEC,
			"%s: not a BPF object for this machine; make one with 'spinet build'",
			object->name);
	if (header->e_shnum == 0 || header->e_shnum > MOST_SECTIONS || header->e_shoff % 8 != 0 ||
	    header->e_shoff < sizeof(*header))
		return object_damaged(object, "bad table of sections");
	if (!fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), object->size))
		return object_damaged(object, "it is cut short");
	return 0;
}

static bool is_table(const Elf64_Shdr *header, size_t entry)
{
	return header->sh_offset % 8 == 0 && header->sh_size % entry == 0;
}

static bool is_sound(const struct object *object, const Elf64_Shdr *header)
{
	if (header->sh_type != SHT_NOBITS &&
	    !fits(header->sh_offset, header->sh_size, object->size))
		return false;
	if (header->sh_addralign > LARGEST_ALIGNMENT || (header->sh_flags & SHF_COMPRESSED))
		return false;
	if (header->sh_flags & SHF_EXECINSTR)
		return header->sh_type == SHT_PROGBITS &&
		       header->sh_size % sizeof(struct bpf_insn) == 0 &&
		       (header->sh_size == 0 || header->sh_offset % 8 == 0);
	if (header->sh_type == SHT_SYMTAB)
		return is_table(header, sizeof(Elf64_Sym));
	if (header->sh_type == SHT_REL)
		return is_table(header, sizeof(Elf64_Rel)) &&
		       header->sh_info < object->section_count;
	return true;
}

/* Sections that describe the others, and are not loaded. A name that ends in _ is a prefix. */
static const struct description {
	const char *name;
	uint32_t type;
} descriptions[] = {
	{ "", SHT_NULL },
	{ ".symtab", SHT_SYMTAB },
	{ ".strtab", SHT_STRTAB },
	{ ".shstrtab", SHT_STRTAB },
	{ ".llvm_addrsig", SHT_LLVM_ADDRSIG },
	{ ".debug_", SHT_PROGBITS },
	{ ".BTF", SHT_PROGBITS },
	{ ".BTF.ext", SHT_PROGBITS },
};

static const struct description *find_description(const char *name)
{
	for (const struct description *it = descriptions;
	     it < descriptions + ARRAY_SIZE(descriptions); it++)
		if (text_ends_with(it->name, "_") ? text_starts_with(name, it->name) :
						    strcmp(name, it->name) == 0)
			return it;
	return NULL;
}

bool object_is_description(const struct object_section *section)
{
	return section->header->sh_type == SHT_REL || find_description(section->name);
}

/* libbpf goes by a section's name in some places and by its type in others, so they must agree. */
static bool is_well_named(const struct object *object, const struct object_section *section)
{
	const struct description *description = find_description(section->name);
	const Elf64_Shdr *header = section->header;

	if (header->sh_type == SHT_REL)
		return text_starts_with(section->name, RELOCATION_PREFIX) &&
		       strcmp(section->name + strlen(RELOCATION_PREFIX),
			      object->sections[header->sh_info].name) == 0;
	return (section == object->sections) == (section->name[0] == '\0') &&
	       (!description || description->type == header->sh_type);
}

static bool meets(const struct object_section *section, uint64_t offset, uint64_t size)
{
	const Elf64_Shdr *header = section->header;

	return section->data && size > 0 && header->sh_size > 0 &&
	       header->sh_offset < offset + size && offset < header->sh_offset + header->sh_size;
}

/* Parameters are set in place, and that must change nothing else that has been checked. */
static bool has_own_bytes(const struct object *object, const struct object_section *section)
{
	const Elf64_Ehdr *file = (const Elf64_Ehdr *)object->bytes;

	for (const struct object_section *other = object->sections; other < section; other++)
		if (other->data && meets(section, other->header->sh_offset, other->header->sh_size))
			return false;
	return !meets(section, 0, sizeof(*file)) &&
	       !meets(section, file->e_shoff, file->e_shnum * sizeof(Elf64_Shdr));
}

static int read_sections(struct object *object)
{
	const Elf64_Ehdr *file = (const Elf64_Ehdr *)object->bytes;

	object->section_count = file->e_shnum;
	object->sections = calloc(object->section_count, sizeof(*object->sections));
	if (!object->sections)
		return spinet_fail_errno("cannot read %s", object->name);
	for (size_t i = 0; i < object->section_count; i++) {
		const Elf64_Shdr *header = elf64_getshdr(elf_getscn(object->elf, i));
		const char *name =
			header ? elf_strptr(object->elf, file->e_shstrndx, header->sh_name) : NULL;

		if (!name || !is_sound(object, header) || object_section(object, name))
			return object_damaged(object, "bad section");
		object->sections[i] = (struct object_section){ .name = name, .header = header };
		if (header->sh_type != SHT_NOBITS)
			object->sections[i].data = object->bytes + header->sh_offset;
	}
	for (size_t i = 0; i < object->section_count; i++)
		if (!is_well_named(object, &object->sections[i]) ||
		    !has_own_bytes(object, &object->sections[i]))
			return object_damaged(object, "bad section");
	return 0;
}

static bool read_symbol(const struct object *object, size_t strings, const Elf64_Sym *entry,
			struct object_symbol *symbol)
{
	*symbol = (struct object_symbol){
		.name = elf_strptr(object->elf, strings, entry->st_name),
		.offset = entry->st_value,
		.size = entry->st_size,
		.type = ELF64_ST_TYPE(entry->st_info),
		.global = ELF64_ST_BIND(entry->st_info) != STB_LOCAL,
		.undefined = entry->st_shndx == SHN_UNDEF,
	};
	if (!symbol->name)
		return false;
	if (symbol->undefined)
		return true;
	if (entry->st_shndx >= object->section_count)
		return entry->st_shndx == SHN_ABS && symbol->type == STT_FILE && !symbol->global;
	symbol->section = &object->sections[entry->st_shndx];
	if (symbol->global && object_is_description(symbol->section))
		return false;
	return fits(symbol->offset, symbol->size, symbol->section->header->sh_size);
}

static int read_symbols(struct object *object)
{
	const struct object_section *table = object_section(object, ".symtab");
	size_t count;

	if (!table || table->header->sh_type != SHT_SYMTAB)
		return object_damaged(object, "it has no symbols");
	count = table->header->sh_size / sizeof(Elf64_Sym);
	if (count == 0 || count > MOST_SYMBOLS)
		return object_damaged(object, "bad table of symbols");
	object->symbols = calloc(count, sizeof(*object->symbols));
	if (!object->symbols)
		return spinet_fail_errno("cannot read %s", object->name);
	for (size_t i = 0; i < count; i++)
		if (!read_symbol(object, table->header->sh_link, (const Elf64_Sym *)table->data + i,
				 &object->symbols[i]))
			return object_damaged(object, "bad symbol");
	object->symbol_count = count;
	return 0;
}

static int check_relocations(const struct object *object, const struct object_section *table)
{
	const struct object_section *target = &object->sections[table->header->sh_info];
	const Elf64_Rel *entries = (const Elf64_Rel *)table->data;

	for (size_t i = 0; i < table->header->sh_size / sizeof(*entries); i++)
		if (ELF64_R_SYM(entries[i].r_info) >= object->symbol_count ||
		    entries[i].r_offset >= target->header->sh_size)
			return object_damaged(object, "bad relocation");
	return 0;
}

static int take_apart(struct object *object)
{
	int error = check_header(object);

	if (error)
		return error;
	elf_version(EV_CURRENT);
	object->elf = elf_memory((char *)object->bytes, object->size);
	if (!object->elf)
		return object_damaged(object, elf_errmsg(-1));
	error = read_sections(object);
	if (!error)
		error = read_symbols(object);
	for (size_t i = 0; !error && i < object->section_count; i++)
		if (object->sections[i].header->sh_type == SHT_REL)
			error = check_relocations(object, &object->sections[i]);
	if (error)
		return error;
	object->text = object_section(object, ".text");
	if (object->text && !(object->text->header->sh_flags & SHF_EXECINSTR))
		return object_damaged(object, "bad section");
	return object_read_btf(object);
}

int object_open(struct object *object, const char *name, const void *bytes, size_t size)
{
	*object = (struct object){ .size = size };
	if (size > FUNCTION_FILE_LIMIT)
		return spinet_fail(EFBIG, "%s: over %u MiB, which is too large for a function",
				   name, FUNCTION_FILE_LIMIT >> 20);
	object->name = strdup(name);
	object->bytes = calloc(1, size + 1);
	if (!object->name || !object->bytes)
		return spinet_fail_errno("cannot read %s", name);
	if (size > 0)
		memcpy(object->bytes, bytes, size);
	return take_apart(object);
}

void object_close(struct object *object)
{
	free(object->lines);
	btf__free(object->btf);
	free(object->symbols);
	free(object->sections);
	elf_end(object->elf);
	free(object->bytes);
	free(object->name);
}

const struct object_section *object_section(const struct object *object, const char *name)
{
	for (size_t i = 0; i < object->section_count; i++)
		if (object->sections[i].name && strcmp(object->sections[i].name, name) == 0)
			return &object->sections[i];
	return NULL;
}

const struct object_symbol *object_symbol(const struct object *object, const char *name)
{
	for (size_t i = 0; i < object->symbol_count; i++)
		if (object->symbols[i].type != STT_FILE &&
		    strcmp(object->symbols[i].name, name) == 0)
			return &object->symbols[i];
	return NULL;
}

const Elf64_Rel *object_relocations(const struct object *object,
				    const struct object_section *section, size_t *count)
{
	for (size_t i = 0; i < object->section_count; i++) {
		const Elf64_Shdr *header = object->sections[i].header;

		if (header->sh_type == SHT_REL && &object->sections[header->sh_info] == section) {
			*count = header->sh_size / sizeof(Elf64_Rel);
			return (const Elf64_Rel *)object->sections[i].data;
		}
	}
	*count = 0;
	return NULL;
}
