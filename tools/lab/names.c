/* How labs, hosts and topologies are named and addressed. */
#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>

#include "internal/cleanup.h"
#include "lab/layout.h"
#include "lab/support.h"

#define MAX_NAME_LENGTH 48

#define IPV4_NETWORK 0x0a4d0000 /* 10.77.0.0 */

_Static_assert(LAB_MAX_HOSTS == MIDDLE_PORTS, "each host has a port");

static const char *const kind_names[] = {
	[LAB_PAIR] = "pair",	 [LAB_SWITCH] = "switch", [LAB_BRIDGE] = "bridge",
	[LAB_ROUTER] = "router", [LAB_FABRIC] = "fabric",
};

/* Reads "PREFIX12", with no sign, space or leading zero. */
static bool parse_numbered(const char *text, const char *prefix, uint32_t *number)
{
	const size_t length = strlen(prefix);

	if (strncmp(text, prefix, length) != 0)
		return false;
	text += length;
	return (text[0] != '0' || text[1] == '\0') && !cli_parse_u32(text, number);
}

bool lab_parse_host(const char *text, uint32_t *host)
{
	return parse_numbered(text, "n", host) && *host < LAB_MAX_HOSTS;
}

bool lab_parse_topology(const char *text, struct lab_topology *topology)
{
	if (strcmp(text, "pair") == 0)
		*topology = (struct lab_topology){ LAB_PAIR, 2 };
	else if (parse_numbered(text, "switch:", &topology->hosts))
		topology->kind = LAB_SWITCH;
	else if (parse_numbered(text, "bridge:", &topology->hosts))
		topology->kind = LAB_BRIDGE;
	else if (parse_numbered(text, "router:", &topology->hosts))
		topology->kind = LAB_ROUTER;
	else
		return false;
	return topology->hosts >= 1 && topology->hosts <= LAB_MAX_HOSTS;
}

struct lab_text lab_topology_text(const struct lab_topology *topology)
{
	struct lab_text name = { "pair" };

	if (topology->kind != LAB_PAIR)
		snprintf(name.text, sizeof(name.text), "%s:%u", kind_names[topology->kind],
			 topology->hosts);
	return name;
}

struct lab_text lab_host_engine(const char *engines, uint32_t host)
{
	const char *item = engines;
	struct lab_text engine;

	for (; host > 0; host--) {
		const char *comma = strchr(item, ',');

		item = comma ? comma + 1 : engines;
	}
	snprintf(engine.text, sizeof(engine.text), "%.*s", (int)strcspn(item, ","), item);
	return engine;
}

bool lab_is_name(const char *text)
{
	if (!isalnum((unsigned char)text[0]) || strlen(text) > MAX_NAME_LENGTH)
		return false;
	for (; *text; text++)
		if (!isalnum((unsigned char)*text) && !strchr("-_.", *text))
			return false;
	return true;
}

int lab_check_name(const struct lab *lab)
{
	if (!lab->name || !lab_is_name(lab->name))
		return lab_fail(EINVAL,
				"a lab's name is up to %d letters, digits, '-', '_' and '.'",
				MAX_NAME_LENGTH);
	return 0;
}

struct lab_text lab_path(const struct lab *lab, const char *file)
{
	struct lab_text path;

	snprintf(path.text, sizeof(path.text), LAB_ROOT "/%.*s/%.32s", MAX_NAME_LENGTH, lab->name,
		 file);
	return path;
}

struct lab_text lab_place_name(uint32_t place)
{
	struct lab_text name = { "middle" };

	if (place != LAB_MIDDLE)
		snprintf(name.text, sizeof(name.text), "n%u", place);
	return name;
}

struct lab_text lab_port_name(uint32_t port)
{
	struct lab_text name;

	snprintf(name.text, sizeof(name.text), "port%u", port);
	return name;
}

struct lab_address lab_host_address(uint32_t host)
{
	const uint8_t number = (uint8_t)host;
	const uint32_t prefix = htonl(MIDDLE_MAC_PREFIX);
	struct lab_address address = {
		.mac = { [4] = number, [5] = number },
		.ipv4.s_addr = htonl(IPV4_NETWORK + number + 1U),
		.ipv6.s6_addr = { 0xfd, 0x77, [15] = (uint8_t)(number + 1) },
	};

	memcpy(address.mac, &prefix, sizeof(prefix));
	snprintf(address.name, sizeof(address.name), "n%u", number);
	inet_ntop(AF_INET, &address.ipv4, address.ipv4_text, sizeof(address.ipv4_text));
	inet_ntop(AF_INET6, &address.ipv6, address.ipv6_text, sizeof(address.ipv6_text));
	return address;
}

static bool parse_stored(const char *text, struct lab_topology *topology)
{
	topology->kind = LAB_FABRIC;
	return parse_numbered(text, "fabric:", &topology->hosts) ||
	       lab_parse_topology(text, topology);
}

/* The file has the kind and the hosts on one line, and then the name. */
struct lab_text lab_read_topology_name(const struct lab *lab)
{
	AUTO_FCLOSE FILE *file = fopen(lab_path(lab, "topology").text, "re");
	struct lab_text name;

	return file && fscanf(file, "%*s %127[^\n]", name.text) == 1 ? name :
								       (struct lab_text){ "" };
}

int lab_read_topology(const struct lab *lab, struct lab_topology *topology)
{
	AUTO_FCLOSE FILE *file = NULL;
	char text[32];

	if (lab_check_name(lab) < 0)
		return -EINVAL;
	if (access(lab_path(lab, "").text, F_OK) < 0)
		return lab_fail(ENOENT, "there is no lab '%s'; make it with 'spinet lab up'",
				lab->name);
	file = fopen(lab_path(lab, "topology").text, "re");
	if (!file || fscanf(file, "%31s", text) != 1 || !parse_stored(text, topology))
		return lab_fail(ENOENT,
				"lab '%s' is half-made; remove it with 'spinet lab down --lab %s'",
				lab->name, lab->name);
	return 0;
}

int lab_check_host(const struct lab *lab, uint32_t host)
{
	struct lab_topology topology;
	const int error = lab_read_topology(lab, &topology);

	if (error)
		return error;
	if (host >= topology.hosts)
		return lab_fail(ENOENT, "lab '%s' has no host n%u; its last is n%u", lab->name,
				host, topology.hosts - 1);
	return 0;
}
