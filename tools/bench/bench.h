/*
 * A benchmark is a file in benchmarks/ that defines a `struct benchmark`, and a line in command.c.
 * It runs in a process of its own, makes its labs (labs.h), lets contenders take turns (contest.h)
 * and reports rows (row.h). docs/benchmarks.md has the method.
 *
 * In this folder, a call that fails says why on standard error and returns a negative number.
 */
#ifndef SPINET_BENCH_BENCH_H
#define SPINET_BENCH_BENCH_H

#include <string.h>
#include <sys/types.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define BULK_LENGTH (32 * MIB)

/* No single wait for a peer or an event is longer. */
#define BENCH_PATIENCE_S 10

#define bench_fail(...)		      (cli_note(__VA_ARGS__), -1)
#define bench_fail_errno(format, ...) bench_fail(format ": %s", ##__VA_ARGS__, strerror(errno))

/* For a structure that is released in place, and may be while it is all zeros. */
#define SCOPED(release) __attribute__((cleanup(release)))

struct bench {
	const char *name; /* of the benchmark */
	uint32_t rounds;
	bool quick;
	const char *timeline; /* the path of an SVG file, or NULL */
	const struct pktgen_options *pktgen;

	/* The supervisor sets these. */
	pid_t owner;	    /* the supervising process, whose id is in the names of the labs */
	const char *folder; /* for its files; the owner removes it */
	FILE *rows;	    /* a JSON object a line, for the owner */
};

struct benchmark {
	const char *name;
	int (*run)(const struct bench *bench);
};

#endif
