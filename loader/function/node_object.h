/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The programs and maps of bpf/node.bpf.c, in the kernel. */
#ifndef SPINET_FUNCTION_NODE_OBJECT_H
#define SPINET_FUNCTION_NODE_OBJECT_H

#include <bpf/libbpf.h>

/* Loads them, and joins the programs. The caller closes the object, after a failure too. */
int node_object_load(struct bpf_object **object);

/* The descriptor stays the object's. */
int node_object_program(const struct bpf_object *object, const char *name);

#endif
