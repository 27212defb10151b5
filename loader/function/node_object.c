/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/node_object.h"

#include <bpf/bpf.h>
#include <errno.h>

#include <internal/state.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/libbpf_log.h"

int node_object_program(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

static int join_programs(const struct bpf_object *object)
{
	static const char *const stages[PROGRAMS] = {
		[PROGRAM_ENTRY] = "spinet_entry", [PROGRAM_FINISH] = "spinet_finish",
		[PROGRAM_FLOW] = "spinet_flow",	  [PROGRAM_DEPART] = "spinet_depart",
		[PROGRAM_BELL] = "spinet_bell",
	};
	const int map = bpf_object__find_map_fd_by_name(object, "programs");

	for (uint32_t i = 0; i < PROGRAMS; i++) {
		const int program = node_object_program(object, stages[i]);

		if (bpf_map_update_elem(map, &i, &program, BPF_ANY))
			return spinet_fail_errno("cannot join the node's programs");
	}
	return 0;
}

int node_object_load(struct bpf_object **object)
{
	const struct spinet_blob *blob = spinet_embedded_node();
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "spinet");
	AUTO_LIBBPF_LOG struct libbpf_log log = { 0 };

	libbpf_log_begin(&log);
	*object = bpf_object__open_mem(blob->data, blob->size, &options);

	const int error = *object ? bpf_object__load(*object) : -errno;

	if (error == -EPERM)
		return spinet_fail(error,
				   "XDP needs the machine's root, with CAP_BPF and CAP_NET_ADMIN");
	return error ? libbpf_log_fail(&log, error, "the node",
				       "the kernel refused it (it needs Linux 6.1 or newer)") :
		       join_programs(*object);
}
