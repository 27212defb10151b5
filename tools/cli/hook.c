#include "cli/hook.h"

#include <string.h>

#include "cli/print.h"

void cli_print_hook(const char *prefix, const json_t *interface)
{
	const char *hook = cli_member_text(interface, "hook");
	const json_t *neighbours = json_object_get(interface, "neighbours");
	const json_t *neighbour;
	size_t index;

	if (strcmp(hook, "alone") == 0)
		printf("%sattached alone: %s\n", prefix, cli_member_text(interface, "why_alone"));
	if (strcmp(hook, "shared") != 0)
		return;
	printf("%sshared through libxdp's dispatcher, with%s", prefix,
	       json_array_size(neighbours) ? "" : " no other program yet");
	json_array_foreach(neighbours, index, neighbour)
		printf("%s %s (id %lld)", index ? "," : "", cli_member_text(neighbour, "name"),
		       (long long)json_number_of(neighbour, "id"));
	putchar('\n');
}
