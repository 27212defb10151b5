#include "support/holdings.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <sys/stat.h>

#include "support/report.h"

#define MOST_MAPS 64 /* that one program may use */

static void cleanup_glob(glob_t *found)
{
	globfree(found);
}

static void add(struct holdings *holdings, bool is_map, uint32_t id)
{
	for (size_t i = 0; i < holdings->count; i++)
		if (holdings->objects[i].is_map == is_map && holdings->objects[i].id == id)
			return;
	assert_true(holdings->count < MOST_HOLDINGS);
	holdings->objects[holdings->count++] = (struct holding){ is_map, id };
}

static void add_descriptor(struct holdings *holdings, const char *fdinfo)
{
	AUTO_FCLOSE FILE *file = fopen(fdinfo, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		char *value = line;
		const char *key = strsep(&value, ":");

		if (strcmp(key, "map_id") == 0 || strcmp(key, "prog_id") == 0)
			add(holdings, key[0] == 'm', (uint32_t)strtoul(value, NULL, 10));
	}
}

static int open_object(struct holding object)
{
	return object.is_map ? bpf_map_get_fd_by_id(object.id) : bpf_prog_get_fd_by_id(object.id);
}

static void add_maps_of(struct holdings *holdings, int program)
{
	uint32_t ids[MOST_MAPS];
	struct bpf_prog_info info = { .nr_map_ids = MOST_MAPS, .map_ids = (uintptr_t)ids };
	uint32_t size = sizeof(info);

	assert_int_equal(bpf_obj_get_info_by_fd(program, &info, &size), 0);
	for (uint32_t i = 0; i < info.nr_map_ids && i < MOST_MAPS; i++)
		add(holdings, true, ids[i]);
}

static void add_contents_of(struct holdings *holdings, int map)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);
	uint32_t id;

	assert_int_equal(bpf_obj_get_info_by_fd(map, &info, &size), 0);
	if (info.type != BPF_MAP_TYPE_PROG_ARRAY && info.type != BPF_MAP_TYPE_ARRAY_OF_MAPS)
		return;
	for (uint32_t key = 0; key < info.max_entries; key++)
		if (bpf_map_lookup_elem(map, &key, &id) == 0)
			add(holdings, info.type == BPF_MAP_TYPE_ARRAY_OF_MAPS, id);
}

struct holdings holdings_of(uint32_t host)
{
	struct holdings holdings = {};
	AUTO(glob) glob_t found = {};
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "/proc/%d/fdinfo/*", service_pid(host));
	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	holdings.descriptors = found.gl_pathc;
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_descriptor(&holdings, found.gl_pathv[i]);
	for (size_t i = 0; i < holdings.count; i++) {
		AUTO_CLOSE int fd = open_object(holdings.objects[i]);

		if (fd >= 0 && holdings.objects[i].is_map)
			add_contents_of(&holdings, fd);
		else if (fd >= 0)
			add_maps_of(&holdings, fd);
	}
	assert_true(holdings.count > 0 || !bed_has_xdp(host));
	return holdings;
}

/* Opens nothing: a table of programs that is closed twice in quick succession may never be freed.
 */
static bool exists(struct holding object)
{
	uint32_t next = 0;
	const int error = object.is_map ? bpf_map_get_next_id(object.id - 1, &next) :
					  bpf_prog_get_next_id(object.id - 1, &next);

	assert_true(error == 0 || error == -ENOENT);
	return !error && next == object.id;
}

size_t count_unreleased(const struct holdings *holdings)
{
	size_t count = 0;

	for (size_t i = 0; i < holdings->count; i++)
		count += exists(holdings->objects[i]);
	return count;
}

void await_released(const struct holdings *holdings)
{
	assert_eventually(count_unreleased(holdings) == 0);
}

size_t count_processes_on(uint32_t host)
{
	AUTO(glob) glob_t found = {};
	struct stat wanted, own;
	size_t count = 0;

	assert_int_equal(stat(place_path(&bed, host, "net").text, &wanted), 0);
	assert_int_equal(glob("/proc/[0-9]*/ns/net", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += stat(found.gl_pathv[i], &own) == 0 && own.st_ino == wanted.st_ino;
	return count;
}
