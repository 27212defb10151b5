/* A lab's life. Its folder is the claim on its name, and is locked while the lab is changed. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "internal/cleanup.h"
#include "lab/bottleneck.h"
#include "lab/fabric.h"
#include "lab/interruptions.h"
#include "lab/network.h"
#include "lab/outlet.h"
#include "lab/residents.h"
#include "lab/spawn.h"
#include "lab/support.h"

#define DEFAULT_MTU 1500
#define LEAST_MTU   1280 /* IPv6's */
#define MOST_MTU    65535
#define MOST_QUEUES 64

/* About what each takes of the machine's memory. */
#define HOST_MIB  2
#define NODE_MIB  36
#define CABLE_MIB 1

#define LONGEST_DELAY_NS (10 * SECOND_NS)
#define LEAST_BUFFER	 ((uint64_t)4 << 10) /* any frame fits */

static int check_lab(const struct lab *lab)
{
	if (lab_check_name(lab) < 0)
		return -EINVAL;
	if (!lab->binary)
		return lab_fail(EINVAL, "lab '%s': the path of spinet is not known", lab->name);
	if (strcmp(program_invocation_name, SPAWNED_NAME) == 0)
		return lab_fail(ELOOP, "lab '%s': a lab has run this program in place of spinet",
				lab->name);
	if (geteuid() != 0)
		return lab_fail(EPERM, "making or removing a lab needs root; use sudo");
	return 0;
}

static bool is_chance(double value)
{
	return value >= 0 && value <= 1;
}

static int check_link(const struct lab_link *link)
{
	if (link->delay_ns > LONGEST_DELAY_NS)
		return lab_fail(EINVAL, "a lab's delay is at most 10s");
	if (!link->rate && (link->ecn || link->buffer))
		return lab_fail(EINVAL, "--ecn and --buffer are for a bottleneck; give --rate too");
	if (link->rate && link->buffer < LEAST_BUFFER)
		return lab_fail(EINVAL, "a bottleneck's buffer is at least 4K");
	return 0;
}

static int check_engines(const char *engines)
{
	for (uint32_t host = 0; engines && host < LAB_MAX_HOSTS; host++)
		if (!lab_host_engine(engines, host).text[0])
			return lab_fail(
				EINVAL,
				"engines '%s': expected a name, or names with commas between",
				engines);
	return 0;
}

static int check_config(const struct lab_config *config)
{
	const struct lab_topology *topology = &config->topology;
	const struct lab_faults *faults = &config->faults;

	if (topology->hosts < 1 || topology->hosts > LAB_MAX_HOSTS ||
	    (topology->kind == LAB_PAIR && topology->hosts != 2))
		return lab_fail(EINVAL, "a pair has 2 hosts, and other labs from 1 to %d",
				LAB_MAX_HOSTS);
	if (config->mtu < LEAST_MTU || config->mtu > MOST_MTU)
		return lab_fail(EINVAL, "a lab's MTU is from %d to %d", LEAST_MTU, MOST_MTU);
	if (config->mtu > OUTLET_MOST_LAB_MTU && lab_needs_delay_line(config))
		return lab_fail(
			EINVAL,
			"with --delay, --rate, --duplicate or --reorder, the MTU is at most %d",
			OUTLET_MOST_LAB_MTU);
	if (config->queues > MOST_QUEUES)
		return lab_fail(EINVAL, "a lab's interfaces have at most %d queues", MOST_QUEUES);
	if (!is_chance(faults->loss) || !is_chance(faults->duplicate) ||
	    !is_chance(faults->reorder) || !is_chance(faults->corrupt))
		return lab_fail(EINVAL, "the chance of a fault is from 0 to 1");
	return check_link(&config->link) < 0 ? -EINVAL : check_engines(config->engine);
}

static int check_memory(const struct lab_config *config, uint32_t cables)
{
	const uint64_t each = config->no_load ? HOST_MIB : HOST_MIB + NODE_MIB;
	const uint64_t needed = config->topology.hosts * each + cables * CABLE_MIB;
	AUTO_FCLOSE FILE *file = fopen("/proc/meminfo", "re");
	static const char key[] = "MemAvailable:";
	char line[128];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;

		const uint64_t free = strtoull(line + strlen(key), NULL, 10) >> 10;

		if (free < needed)
			return lab_fail(ENOMEM,
					"%u hosts need about %" PRIu64
					" MiB, and this machine has %" PRIu64
					" available; make a smaller lab",
					config->topology.hosts, needed, free);
	}
	return 0;
}

static int create_folder(const struct lab *lab)
{
	const struct lab_text path = lab_path(lab, "");
	int result;

	/* Another lab's removal may take the empty root away in between. */
	do {
		if (mkdir(LAB_ROOT, 0755) < 0 && errno != EEXIST)
			return lab_fail_errno("cannot make " LAB_ROOT);
		result = mkdir(path.text, 0755);
	} while (result < 0 && errno == ENOENT);

	if (result < 0 && errno == EEXIST)
		return lab_fail(EEXIST,
				"lab '%s' exists; remove it with 'spinet lab down --lab %s', or "
				"give this one another name with --lab",
				lab->name, lab->name);
	return result < 0 ? lab_fail_errno("cannot make %s", path.text) : 0;
}

/* Returns a descriptor that holds the lock, or -ENOENT with no message. */
static int lock_folder(const struct lab *lab)
{
	const struct lab_text path = lab_path(lab, "");
	AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat folder;

	if (fd < 0 && errno == ENOENT)
		return -ENOENT;
	if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &folder) < 0)
		return lab_fail_errno("cannot lock %s", path.text);
	/* Whoever held the lock may have removed the lab. */
	return folder.st_nlink == 0 ? -ENOENT : take_fd(&fd);
}

static int write_file(const struct lab *lab, const char *name, const char *text)
{
	const struct lab_text path = lab_path(lab, name);
	AUTO_FCLOSE FILE *file = fopen(path.text, "wxe");

	/* Whatever the umask, a command that gives up root must still resolve names. */
	if (!file || fchmod(fileno(file), 0644) < 0 || fputs(text, file) < 0 || fflush(file) != 0)
		return lab_fail_errno("cannot write %s", path.text);
	return 0;
}

static int write_hosts(const struct lab *lab, uint32_t hosts)
{
	char text[(LAB_MAX_HOSTS + 1) * 64] = "127.0.0.1 localhost\n::1 localhost\n";

	for (uint32_t host = 0; host < hosts; host++) {
		const struct lab_address address = lab_host_address(host);
		const size_t length = strlen(text);

		snprintf(text + length, sizeof(text) - length, "%s %s\n%s %s-v6\n",
			 address.ipv4_text, address.name, address.ipv6_text, address.name);
	}
	return write_file(lab, "hosts", text);
}

/* The topology comes last, since it is what marks the network as whole. */
static int write_files(const struct lab *lab, const struct lab_config *config)
{
	const struct lab_text kind = lab_topology_text(&config->topology);
	char text[2 * sizeof(kind.text)];
	const struct lab_text scratch = lab_path(lab, "sys");
	const int error = write_hosts(lab, config->topology.hosts);

	if (error)
		return error;
	if (mkdir(scratch.text, 0755) < 0)
		return lab_fail_errno("cannot make %s", scratch.text);
	snprintf(text, sizeof(text), "%s\n%.126s", kind.text,
		 config->fabric ? config->fabric : kind.text);
	return write_file(lab, "topology", text);
}

static int remove_folder(const struct lab *lab)
{
	static const char *const entries[] = { "topology", "hosts", "sys", "" };

	fabric_remove_files(lab);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		const struct lab_text path = lab_path(lab, entries[i]);

		if (remove(path.text) < 0 && errno != ENOENT)
			return lab_fail_errno("cannot remove %s", path.text);
	}
	/* Fails, rightly, while there is another lab. */
	rmdir(LAB_ROOT);
	return 0;
}

static int build(const struct lab *lab, const struct lab_config *config,
		 const struct topology *fabric)
{
	int error = config->fabric ? network_create_fabric(lab, config, fabric) :
				     network_create(lab, config);

	if (!error)
		error = write_files(lab, config);
	if (!error && config->fabric)
		error = fabric_start(lab, config, fabric);
	if (!error && lab_needs_delay_line(config))
		error = spawn_delay_line(lab);
	if (!error && !config->no_load)
		error = spawn_load(lab, config);
	return error;
}

static int demolish(const struct lab *lab)
{
	int error;

	residents_continue(lab);
	spawn_unload(lab);
	error = residents_end(lab);
	if (!error)
		error = network_remove(lab);
	return error ? error : remove_folder(lab);
}

static int build_or_undo(const struct lab *lab, const struct lab_config *config,
			 const struct topology *fabric, const struct interruptions *interruptions)
{
	int error = create_folder(lab);
	AUTO_CLOSE int lock = error ? error : lock_folder(lab);

	if (!error && lock == -ENOENT)
		return lab_fail(ENOENT, "lab '%s' was removed while it was being made", lab->name);
	if (lock < 0)
		return lock;
	error = build(lab, config, fabric);
	if (!error && interruptions_are_pending(interruptions))
		error = lab_fail(EINTR, "interrupted; removing lab '%s'", lab->name);
	if (error)
		demolish(lab);
	return error;
}

int lab_up(const struct lab *lab, const struct lab_config *config)
{
	struct lab_config complete = *config;
	AUTO_TOPOLOGY struct topology fabric = { 0 };
	struct interruptions interruptions;
	int error;

	complete.mtu = config->mtu ? config->mtu : DEFAULT_MTU;
	complete.queues = config->queues ? config->queues : 1;
	if (config->link.rate && !config->link.buffer)
		complete.link.buffer = bottleneck_default_buffer(&config->link);
	error = config->fabric ? fabric_plan(&complete, &fabric) : 0;
	if (!error)
		error = check_config(&complete);
	if (!error)
		error = check_memory(&complete, fabric.cable_count);
	if (!error)
		error = check_lab(lab);
	if (error)
		return error;

	interruptions_defer(&interruptions);
	error = build_or_undo(lab, &complete, &fabric, &interruptions);
	interruptions_allow(&interruptions);
	return error;
}

int lab_down(const struct lab *lab)
{
	const int error = check_lab(lab);
	AUTO_CLOSE int lock = error ? error : lock_folder(lab);

	if (lock < 0)
		return lock == -ENOENT ? 0 : lock;
	return demolish(lab);
}
