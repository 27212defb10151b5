#include "bench/footprint.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <glob.h>
#include <spinet/spinet.h>

#include "bench/labs.h"
#include "cli/json.h"

#define MOST_OBJECTS	     1024
#define MOST_MAPS_OF_PROGRAM 64

enum kind {
	KIND_MAP,
	KIND_PROGRAM
};

/* A set that is also the queue of what is still to be looked into. */
struct objects {
	struct {
		enum kind kind;
		uint32_t id;
	} found[MOST_OBJECTS];
	size_t count;
};

static bool starts_with(const char *line, const char *label)
{
	return strncmp(line, label, strlen(label)) == 0;
}

/* The number after `label` in a file of /proc, or 0 if there is none. */
static uint64_t read_field(const char *path, const char *label)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (starts_with(line, label))
			return strtoull(line + strlen(label), NULL, 10);
	return 0;
}

static void note(struct objects *objects, enum kind kind, uint64_t id)
{
	for (size_t i = 0; i < objects->count; i++)
		if (objects->found[i].kind == kind && objects->found[i].id == id)
			return;
	if (id == 0 || objects->count == MOST_OBJECTS)
		return;
	objects->found[objects->count].kind = kind;
	objects->found[objects->count++].id = (uint32_t)id;
}

static int note_descriptors(struct objects *objects, pid_t service)
{
	SCOPED(globfree) glob_t paths = {};
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "/proc/%d/fdinfo/*", service);
	if (glob(pattern, 0, NULL, &paths) != 0)
		return bench_fail("cannot list %s: has the node service ended?", pattern);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		note(objects, KIND_MAP, read_field(paths.gl_pathv[i], "map_id:"));
		note(objects, KIND_PROGRAM, read_field(paths.gl_pathv[i], "prog_id:"));
	}
	return objects->count ? 0 : bench_fail("the node service holds no BPF map or program");
}

static int follow_program(struct objects *objects, int fd)
{
	uint32_t ids[MOST_MAPS_OF_PROGRAM] = {};
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_SIZE(ids), .map_ids = (uintptr_t)ids };
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return bench_fail_errno("cannot look into a program of the node");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		note(objects, KIND_MAP, ids[i]);
	return 0;
}

static int follow_map(struct objects *objects, int fd)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return bench_fail_errno("cannot look into a map of the node");
	if (info.type != BPF_MAP_TYPE_PROG_ARRAY && info.type != BPF_MAP_TYPE_ARRAY_OF_MAPS &&
	    info.type != BPF_MAP_TYPE_DEVMAP)
		return 0;
	for (uint32_t key = 0; key < info.max_entries; key++) {
		/* An id; or, in a devmap, an interface and then the id of its program. */
		uint32_t value[2] = {};

		if (bpf_map_lookup_elem(fd, &key, value) == 0)
			note(objects,
			     info.type == BPF_MAP_TYPE_ARRAY_OF_MAPS ? KIND_MAP : KIND_PROGRAM,
			     value[info.type == BPF_MAP_TYPE_DEVMAP]);
	}
	return 0;
}

static int add_object(struct objects *objects, size_t index, uint64_t *bytes)
{
	const uint32_t id = objects->found[index].id;
	const bool is_map = objects->found[index].kind == KIND_MAP;
	AUTO_CLOSE int fd = is_map ? bpf_map_get_fd_by_id(id) : bpf_prog_get_fd_by_id(id);
	char path[64];

	if (fd < 0)
		return bench_fail_errno("cannot open the BPF %s %u", is_map ? "map" : "program",
					id);
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	*bytes += read_field(path, "memlock:");
	return is_map ? follow_map(objects, fd) : follow_program(objects, fd);
}

static int add_private_pages(pid_t service, uint64_t *bytes)
{
	AUTO_FCLOSE FILE *file = NULL;
	AUTO_FREE char *line = NULL;
	bool in_map = false;
	size_t room = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/smaps", service);
	file = fopen(path, "re");
	if (!file)
		return bench_fail_errno("cannot read %s", path);
	while (getline(&line, &room, file) > 0) {
		/* A mapping begins with its address, and each of its fields with a capital. */
		if (!isupper((unsigned char)line[0]))
			in_map = strstr(line, "bpf-map") != NULL;
		else if (!in_map && starts_with(line, "Private_"))
			*bytes += KIB * strtoull(line + strcspn(line, " "), NULL, 10);
	}
	return 0;
}

pid_t footprint_service(const struct lab *lab, uint32_t host)
{
	AUTO_JSON json_t *status = labs_node_status(lab, host);
	int pid = 0;

	if (!status)
		return -1;
	if (json_unpack(status, "{s{si}}", "service", "pid", &pid) < 0 || pid <= 0)
		return bench_fail("n%u: the status names no node service", host);
	return pid;
}

int footprint_measure(pid_t service, uint64_t *bytes)
{
	struct objects objects = {};

	*bytes = 0;
	if (note_descriptors(&objects, service) < 0)
		return -1;
	for (size_t i = 0; i < objects.count; i++)
		if (add_object(&objects, i, bytes) < 0)
			return -1;
	if (objects.count == MOST_OBJECTS)
		return bench_fail("the node has too many maps and programs to count");
	return add_private_pages(service, bytes);
}

int footprint_open_program(pid_t service, const char *name)
{
	struct objects objects = {};

	if (note_descriptors(&objects, service) < 0)
		return -1;
	for (size_t i = 0; i < objects.count; i++) {
		AUTO_CLOSE int fd = objects.found[i].kind == KIND_PROGRAM ?
					    bpf_prog_get_fd_by_id(objects.found[i].id) :
					    -1;
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 &&
		    strcmp(info.name, name) == 0)
			return take_fd(&fd);
	}
	return bench_fail("the node service holds no program %s", name);
}
