#include <fcntl.h>
#include <unistd.h>

#include "cli/cli.h"

/*
 * The next descriptor to be opened would take the number of a closed stream, and be read or written
 * in its place. One that is open the wrong way fails as the closed one would.
 */
static void hold_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	hold_closed_streams();
	return cli_dispatch(&cli_spinet, argc, (const char *const *)argv);
}
