#include "bench/xdp/programs.h"

#include <limits.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <sys/mman.h>

#include "internal/incbin.h"
#include "internal/json.h"

INCBIN(bare_object, "tools/bench/xdp/bare.bpf.o");
INCBIN(empty_object, "tools/bench/xdp/empty.bpf.o");

struct bpf_object *programs_load(const char *name, const void *bytes, size_t size)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name);
	AUTO_OBJECT struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);

	if (object && bpf_object__load(object) == 0)
		return take_pointer(&object);
	cli_note("cannot load the benchmark's BPF programs: %s", strerror(errno));
	return NULL;
}

struct bpf_object *programs_load_bare(void)
{
	return programs_load("bare", bare_object, bare_object_size);
}

int programs_fd(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

int programs_hook(const struct lab *lab, uint32_t host, const struct bpf_object *object,
		  const char *name)
{
	IN_HOST const int previous = lab_enter(lab, host);

	if (previous < 0)
		return previous;
	if (bpf_xdp_attach((int)if_nametoindex(LAB_INTERFACE), programs_fd(object, name),
			   XDP_FLAGS_DRV_MODE, NULL) < 0)
		return bench_fail_errno("n%u: cannot attach %s", host, name);
	return 0;
}

void *programs_map(const struct bpf_object *object, const char *name, size_t size)
{
	void *values = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_object__find_map_fd_by_name(object, name), 0);

	if (values != MAP_FAILED)
		return values;
	cli_note("cannot map the state of the benchmark's BPF programs: %s", strerror(errno));
	return NULL;
}

void *programs_variables(const struct bpf_object *object, size_t size)
{
	return programs_map(object, ".bss", size);
}

static int write_empty(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	if (!file || fwrite(empty_object, empty_object_size, 1, file) != 1 || fflush(file) != 0)
		return bench_fail_errno("cannot write %s", path);
	return 0;
}

int programs_open_function(const struct bench *bench, const char *name,
			   const struct function_settings *settings,
			   struct spinet_function **function)
{
	static const struct function_settings defaults;
	char path[PATH_MAX];

	if (strcmp(name, PROGRAMS_EMPTY) == 0) {
		snprintf(path, sizeof(path), "%s/" PROGRAMS_EMPTY ".o", bench->folder);
		if (write_empty(path) < 0)
			return -1;
		name = path;
	}
	return cli_open_function(name, settings ? settings : &defaults, function) ? -1 : 0;
}

int programs_attach(const struct lab *lab, uint32_t host, const char *name,
		    const struct spinet_function *function,
		    const struct spinet_attach_options *options)
{
	IN_HOST const int previous = lab_enter(lab, host);

	if (previous < 0)
		return previous;
	if (spinet_attach(name, function, options) < 0)
		return bench_fail("n%u: cannot attach %s: %s", host, name, spinet_error());
	return 0;
}

int programs_counter(const struct lab *lab, uint32_t host, const char *name, uint64_t *value)
{
	AUTO_JSON json_t *status = labs_node_status(lab, host);
	json_int_t number = 0;

	if (!status)
		return -1;
	if (json_unpack(status, "{s{sI}}", "counters", name, &number) < 0)
		return bench_fail("n%u: the status has no counter %s", host, name);
	*value = (uint64_t)number;
	return 0;
}
