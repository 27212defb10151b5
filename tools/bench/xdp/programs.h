/* The benchmarks' own BPF programs, and functions on a lab's nodes. */
#ifndef SPINET_BENCH_PROGRAMS_H
#define SPINET_BENCH_PROGRAMS_H

#include <bpf/libbpf.h>
#include <spinet/spinet.h>

#include "bench/labs.h"
#include "cli/function_options.h"

#define PROGRAMS_EMPTY "empty"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)
#define AUTO_OBJECT AUTO(bpf_object__close)

/* Each returns NULL if it fails. */
struct bpf_object *programs_load(const char *name, const void *bytes, size_t size);
struct bpf_object *programs_load_bare(void);

int programs_fd(const struct bpf_object *object, const char *name);

/* Puts a program on a host's interface, in native mode and in place of any other. */
int programs_hook(const struct lab *lab, uint32_t host, const struct bpf_object *object,
		  const char *name);

/* An array, or the object's variables, mapped until the process ends; or NULL. */
void *programs_map(const struct bpf_object *object, const char *name, size_t size);
void *programs_variables(const struct bpf_object *object, size_t size);

/* Opens a function as the other commands do, or PROGRAMS_EMPTY. `settings` may be NULL. */
int programs_open_function(const struct bench *bench, const char *name,
			   const struct function_settings *settings,
			   struct spinet_function **function);

int programs_attach(const struct lab *lab, uint32_t host, const char *name,
		    const struct spinet_function *function,
		    const struct spinet_attach_options *options);

/* Reads one of the `counters` in a node's status. */
int programs_counter(const struct lab *lab, uint32_t host, const char *name, uint64_t *value);

#endif
