#include "cli/transfer/io.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/transfer/deadline.h"

/* After a call that left work undone. An inherited descriptor may be non-blocking. */
static bool may_go_on(ssize_t result, int fd, short event)
{
	if (result < 0 && errno == EAGAIN)
		poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1);
	else if (result < 0 && errno != EINTR)
		return false;
	errno = EINTR;
	return !deadline_passed();
}

int64_t read_fully(int fd, void *data, uint64_t length)
{
	uint64_t done = 0;

	while (done < length) {
		const ssize_t result = read(fd, (char *)data + done, length - done);

		if (result == 0)
			break;
		done += result > 0 ? (uint64_t)result : 0;
		if (done < length && !may_go_on(result, fd, POLLIN))
			return -1;
	}
	return (int64_t)done;
}

bool write_fully(int fd, const void *data, uint64_t length)
{
	uint64_t done = 0;

	while (done < length) {
		const ssize_t result = write(fd, (const char *)data + done, length - done);

		done += result > 0 ? (uint64_t)result : 0;
		if (done < length && !may_go_on(result, fd, POLLOUT))
			return false;
	}
	return true;
}

bool is_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool is_standard_output(const struct stat *file)
{
	struct stat standard;

	return fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&standard, file);
}
