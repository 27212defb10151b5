/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include <internal/cleanup.h>

#include "base/bytes.h"
#include "base/error.h"

static ssize_t read_up_to(int fd, char *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t count = TEMP_FAILURE_RETRY(read(fd, bytes + done, size - done));

		if (count < 0)
			return -1;
		if (count == 0)
			break;
		done += (size_t)count;
	}
	return (ssize_t)done;
}

int file_read_whole(const char *path, char **bytes, size_t *size)
{
	/* Without O_NONBLOCK, a pipe that nobody writes to would hold us for ever. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	AUTO_FREE char *buffer = NULL;
	struct stat status;
	ssize_t length;

	if (fd < 0 || fstat(fd, &status) < 0)
		return spinet_fail_errno("cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return spinet_fail(EINVAL, "%s: not a regular file; name a C file or an object",
				   path);
	if (status.st_size > FUNCTION_FILE_LIMIT)
		return spinet_fail(EFBIG, "%s: over %u MiB, which is too large for a function",
				   path, FUNCTION_FILE_LIMIT >> 20);
	buffer = malloc((size_t)status.st_size + 1);
	length = buffer ? read_up_to(fd, buffer, (size_t)status.st_size) : -1;
	if (length < 0)
		return spinet_fail_errno("cannot read %s", path);
	buffer[length] = '\0';
	*size = (size_t)length;
	*bytes = take_pointer(&buffer);
	return 0;
}

static int write_in_place(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || file_write_all(fd, bytes, size) < 0)
		return spinet_fail_errno("cannot write %s", path);
	return 0;
}

/* mkstemp() would ignore the umask, which a library cannot read without changing it. */
static int create_beside(const char *path, char name[PATH_MAX])
{
	for (unsigned int attempt = 0;; attempt++) {
		int fd;

		if (snprintf(name, PATH_MAX, "%s.%d-%u", path, gettid(), attempt) >= PATH_MAX) {
			errno = ENAMETOOLONG;
			return -1;
		}
		fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (fd >= 0 || errno != EEXIST)
			return fd;
	}
}

int file_replace(const char *path, const void *bytes, size_t size)
{
	AUTO_FREE char *resolved = realpath(path, NULL);
	const char *target = resolved ? resolved : path;
	AUTO_CLOSE int fd = -1;
	char partial[PATH_MAX];
	struct stat status;
	int error;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return write_in_place(path, bytes, size);
	fd = create_beside(target, partial);
	if (fd < 0)
		return spinet_fail_errno("cannot write %s", path);
	if (file_write_all(fd, bytes, size) == 0 && close(take_fd(&fd)) == 0 &&
	    rename(partial, target) == 0)
		return 0;
	error = spinet_fail_errno("cannot write %s", path);
	unlink(partial);
	return error;
}
