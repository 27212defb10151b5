/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening, saving and closing functions. */
#include "base/error.h"
#include "base/options.h"
#include "embed/embed.h"
#include "function/compile.h"
#include "function/file.h"
#include "function/private.h"
#include "function/text.h"
#include "internal/function_cleanup.h"

int function_from_object(const char *name, const void *object, size_t size,
			 struct spinet_function **function)
{
	AUTO(spinet_function_close) struct spinet_function *opened = calloc(1, sizeof(*opened));
	int error;

	if (opened)
		opened->assignments = json_array();
	if (!opened || !opened->assignments)
		return spinet_fail(ENOMEM, "cannot open %s: out of memory", name);
	error = object_open(&opened->object, name, object, size);
	if (!error)
		error = function_check(opened);
	if (!error)
		*function = take_pointer(&opened);
	return error;
}

static int open_source(const char *path, const char *compiler, struct spinet_function **function)
{
	struct compilation result = {};
	int error = compile_function(path, compiler, &result);
	AUTO_FREE char *object = result.object;
	AUTO_FREE char *warnings = result.warnings;

	if (!error)
		error = function_from_object(path, object, result.size, function);
	if (!error && *function)
		(*function)->warnings = take_pointer(&warnings);
	return error;
}

static int open_file(const char *path, const char *compiler, struct spinet_function **function)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	const int error = file_read_whole(path, &bytes, &size);

	if (error)
		return error;
	if (text_starts_with(bytes, ELFMAG) || text_ends_with(path, ".o"))
		return function_from_object(path, bytes, size, function);
	if (strlen(bytes) != size)
		return spinet_fail(ENOEXEC, "%s: neither an object nor C source in UTF-8", path);
	return open_source(path, compiler, function);
}

static int refuse_name(const char *name)
{
	struct text names = {};

	for (size_t i = 0; spinet_shipped_function(i); i++)
		text_append(&names, "%s%s", i > 0 ? ", " : "", spinet_shipped_function(i));
	return spinet_fail(ENOENT, "'%s' is neither a file nor a shipped function (%s)", name,
			   names.bytes);
}

static int open_any(const char *name_or_path, const char *compiler,
		    struct spinet_function **function)
{
	size_t count;
	const struct spinet_blob *shipped = spinet_embedded_functions(&count);

	for (size_t i = 0; i < count; i++)
		if (strcmp(shipped[i].name, name_or_path) == 0)
			return function_from_object(name_or_path, shipped[i].data, shipped[i].size,
						    function);
	if (!strpbrk(name_or_path, "./") && access(name_or_path, F_OK) < 0)
		return refuse_name(name_or_path);
	return open_file(name_or_path, compiler, function);
}

int spinet_function_open(const char *name_or_path, const struct spinet_function_options *options,
			 struct spinet_function **function)
{
	AUTO(spinet_function_close) struct spinet_function *opened = NULL;
	struct spinet_function_options how;
	int error = options_copy(&how, options);

	if (!error)
		error = open_any(name_or_path, how.compiler, &opened);
	if (error || !opened)
		return error;
	if (how.compiler && !(opened->compiler = strdup(how.compiler)))
		return spinet_fail_errno("cannot open %s", name_or_path);
	*function = take_pointer(&opened);
	return 0;
}

void spinet_function_close(struct spinet_function *function)
{
	if (!function)
		return;
	for (size_t i = 0; i < function->parameter_count; i++)
		shape_free(function->parameters[i].shape);
	free(function->parameters);
	shape_free(function->call_shape);
	free(function->warnings);
	free(function->compiler);
	json_decref(function->assignments);
	object_close(&function->object);
	free(function);
}

int spinet_function_save(const struct spinet_function *function, const char *path)
{
	return file_replace(path, function->object.bytes, function->object.size);
}

const char *spinet_function_warnings(const struct spinet_function *function)
{
	return function->warnings;
}

const char *spinet_shipped_function(size_t index)
{
	size_t count;
	const struct spinet_blob *shipped = spinet_embedded_functions(&count);

	return index < count ? shipped[index].name : NULL;
}

const void *function_object(const struct spinet_function *function, size_t *size)
{
	*size = function->object.size;
	return function->object.bytes;
}

const char *function_name(const struct spinet_function *function)
{
	return function->object.name;
}

const json_t *function_assignments(const struct spinet_function *function)
{
	return function->assignments;
}
