/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Joins a function and the runtime. libbpf's linker wants paths, so it gets files in memory. */

#include "base/bytes.h"
#include "embed/embed.h"
#include "function/file.h"
#include "function/libbpf_log.h"
#include "function/private.h"

DEFINE_CLEANUP(struct bpf_linker *, bpf_linker__free)

struct file_path {
	char text[32];
};

static struct file_path path_of(int file)
{
	struct file_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", file);
	return path;
}

static int add_object(struct bpf_linker *linker, const void *bytes, size_t size)
{
	AUTO_CLOSE int file = file_of_bytes(bytes, size);

	return file < 0 ? file : bpf_linker__add_file(linker, path_of(file).text, NULL);
}

static int link_into(const char *path, const struct object *object,
		     const struct spinet_blob *runtime)
{
	AUTO(bpf_linker__free) struct bpf_linker *linker = bpf_linker__new(path, NULL);
	int error = linker ? add_object(linker, object->bytes, object->size) : -errno;

	if (!error)
		error = add_object(linker, runtime->data, runtime->size);
	return error ? error : bpf_linker__finalize(linker);
}

int function_link(const struct spinet_function *function, char **bytes, size_t *size)
{
	const struct spinet_blob *runtime = spinet_embedded_function_runtime();
	AUTO_CLOSE int output = file_of_bytes(NULL, 0);
	AUTO_LIBBPF_LOG struct libbpf_log log = {};

	libbpf_log_begin(&log);

	const int error =
		output < 0 ? output : link_into(path_of(output).text, &function->object, runtime);

	if (error)
		return libbpf_log_fail(&log, error, function->object.name,
				       "cannot link it with the runtime");
	return file_read_whole(path_of(output).text, bytes, size);
}
