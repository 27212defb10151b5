/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/compile.h"

#include <string.h>

#include <internal/cleanup.h>
#include <spinet/base.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/compiler.h"
#include "function/file.h"

/* The folder's random name stays out of the object, so that builds are reproducible. */
#define FOLDER_ALIAS "/include"

#define SOURCE_NAME "spinet/carried-source.i"

/* clang-format off */
static const char *const language_flags[] = {
	"-target", "bpf", "-mcpu=v3", "-O2", "-std=gnu11", "-ffreestanding", "-nostdlibinc",
	"-fno-color-diagnostics", "-fno-crash-diagnostics", "-fmessage-length=0", NULL,
};

/* BPF's types are those of any 64-bit host, so the text is the same wherever it is made. */
static const char *const source_flags[] = { "-U__bpf__", "-U__BPF__", "-DSPIN_SHARED_OBJECT", "-E", NULL };

static const char *const object_flags[] = {
	"-g", "-fno-stack-protector", "-fvisibility=hidden", "-Wall",
	"-Werror=implicit-function-declaration", "-Werror=implicit-int", "-Werror=return-type",
	"-Werror=int-conversion", "-Werror=vla", "-c", NULL,
};
/* clang-format on */

int compile_write_headers(const struct compiler *compiler)
{
	size_t count;
	const struct spinet_blob *headers = spinet_embedded_headers(&count);
	int error = 0;

	for (size_t i = 0; !error && i < count; i++)
		error = compiler_write(compiler, headers[i].name, headers[i].data, headers[i].size);
	return error;
}

int compile_translate(const struct compiler *compiler, const char *path, const char *const *flags,
		      const char *extra, const char *output, struct process_result *result)
{
	/* clang takes "-x" for an option and "@x" for a file of options, even after "--". */
	AUTO_FREE char *source = join_text(path[0] == '-' || path[0] == '@' ? "./" : "", path, "");
	AUTO_FREE char *prefix_map =
		join_text("-fdebug-prefix-map=", compiler->folder, "=" FOLDER_ALIAS);
	int error;

	if (!source || !prefix_map || !output)
		return spinet_fail_errno("cannot compile %s", path);
	error = compiler_run(compiler,
			     ARGUMENT_LISTS(language_flags, flags, ARGUMENTS(extra),
					    ARGUMENTS(prefix_map, "-I", compiler->folder, "-o",
						      output, "-x", "c", source)),
			     result);
	return error ? spinet_fail(error, "cannot compile %s: %s", path, spinet_error()) : 0;
}

/*
 * No option maps the names in line markers. The folder is known there by its last part, as clang
 * may have escaped the rest. The text only ever shrinks; gives its new length.
 */
static size_t hide_folder(char *text, const char *folder)
{
	const char *last_part = strrchr(folder, '/');
	char *to = text;

	for (char *line = text; *line;) {
		size_t length = strcspn(line, "\n");
		const char *quote = line[0] == '#' ? memchr(line, '"', length) : NULL;
		char *found = quote ? memmem(line, length, last_part, strlen(last_part)) : NULL;
		char *next = line + length + (line[length] == '\n');

		if (found && found > quote) {
			length = (size_t)(quote + 1 - line);
			to = (char *)memmove(to, line, length) + length;
			to = mempcpy(to, FOLDER_ALIAS, strlen(FOLDER_ALIAS));
			line = found + strlen(last_part);
		}
		length = (size_t)(next - line);
		to = (char *)memmove(to, line, length) + length;
		line = next;
	}
	return (size_t)(to - text);
}

/* Gives 1 if it left the source for the host in the folder. The next step reports what is wrong. */
static int preprocess(const struct compiler *compiler, const char *path)
{
	AUTO_FREE char *source = compiler_path(compiler, SOURCE_NAME);
	AUTO_FREE char *text = NULL;
	struct process_result run = {};
	size_t size;
	int error = compile_translate(compiler, path, source_flags, NULL, source, &run);

	free(run.output);
	if (error || !run.succeeded || access(source, F_OK) < 0)
		return error;
	error = file_read_whole(source, &text, &size);
	if (!error)
		error = compiler_write(compiler, SOURCE_NAME, text,
				       hide_folder(text, compiler->folder));
	return error ? error : 1;
}

static int make_object(const struct compiler *compiler, const char *path, bool has_source,
		       struct compilation *result)
{
	AUTO_FREE char *object = compiler_path(compiler, "function.o");
	struct process_result run = {};
	int error = compile_translate(compiler, path, object_flags,
				      has_source ? "-DSPIN_SOURCE=\"" SOURCE_NAME "\"" : NULL,
				      object, &run);
	AUTO_FREE char *output = run.output;

	if (error)
		return error;
	if (!run.succeeded || access(object, F_OK) < 0)
		return diagnostics_fail(path, output);
	error = file_read_whole(object, &result->object, &result->size);
	if (!error)
		result->warnings = diagnostics_warnings(path, output);
	return error;
}

int compile_function(const char *path, const char *program, struct compilation *result)
{
	AUTO_COMPILER struct compiler compiler = {};
	int error = compiler_open(&compiler, program);

	if (error)
		return spinet_fail(error, "cannot compile %s: %s", path, spinet_error());
	error = compile_write_headers(&compiler);

	const int has_source = error ? error : preprocess(&compiler, path);

	return has_source < 0 ? has_source : make_object(&compiler, path, has_source, result);
}
