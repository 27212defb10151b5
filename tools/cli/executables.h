/* Where programs are. These print nothing. */
#ifndef SPINET_CLI_EXECUTABLES_H
#define SPINET_CLI_EXECUTABLES_H

#include <limits.h>
#include <stdbool.h>

/* The path of the running program, or NULL. */
const char *cli_own_binary(void);

/* Finds the file that execvp() would run, or sets errno. */
bool cli_find_program(const char *name, char path[PATH_MAX]);

/* Finds libexec/spinet/PART-NAME, in the build folder or where `make install` puts it. */
bool cli_find_part(const char *part, const char *name, char path[PATH_MAX]);

#endif
