/* Joins a function and the runtime. libbpf's linker wants paths, so it gets files in memory. */
#include <sys/mman.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/file.h"
#include "function/libbpf_log.h"
#include "function/private.h"

DEFINE_CLEANUP(struct bpf_linker *, bpf_linker__free)

struct memory_file {
	int fd;
	char path[32];
};

static void close_memory_file(const struct memory_file *file)
{
	cleanup_close(&file->fd);
}

#define AUTO_MEMORY_FILE __attribute__((cleanup(close_memory_file)))

/* Returns 0, or a negative errno value. */
static int create_memory_file(struct memory_file *file, const void *bytes, size_t size)
{
	file->fd = memfd_create("spinet-function", MFD_CLOEXEC);
	if (file->fd < 0 || file_write_all(file->fd, bytes, size) < 0)
		return -errno;
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	return 0;
}

static int add_object(struct bpf_linker *linker, const void *bytes, size_t size)
{
	AUTO_MEMORY_FILE struct memory_file file = { .fd = -1 };
	const int error = create_memory_file(&file, bytes, size);

	return error ? error : bpf_linker__add_file(linker, file.path, NULL);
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
	AUTO_MEMORY_FILE struct memory_file output = { .fd = -1 };
	AUTO_LIBBPF_LOG struct libbpf_log log = {};
	int error;

	if (!runtime)
		return spinet_fail(ENOENT, "this spinet was built without its runtime");
	libbpf_log_begin(&log);
	error = create_memory_file(&output, NULL, 0);
	if (!error)
		error = link_into(output.path, &function->object, runtime);
	if (error)
		return libbpf_log_fail(&log, error, function->object.name,
				       "cannot link it with the runtime");
	return file_read_whole(output.path, bytes, size);
}
