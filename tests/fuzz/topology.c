/* A lab's topology, host and name. Each has one spelling, and a name stays within the labs' folder.
 */
#include "fuzz/support/fuzz.h"
#include "lab/support.h"

static void try_topology(const char *text)
{
	struct lab_topology topology;

	if (!lab_parse_topology(text, &topology))
		return;
	require(topology.hosts >= 1 && topology.hosts <= LAB_MAX_HOSTS);
	require(strcmp(lab_topology_text(&topology).text, text) == 0);
}

static void try_host(const char *text)
{
	uint32_t host;

	if (!lab_parse_host(text, &host))
		return;
	require(host < LAB_MAX_HOSTS);
	require(strcmp(lab_host_address(host).name, text) == 0);
}

static void try_name(const char *text)
{
	const struct lab lab = { .name = text };

	if (!lab_is_name(text))
		return;
	require(text[0] != '\0' && text[0] != '.' && !strchr(text, '/'));
	require(strstr(lab_path(&lab, "topology").text, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_text(data, size);

	try_topology(text);
	try_host(text);
	try_name(text);
	return 0;
}
