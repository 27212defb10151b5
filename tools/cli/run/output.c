#include "cli/run/output.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

/* Any byte says that the file is whole, and is answered with the exit status. */
static _Noreturn void serve(struct output *file, int conduit)
{
	char byte;

	if (TEMP_FAILURE_RETRY(recv(conduit, &byte, 1, 0)) == 1) {
		byte = (char)output_publish(file);
		send(conduit, &byte, 1, MSG_NOSIGNAL);
	}
	cleanup_output(file);
	_exit(0);
}

int run_output_open(struct run_output *output, const char *path)
{
	const int status = output_open(&output->file, path);
	int ends[2];

	if (status != CLI_SUCCESS || !output->file.target)
		return status;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return cli_fail("cannot write %s: %s", path, strerror(errno));

	AUTO_CLOSE int childs_end = ends[1];

	output->conduit = ends[0];
	output->child = fork();
	if (output->child == 0) {
		close(output->conduit);
		serve(&output->file, childs_end);
	}
	return output->child < 0 ? cli_fail("cannot write %s: %s", path, strerror(errno)) :
				   CLI_SUCCESS;
}

int run_output_publish(struct run_output *output)
{
	char byte = 0;

	if (output->conduit < 0)
		return CLI_SUCCESS;
	/* A network file system reports a full disk as late as close(). */
	if (close(take_fd(&output->file.fd)) < 0)
		return cli_fail("cannot write %s: %s", output->file.name, strerror(errno));
	if (send(output->conduit, &byte, 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(recv(output->conduit, &byte, 1, 0)) != 1)
		return cli_fail("cannot write %s: the process that names it has been killed",
				output->file.name);
	return byte ? CLI_FAILURE : CLI_SUCCESS;
}

void cleanup_run_output(struct run_output *output)
{
	cleanup_close(&output->conduit);
	if (output->child > 0)
		TEMP_FAILURE_RETRY(waitpid(output->child, NULL, 0));
	cleanup_output(&output->file);
}
