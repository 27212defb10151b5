#include "cli/cli.h"

int main(int argc, char **argv)
{
	return cli_dispatch(&cli_spinet, argc, (const char *const *)argv);
}
