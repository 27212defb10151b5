/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tables of embed.c. The Makefile defines the lists of names that are in capitals. */

/* One struct spinet_blob. */
.macro blob name, prefix, suffix
	.pushsection .rodata
1:	.asciz "\name"
	.balign 8
2:	.incbin "\prefix\name\suffix"
3:	.byte 0
	.popsection
	.dc.a 1b, 2b, 3b - 2b
.endm

/* One struct blob_table, of the files whose paths are a name between `prefix` and `suffix`. */
.macro table symbol, prefix, suffix, names:vararg
	.section .data.rel.ro, "aw"
	.balign 8
	.globl \symbol
	.hidden \symbol
\symbol:
	.dc.a (5f - 4f) / (3 * __SIZEOF_POINTER__)
4:
	.ifnb \names
	.irp item, \names
	blob \item, "\prefix", "\suffix"
	.endr
	.endif
5:
.endm

	table spinet_runtime_table, "bpf/", ".bpf.o", RUNTIMES
	table spinet_function_table, "handlers/", ".o", FUNCTIONS
	table spinet_shared_object_table, "handlers/", ".so", FUNCTIONS
	table spinet_source_table, "handlers/", ".c", FUNCTIONS
	table spinet_header_table, "include/", "", HEADERS
	table spinet_offload_table, "", "", "bpf/offload/api.h", "bpf/offload/blur.h", \
		"bpf/offload/function.h", "include/internal/offload.h", PARTS

	.section .note.GNU-stack, "", %progbits
