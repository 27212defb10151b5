/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The selector is written here as instructions, with ports and addresses as constants: on a NIC, a
 * look-up in a map is a trip to its DRAM. It jumps to a function, whose exit returns to the entry.
 */
#include "offload/program.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <string.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/code.h"

#define LOG_SIZE (8U << 20)

/* The most instructions that the selector has for a host, for a flow, and besides. */
#define HOST_COST 6
#define FLOW_COST 11
#define BASE_COST 16

/* The frame and the datagram stay where a function expects them. */
enum {
	SCRATCH = BPF_REG_0,
	DATAGRAM = BPF_REG_2,
	PORT = BPF_REG_3,
	HOST = BPF_REG_4, /* and the next */
};

/* Jumps that lead to one place, which is yet to be written. */
struct label {
	size_t jumps[OFFLOAD_HOSTS];
	size_t count;
};

static void emit(struct offload_code *code, struct bpf_insn instruction)
{
	code->instructions[code->count++] = instruction;
}

static void emit_jump(struct offload_code *code, struct bpf_insn jump, struct label *label)
{
	label->jumps[label->count++] = code->count;
	emit(code, jump);
}

static void place(const struct offload_code *code, const struct label *label)
{
	for (size_t i = 0; i < label->count; i++)
		code->instructions[label->jumps[i]].off =
			(int16_t)(code->count - label->jumps[i] - 1);
}

#define emit_field(code, target, size, field)                                       \
	emit(code, (struct bpf_insn){ BPF_LDX | BPF_MEM | (size), target, DATAGRAM, \
				      offsetof(struct spin_nic_datagram, field), 0 })

static void emit_port_test(struct offload_code *code, uint8_t test, uint8_t number, uint16_t port,
			   struct label *label)
{
	emit_jump(code,
		  (struct bpf_insn){ BPF_JMP | test | BPF_K, number & 0xf, 0, 0, htons(port) },
		  label);
}

static void emit_half_test(struct offload_code *code, uint8_t test, const uint8_t *host,
			   uint8_t half, struct label *label)
{
	int32_t words[2];

	memcpy(words, host + half * sizeof(words), sizeof(words));
	emit(code, (struct bpf_insn){ CODE_WIDE_LOAD, SCRATCH, 0, 0, words[0] });
	emit(code, (struct bpf_insn){ .imm = words[1] });
	emit_jump(code,
		  (struct bpf_insn){ BPF_JMP | test | BPF_X, (HOST + half) & 0xf, SCRATCH, 0, 0 },
		  label);
}

static void emit_not_taken(struct offload_code *code)
{
	emit(code, (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, SPIN_NIC_NOT_TAKEN });
	emit(code, (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT });
}

static void emit_routine(struct offload_code *code, const struct offload_code *routine, int map)
{
	for (size_t i = 0; i < routine->count; i++) {
		struct bpf_insn instruction = routine->instructions[i];

		if (offload_loads_map(&instruction))
			instruction.imm = map;
		emit(code, instruction);
	}
}

/* Goes on only with a datagram for one of the ports, at one of this host's addresses. */
static void emit_sieve(struct offload_code *code, const struct offload_program *program)
{
	struct label has_port = { 0 };
	struct label is_own = { 0 };

	emit_field(code, PORT, BPF_H, port);
	for (size_t i = 0; i < program->flow_count; i++)
		emit_port_test(code, BPF_JEQ, PORT, program->flows[i].port, &has_port);
	emit_not_taken(code);
	place(code, &has_port);
	emit_field(code, HOST, BPF_DW, destination[0]);
	emit_field(code, HOST + 1, BPF_DW, destination[1]);
	for (size_t i = 0; i < program->own->count; i++) {
		struct label differs = { 0 };

		emit_half_test(code, BPF_JNE, program->own->hosts[i], 1, &differs);
		emit_half_test(code, BPF_JEQ, program->own->hosts[i], 0, &is_own);
		place(code, &differs);
	}
	emit_not_taken(code);
	place(code, &is_own);
}

static void emit_flow(struct offload_code *code, const struct offload_flow *flow)
{
	struct label next = { 0 };

	emit_port_test(code, BPF_JNE, PORT, flow->port, &next);
	for (uint8_t half = 0; flow->from && half < 2; half++)
		emit_half_test(code, BPF_JNE, flow->from->host, half, &next);
	if (flow->from && flow->from->port) {
		emit_field(code, SCRATCH, BPF_H, source_port);
		emit_port_test(code, BPF_JNE, SCRATCH, flow->from->port, &next);
	}
	emit_routine(code, &flow->code, flow->state);
	place(code, &next);
}

static int specificity(const struct offload_flow *flow)
{
	return flow->from ? 1 + (flow->from->port != 0) : 0;
}

/* Gives the place of the first flow's code. */
static size_t emit_selector(struct offload_code *code, const struct offload_program *program)
{
	size_t first = SIZE_MAX;

	if (program->flow_count && program->own->count) {
		emit_sieve(code, program);
		emit_field(code, HOST, BPF_DW, source[0]);
		emit_field(code, HOST + 1, BPF_DW, source[1]);
		for (int rank = 2; rank >= 0; rank--) {
			for (size_t i = 0; i < program->flow_count; i++) {
				if (specificity(&program->flows[i]) != rank)
					continue;
				emit_flow(code, &program->flows[i]);
				first = i ? first : code->count - program->flows[0].code.count;
			}
		}
	}
	emit_not_taken(code);
	return first;
}

/* Writes the entry, with room behind it for the rest. Its one call is that of the selector. */
static int begin(struct offload_code *code, const struct offload_program *program)
{
	const struct spinet_blob *blob = spinet_embedded_offload_entry();
	__attribute__((cleanup(object_close))) struct object object = {};
	struct offload_code entry = { 0 };
	size_t first;
	int error = object_open(&object, "the offload runtime", blob->data, blob->size);

	if (!error)
		error = offload_extract(&object, "spin_nic_entry", &entry, &first);

	AUTO_FREE struct bpf_insn *instructions = entry.instructions;
	size_t room = entry.count + BASE_COST + HOST_COST * program->own->count;

	if (error)
		return error;
	for (size_t i = 0; i < program->flow_count; i++)
		room += FLOW_COST + program->flows[i].code.count;
	code->instructions = calloc(room, sizeof(*instructions));
	if (!code->instructions)
		return spinet_fail(ENOMEM, "out of memory");
	for (size_t i = 0; i < entry.count; i++) {
		if (instructions[i].code == CODE_CALL && instructions[i].src_reg == BPF_PSEUDO_CALL)
			instructions[i].imm = (int32_t)(entry.count - i - 1);
	}
	emit_routine(code, &entry, program->counters);
	return 0;
}

/* The log lists instructions as "N: (CODE) ...", then has the complaint, then statistics. */
static int explain(char *log, int error, size_t *at)
{
	const char *complaint = strerror(-error);
	AUTO_FREE char *whole = strdup(log);

	for (char *rest = log, *line; (line = strsep(&rest, "\n"));) {
		char *end;
		const size_t number = strtoul(line, &end, 10);

		if (end > line && strncmp(end, ": (", 3) == 0)
			*at = number;
		if (end > line && *end == ':')
			complaint = strerror(-error);
		else if (line[0] && strncmp(line, "processed ", 10) != 0)
			complaint = line;
	}
	error = spinet_fail(error, "%s", complaint);
	if (whole && whole[0])
		spinet_keep_log(whole);
	return error;
}

int offload_load(struct offload_program *program)
{
	struct offload_code code = { 0 };
	const int error = begin(&code, program);
	AUTO_FREE struct bpf_insn *instructions = code.instructions;
	AUTO_FREE char *log = calloc(1, LOG_SIZE);
	size_t at = SIZE_MAX;

	program->refused_at = SIZE_MAX;
	if (error || !log)
		return error ? error : spinet_fail(ENOMEM, "out of memory");

	/* libbpf asks for the log only after a failure. */
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_ifindex = program->ifindex,
		    .expected_attach_type = BPF_XDP, .log_buf = log, .log_size = LOG_SIZE);
	const size_t first = emit_selector(&code, program);
	const int loaded = bpf_prog_load(BPF_PROG_TYPE_XDP, "spinet_offload", "Dual BSD/GPL",
					 instructions, code.count, &options);

	if (loaded >= 0)
		return loaded;

	const int failure = explain(log, loaded, &at);

	if (first != SIZE_MAX && at - first < program->flows[0].code.count)
		program->refused_at = at - first;
	return failure;
}

int offload_create_map(uint32_t ifindex, const char *name, uint32_t size)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_ifindex = ifindex);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), (size + 7) & ~7U, 1,
			      &options);
}
