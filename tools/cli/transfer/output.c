#include "cli/transfer/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "cli/ending.h"
#include "cli/transfer/deadline.h"
#include "cli/transfer/io.h"
#include "internal/cleanup.h"

#define NEW_FILE_MODE 0666

/*
 * The file has a temporary name just before the rename, or throughout on a file system that has no
 * unnamed files. The name is random and is chosen first, so removing it is right at any moment.
 */
static char temporary[PATH_MAX];

static void remove_and_end(int signal_number)
{
	unlink(temporary);
	raise(signal_number);
}

static int cannot_write(const struct output *output)
{
	const bool full = errno == ENOSPC || errno == EDQUOT;

	return cli_fail("cannot write %s: %s%s", output->name, deadline_errno_text(),
			full ? "; free some space, or choose another place" : "");
}

static bool choose_names(struct output *output, const char *path, bool exists)
{
	AUTO_FREE char *copy = NULL;
	uint64_t noise;

	/* A symbolic link stays one: the file that it leads to is replaced. */
	output->target = exists ? realpath(path, NULL) : strdup(path);
	copy = output->target ? strdup(output->target) : NULL;
	output->folder = copy ? strdup(dirname(copy)) : NULL;
	if (!output->folder || getrandom(&noise, sizeof(noise), 0) < 0)
		return false;
	if (snprintf(temporary, sizeof(temporary), "%s/.spinet-%016" PRIx64, output->folder,
		     noise) < (int)sizeof(temporary))
		return true;
	temporary[0] = '\0';
	errno = ENAMETOOLONG;
	return false;
}

/* `old` is the file that it will replace, or NULL. */
static int open_beside(struct output *output, const char *path, const struct stat *old)
{
	const mode_t mode = old ? old->st_mode & ACCESSPERMS : NEW_FILE_MODE;

	if ((old && access(path, W_OK) < 0) || !choose_names(output, path, old))
		return cannot_write(output);
	cli_on_ending(
		&(struct sigaction){ .sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND });
	/* An unnamed file is given its name through /proc. */
	if (access("/proc/self/fd", X_OK) == 0)
		output->fd = open(output->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (output->fd < 0)
		output->fd = open(temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	if (output->fd < 0)
		return cannot_write(output);
	/* It undoes the umask, and may fail where a file system has no modes. */
	if (old)
		(void)fchmod(output->fd, mode);
	return CLI_SUCCESS;
}

static int open_in_place(struct output *output, int fd)
{
	output->fd = fd;
	return fd < 0 ? cannot_write(output) : CLI_SUCCESS;
}

int output_open(struct output *output, const char *path)
{
	const bool standard = strcmp(path, "-") == 0;
	struct stat file;

	*output = (struct output){ .name = standard ? "to standard output" : path, .fd = -1 };
	/* As errors of write(), these get a message and cancel the transfer. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	if (standard)
		return open_in_place(output, dup(STDOUT_FILENO));
	if (*path == '\0' || path[strlen(path) - 1] == '/')
		return cli_fail("cannot write '%s': it is not the name of a file", path);
	if (stat(path, &file) < 0)
		return errno == ENOENT ? open_beside(output, path, NULL) : cannot_write(output);
	if (is_standard_output(&file))
		return open_in_place(output, dup(STDOUT_FILENO));
	if (S_ISREG(file.st_mode))
		return open_beside(output, path, &file);
	return open_in_place(output, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
}

int output_reserve(const struct output *output, uint64_t length)
{
	if (!output->target || length == 0 || fallocate(output->fd, 0, 0, (off_t)length) == 0)
		return CLI_SUCCESS;
	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		return cannot_write(output);
	return CLI_SUCCESS;
}

int output_write(const struct output *output, const void *data, uint64_t length)
{
	return write_fully(output->fd, data, length) ? CLI_SUCCESS : cannot_write(output);
}

static int give_temporary_name(int fd)
{
	char path[sizeof("/proc/self/fd/2147483647")];

	if (access(temporary, F_OK) == 0)
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, path, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW);
}

int output_publish(struct output *output)
{
	if (!output->target)
		return CLI_SUCCESS;
	/* A network file system reports a full disk as late as close(). */
	if (give_temporary_name(output->fd) < 0 || close(take_fd(&output->fd)) < 0 ||
	    rename(temporary, output->target) < 0)
		return cannot_write(output);
	return CLI_SUCCESS;
}

void cleanup_output(const struct output *output)
{
	cleanup_close(&output->fd);
	if (output->target)
		unlink(temporary);
	free(output->target);
	free(output->folder);
}
