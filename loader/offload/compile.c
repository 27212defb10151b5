/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Compiles a function again, with bpf/offload/ before it and its parameters as constants. */
#include <inttypes.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/compile.h"
#include "function/compiler.h"
#include "function/file.h"
#include "function/private.h"
#include "function/text.h"
#include "offload/build.h"

#define SETTINGS_NAME "bpf/offload/settings.h"

/* Warnings were shown when the function was opened. A switch must not become a table. */
/* clang-format off */
static const char *const offload_flags[] = {
	"-g", "-w", "-fno-stack-protector", "-fno-jump-tables", "-fno-strict-aliasing",
	"-mllvm", "-inline-threshold=1000000", "-c", NULL,
};
/* clang-format on */

static void print_parameter(FILE *stream, const struct parameter *parameter)
{
	const struct shape *shape = parameter->shape;
	const uint32_t size = shape->kind == SHAPE_ARRAY ? shape->element->size : shape->size;

	fprintf(stream, "#define SPIN_NIC_VALUE_%s", parameter->name);
	for (uint32_t at = 0; at < shape->size; at += size) {
		uint64_t bits = 0;

		memcpy(&bits, parameter->value + at, size < sizeof(bits) ? size : sizeof(bits));
		fprintf(stream, "%s %#" PRIx64 "ULL", at ? "," : "", bits);
	}
	fputc('\n', stream);
}

static int write_settings(const struct compiler *compiler, const struct spinet_function *function)
{
	const struct function_traits *traits = &function->traits;
	AUTO_FREE char *text = NULL;
	uint32_t senders = 0;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return spinet_fail(ENOMEM, "out of memory");
	for (uint32_t kind = 0; kind < HANDLER_KINDS; kind++)
		senders |= (traits->sends[kind] ? 1U : 0U) << kind;
	fprintf(stream,
		"#define SPIN_NIC_HANDLERS %u\n#define SPIN_NIC_SENDERS %u\n"
		"#define SPIN_NIC_MESSAGE_STATE %u\n#define SPIN_NIC_ATTACHMENT_STATE %u\n",
		traits->handlers, senders, traits->state_size[STATE_MESSAGE],
		traits->state_size[STATE_ATTACHMENT]);
	for (size_t i = 0; i < function->parameter_count; i++)
		if (!function->parameters[i].is_per_call)
			print_parameter(stream, &function->parameters[i]);
	fputs("#include \"function.h\"\n", stream);
	return fclose(stream) ? spinet_fail(ENOMEM, "out of memory") :
				compiler_write(compiler, SETTINGS_NAME, text, size);
}

static int write_runtime(const struct compiler *compiler)
{
	size_t count;
	const struct spinet_blob *headers = spinet_embedded_offload_headers(&count);
	int error = compile_write_headers(compiler);

	for (size_t i = 0; !error && i < count; i++)
		error = compiler_write(compiler, headers[i].name, headers[i].data, headers[i].size);
	return error;
}

static const struct spinet_blob *shipped_source(const char *name)
{
	for (size_t i = 0; spinet_shipped_function(i); i++) {
		if (strcmp(spinet_shipped_function(i), name) == 0)
			return spinet_embedded_function_source(i);
	}
	return NULL;
}

static int check_is_source(const char *path)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	const int error = file_read_whole(path, &bytes, &size);

	if (!error && text_starts_with(bytes, ELFMAG))
		return spinet_fail(ENOEXEC,
				   "%s: an object is compiled for the host; to offload a function, "
				   "give its C file",
				   path);
	return error;
}

/* `name` is what errors call the source at `path`. */
static int compile(const struct compiler *compiler, const char *name, const char *path,
		   struct object *object)
{
	AUTO_FREE char *settings = compiler_path(compiler, SETTINGS_NAME);
	AUTO_FREE char *output = compiler_path(compiler, "function.o");
	AUTO_FREE char *include = settings ? join_text("--include=", settings, "") : NULL;
	AUTO_FREE char *bytes = NULL;
	struct process_result run = {};
	size_t size = 0;
	int error =
		include ? compile_translate(compiler, path, offload_flags, include, output, &run) :
			  spinet_fail(ENOMEM, "out of memory");
	AUTO_FREE char *log = run.output;

	if (!error && !run.succeeded)
		error = diagnostics_fail(path, log);
	if (!error)
		error = file_read_whole(output, &bytes, &size);
	return error ? error : object_open(object, name, bytes, size);
}

int offload_compile(const struct spinet_function *function, struct object *object)
{
	const char *name = function->object.name;
	const struct spinet_blob *shipped = shipped_source(name);
	AUTO_COMPILER struct compiler compiler = {};
	int error = shipped ? 0 : check_is_source(name);

	if (error)
		return error;
	error = compiler_open(&compiler, function->compiler);
	/* The usual advice, to bring an object, would not help. */
	if (error && text_starts_with(spinet_error(), "no clang"))
		return spinet_fail(
			error, "%s: compiling it for a NIC needs clang (apt install clang)", name);
	if (!error)
		error = write_runtime(&compiler);
	if (!error)
		error = write_settings(&compiler, function);
	if (error || !shipped)
		return error ? error : compile(&compiler, name, name, object);

	AUTO_FREE char *file = join_text("handlers/", name, ".c");
	AUTO_FREE char *path = file ? compiler_path(&compiler, file) : NULL;

	error = path ? compiler_write(&compiler, file, shipped->data, shipped->size) :
		       spinet_fail(ENOMEM, "out of memory");
	return error ? error : compile(&compiler, file, path, object);
}
