/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/shared_object.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>

#include <spinet/handler/abi.h>

#include "base/bytes.h"
#include "base/error.h"
#include "embed/embed.h"
#include "function/compiler.h"
#include "function/file.h"
#include "function/private.h"

DEFINE_CLEANUP(Elf *, elf_end)

/*
 * As in BPF, char is signed and a shift takes its count modulo the width, which a vector's would
 * not. mk/sources.mk has the same flags for the shipped functions.
 */
/* clang-format off */
static const char *const shared_object_flags[] = {
	"-g", "-std=gnu11", "-ffreestanding", "-fPIC", "-fvisibility=hidden", "-fsigned-char",
	"-fno-strict-aliasing", "-fno-vectorize", "-fno-slp-vectorize", "-w", "-shared", "-nostdlib",
	"-fno-color-diagnostics", "-fno-crash-diagnostics", NULL,
};

static const char *const sanitize_flags[] = {
	"-fsanitize=address,undefined", "-fno-sanitize-recover=all",
	"-fno-sanitize-link-runtime", "-fno-omit-frame-pointer", NULL,
};
/* clang-format on */

struct image {
	char *bytes;
	size_t size;
};

static const struct object_section *source_of(const struct object *object)
{
	const struct object_section *section = object_section(object, SPIN_SOURCE_SECTION);

	return section && section->data ? section : NULL;
}

static bool has_source(const struct spinet_blob *blob, const struct object_section *source)
{
	__attribute__((cleanup(object_close))) struct object object = {};
	const struct object_section *own =
		object_open(&object, blob->name, blob->data, blob->size) ? NULL :
									   source_of(&object);

	return own && own->header->sh_size == source->header->sh_size &&
	       memcmp(own->data, source->data, own->header->sh_size) == 0;
}

/* A shipped function is known by its source, for it may have been saved under any name. */
static const struct spinet_blob *find_shipped(const struct object_section *source)
{
	size_t count;
	const struct spinet_blob *shipped = spinet_embedded_functions(&count);

	for (size_t i = 0; i < count; i++)
		if (has_source(&shipped[i], source))
			return spinet_embedded_shared_object(i);
	return NULL;
}

static int copy_image(const struct spinet_blob *blob, struct image *image)
{
	image->bytes = malloc(blob->size);
	if (!image->bytes)
		return spinet_fail(ENOMEM, "out of memory");
	memcpy(image->bytes, blob->data, blob->size);
	image->size = blob->size;
	return 0;
}

static int run_compiler(const struct compiler *compiler, uint32_t flavours, struct image *image)
{
	AUTO_FREE char *input = compiler_path(compiler, "function.i");
	AUTO_FREE char *output = compiler_path(compiler, "function.so");
	struct process_result run = {};

	if (!input || !output)
		return spinet_fail(ENOMEM, "out of memory");

	int error = compiler_run(
		compiler,
		ARGUMENT_LISTS(ARGUMENTS(flavours ? "-O0" : "-O2"), shared_object_flags,
			       flavours & FLAVOUR_SANITIZE ? sanitize_flags : ARGUMENTS("-fwrapv"),
			       ARGUMENTS("-o", output, input)),
		&run);
	AUTO_FREE char *log = run.output;

	if (error)
		return error;
	if (run.succeeded)
		return file_read_whole(output, &image->bytes, &image->size);
	error = spinet_fail(EINVAL, "%.*s", (int)strcspn(log, "\n"), log);
	spinet_keep_log(log);
	return error;
}

static int compile_image(const char *program, const struct object_section *source,
			 uint32_t flavours, struct image *image)
{
	AUTO_COMPILER struct compiler compiler = {};
	int error = compiler_open(&compiler, program);

	if (error == -ENOENT && !program)
		return spinet_fail(error,
				   "no clang is on the PATH; install one (apt install clang)");
	if (!error)
		error = compiler_write(&compiler, "function.i", source->data,
				       source->header->sh_size);
	return error ? error : run_compiler(&compiler, flavours, image);
}

/* Parameters are static, so only the full table of symbols has them. */
static bool find_variable(Elf *elf, const char *name, GElf_Sym *symbol)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, symbol); i++) {
			const char *own = elf_strptr(elf, header.sh_link, symbol->st_name);

			if (GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && own &&
			    strcmp(own, name) == 0)
				return true;
		}
	}
	return false;
}

static bool patch_parameter(Elf *elf, const struct image *image, const struct parameter *parameter)
{
	const char *variable = parameter->is_per_call ? CALL_PARAMETERS : parameter->name;
	const size_t size = parameter->shape->size;
	GElf_Shdr header;
	GElf_Sym symbol;

	/* ASan pads a variable. */
	if (!find_variable(elf, variable, &symbol) || symbol.st_size < parameter->offset + size ||
	    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header) ||
	    header.sh_type != SHT_PROGBITS)
		return false;

	const uint64_t offset =
		header.sh_offset + symbol.st_value - header.sh_addr + parameter->offset;

	if (offset > image->size || size > image->size - offset)
		return false;
	memcpy(image->bytes + offset, parameter->value, size);
	return true;
}

static int patch_parameters(const struct spinet_function *function, const struct image *image)
{
	AUTO(elf_end) Elf *elf = elf_memory(image->bytes, image->size);

	for (size_t i = 0; i < function->parameter_count; i++)
		if (!patch_parameter(elf, image, &function->parameters[i]))
			return spinet_fail(ENOEXEC, "its source lacks the parameter %s",
					   function->parameters[i].name);
	return 0;
}

static int seal(const struct image *image)
{
	AUTO_CLOSE int fd = memfd_create("spinet-function", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || file_write_all(fd, image->bytes, image->size) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return spinet_fail_errno("cannot make a file in memory");
	return take_fd(&fd);
}

static int build(const struct spinet_function *function, uint32_t flavours)
{
	const struct object_section *source = source_of(&function->object);
	struct image image = {};

	if (!source)
		return spinet_fail(ENOEXEC, "the object does not carry its source; build it again "
					    "with 'spinet build', and do not strip it");

	const struct spinet_blob *shipped = flavours ? NULL : find_shipped(source);
	int error = shipped ? copy_image(shipped, &image) :
			      compile_image(function->compiler, source, flavours, &image);
	AUTO_FREE char *bytes = image.bytes;

	if (!error)
		error = patch_parameters(function, &image);
	return error ? error : seal(&image);
}

int function_build_flavour(const struct spinet_function *function, uint32_t flavours)
{
	const int file = build(function, flavours);

	return file < 0 ? spinet_fail(file, "%s: cannot build it for user space: %s",
				      function->object.name, spinet_error()) :
			  file;
}

int function_adapt_shared_object(const struct spinet_function *function, int file)
{
	struct image image = {};
	AUTO_FREE char *bytes = image.bytes = bytes_of_file(file, &image.size);
	const int error = bytes ? patch_parameters(function, &image) :
				  spinet_fail(EIO, "cannot read the function");

	return error ? error : seal(&image);
}

int function_build_shared_object(const struct spinet_function *function)
{
	return function_build_flavour(function, 0);
}
