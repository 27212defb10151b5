#include "cli/transfer/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spinet/endpoint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/transfer/deadline.h"
#include "cli/transfer/io.h"
#include "internal/cleanup.h"

#define SPOOL_CHUNK (64 << 10)

/* Files in /proc and /sys claim a size of 0 or one page, whatever they hold. */
#define DOUBTFUL_SIZE 4096

static int cannot_read(const struct input *input)
{
	return cli_fail("cannot read %s: %s", input->name, deadline_errno_text());
}

static int too_long(const struct input *input)
{
	return cli_fail("%s is longer than a message can be, %llu GiB; split it", input->name,
			SPINET_MAX_MESSAGE >> 30);
}

static int open_unnamed(const char *folder)
{
	AUTO_FREE char *path = malloc(strlen(folder) + sizeof("/spinet-XXXXXX"));
	int fd;

	if (!path)
		return -1;
	stpcpy(stpcpy(path, folder), "/spinet-XXXXXX");
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

static int cannot_spool(const struct input *input, const char *folder)
{
	return cli_fail("cannot keep a copy of %s in %s: %s; set TMPDIR to a folder with room",
			input->name, folder, deadline_errno_text());
}

/* Replaces the input by a copy whose length is known. */
static int spool(struct input *input, bool in_memory)
{
	const char *variable = getenv("TMPDIR");
	const char *folder = variable && *variable ? variable : "/tmp";
	AUTO_CLOSE int copy = in_memory ? memfd_create("input", MFD_CLOEXEC) : open_unnamed(folder);
	char chunk[SPOOL_CHUNK];
	int64_t length;

	if (copy < 0)
		return cannot_spool(input, folder);
	do {
		length = read_fully(input->fd, chunk, sizeof(chunk));
		if (length < 0)
			return cannot_read(input);
		if (!write_fully(copy, chunk, (uint64_t)length))
			return cannot_spool(input, folder);
		input->length += (uint64_t)length;
		if (input->length > SPINET_MAX_MESSAGE)
			return too_long(input);
		if (deadline_passed())
			return cli_fail("cannot read %s: %s", input->name, deadline_text());
	} while (length == SPOOL_CHUNK);

	close(input->fd);
	input->fd = take_fd(&copy);
	return lseek(input->fd, 0, SEEK_SET) < 0 ? cannot_spool(input, folder) : CLI_SUCCESS;
}

int input_open(struct input *input, const char *path)
{
	const bool standard = strcmp(path, "-") == 0;
	struct stat file;
	off_t position;

	*input = (struct input){
		.name = standard ? "standard input" : path,
		.fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY),
	};
	if (input->fd < 0 || fstat(input->fd, &file) < 0)
		return cannot_read(input);
	if (S_ISDIR(file.st_mode))
		return cli_fail("%s is a directory; send a file, or pipe in an archive",
				input->name);
	if (!S_ISREG(file.st_mode) || file.st_size <= DOUBTFUL_SIZE)
		return spool(input, S_ISREG(file.st_mode));

	position = lseek(input->fd, 0, SEEK_CUR);
	if (position < 0)
		return cannot_read(input);
	input->length = position < file.st_size ? (uint64_t)(file.st_size - position) : 0;
	return input->length > SPINET_MAX_MESSAGE ? too_long(input) : CLI_SUCCESS;
}

int input_read(const struct input *input, void *data, uint64_t length)
{
	const int64_t got = read_fully(input->fd, data, length);

	if (got < 0)
		return cannot_read(input);
	if ((uint64_t)got < length)
		return cli_fail("%s shrank from %" PRIu64 " bytes while it was being sent; "
				"send it again when nothing writes to it",
				input->name, input->length);
	return CLI_SUCCESS;
}

void cleanup_input(const struct input *input)
{
	cleanup_close(&input->fd);
}
