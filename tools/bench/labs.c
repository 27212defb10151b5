#include "bench/labs.h"

#include <spinet/spinet.h>
#include <sys/socket.h>

#include "cli/executables.h"
#include "lab/support.h"

static const struct lab *name_lab(const struct bench *bench, enum network network)
{
	static char names[NETWORKS][32];
	static struct lab labs[NETWORKS];

	snprintf(names[network], sizeof(names[network]), "bench-%d-%d", bench->owner, network);
	labs[network] = (struct lab){ .name = names[network], .binary = cli_own_binary() };
	return &labs[network];
}

static int unload_client(const struct lab *lab)
{
	IN_HOST const int previous = lab_enter(lab, 0);

	if (previous < 0)
		return previous;
	if (spinet_node_unload(NULL, 0) < 0)
		return bench_fail("cannot unload the client's node: %s", spinet_error());
	return 0;
}

static int adjust_hosts(const struct lab *lab, enum network network,
			const struct lab_config *config)
{
	/* XDP needs checksums to be finished, as a wire has them. GRO lets a host take its frames.
	 */
	const bool has_xdp = network >= NETWORK_BARE || lab_is_impaired(config);
	const struct lab_offloads offloads = {
		.tso = network == NETWORK_TSO,
		.gso = true,
		.gro = network != NETWORK_TSO,
		.tx = !has_xdp,
	};

	if (network == NETWORK_NODES || config->fabric)
		return 0;
	if (network == NETWORK_SERVER)
		return unload_client(lab);
	for (uint32_t host = 0; host < config->topology.hosts; host++)
		if (lab_set_offloads(lab, host, &offloads) < 0)
			return -1;
	return 0;
}

const struct lab *labs_make_path(const struct bench *bench, enum network network,
				 const struct lab_config *path)
{
	const uint32_t hosts = path->topology.hosts;
	const struct lab *lab = name_lab(bench, network);
	const bool has_nodes = network == NETWORK_NODES || network == NETWORK_SERVER;
	const enum lab_kind kind = has_nodes ? LAB_SWITCH : LAB_BRIDGE;
	const struct lab_config config = {
		.topology = { hosts == 2 ? LAB_PAIR : kind, hosts },
		.fabric = path->fabric,
		.faults = path->faults,
		.link = path->link,
		.slots = path->slots,
		.queues = path->queues,
		.engine = has_nodes		    ? "native" :
			  network == NETWORK_SOCKET ? "socket" :
						      NULL,
		.no_load = !has_nodes && network != NETWORK_SOCKET,
	};

	if (lab_down(lab) < 0 || lab_up(lab, &config) < 0)
		return NULL;
	return adjust_hosts(lab, network, &config) < 0 ? NULL : lab;
}

const struct lab *labs_make(const struct bench *bench, enum network network, uint32_t hosts)
{
	return labs_make_path(bench, network, &(struct lab_config){ .topology.hosts = hosts });
}

int labs_remove(const struct bench *bench)
{
	int error = 0;

	for (enum network network = 0; network < NETWORKS; network++)
		if (lab_down(name_lab(bench, network)) < 0)
			error = -1;
	return error;
}

int labs_socket(const struct lab *lab, uint32_t host, int type)
{
	const struct timeval patience = { .tv_sec = BENCH_PATIENCE_S };
	IN_HOST const int previous = lab_enter(lab, host);
	AUTO_CLOSE int fd = -1;

	if (previous < 0)
		return previous;
	fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		return bench_fail_errno("cannot make a socket on n%u", host);
	return take_fd(&fd);
}

int labs_server_socket(const struct lab *lab, uint32_t host, int type, struct sockaddr_in *address)
{
	AUTO_CLOSE int fd = labs_socket(lab, host, type);
	socklen_t length = sizeof(*address);

	if (fd < 0)
		return fd;
	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_addr = lab_host_address(host).ipv4 };
	if (bind(fd, (struct sockaddr *)address, length) < 0 ||
	    getsockname(fd, (struct sockaddr *)address, &length) < 0)
		return bench_fail_errno("cannot bind a socket on n%u", host);
	return take_fd(&fd);
}

json_t *labs_node_status(const struct lab *lab, uint32_t host)
{
	IN_HOST const int previous = lab_enter(lab, host);
	AUTO_FREE char *text = NULL;

	if (previous < 0)
		return NULL;
	if (spinet_node_status(&text) < 0) {
		bench_fail("n%u: cannot read the status: %s", host, spinet_error());
		return NULL;
	}

	json_t *status = json_loads(text, JSON_ALLOW_NUL, NULL);

	if (!status)
		bench_fail("n%u: the status is not JSON", host);
	return status;
}

bool labs_find_server(const char *name, char path[PATH_MAX])
{
	const char *cache = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "/root";

	if (cli_find_program(name, path))
		return true;
	snprintf(path, PATH_MAX, "/usr/sbin/%s", name);
	if (access(path, X_OK) < 0)
		snprintf(path, PATH_MAX, "%s%s/spinet/tools/bin/%s", cache ?: home,
			 cache ? "" : "/.cache", name);
	return access(path, X_OK) == 0;
}
