/* `spinet demo`: a file through broadcast, unpack and rendezvous. Failures are said, and give -1.
 */
#ifndef SPINET_DEMO_DEMO_H
#define SPINET_DEMO_DEMO_H

#include <limits.h>
#include <sys/types.h>

#include "internal/cleanup.h"
#include "lab/interruptions.h"
#include "lab/support.h"

#define DEMO_HOSTS 4

#define demo_fail(...)	     (cli_note(__VA_ARGS__), -1)
#define demo_fail_errno(...) (lab_fail_errno(__VA_ARGS__), -1)

#define DEMO_WORDS(...) ((const char *const[]){ "spinet", __VA_ARGS__, NULL })

struct demo {
	struct lab lab;
	struct interruptions interruptions;
	char file[PATH_MAX]; /* absolute, so that it never looks like an option */
	uint64_t size;
	char scratch[PATH_MAX];	   /* the working directory, once it is made */
	pid_t running[DEMO_HOSTS]; /* a host's command, or 0 */
};

/* ---- hosts.c ---- */

/* Fails once a signal has asked for the end. */
int demo_go_on(const struct demo *demo);

/* Starts spinet on a host. Its standard output goes to the file `output`, unless that is NULL. */
int demo_start(struct demo *demo, uint32_t host, const char *output, const char *const *words);

/* Waits for all that were started, or until one fails. */
int demo_finish(struct demo *demo);

/* Waits until a host's endpoint has one of `what`: "receives" or "pending". */
int demo_await(struct demo *demo, uint32_t host, const char *what);

/* Ends those that still run. */
void demo_stop(struct demo *demo);

/* ---- files.c ---- */

/* Sets `file` and `size` from a path, or with NULL to a large program or library. */
int demo_choose_file(struct demo *demo, const char *path);

/* A folder in $TMPDIR with room for the copies, which becomes the working directory. */
int demo_make_scratch(struct demo *demo);
int demo_remove_scratch(const struct demo *demo);

int demo_write(const char *path, const void *bytes, uint64_t length);

/* Writes the file's first `length` bytes, with zeros where it has fewer. */
int demo_cut(const struct demo *demo, const char *path, uint64_t length);

/*
 * Checks that `copy` is `original` with `gap` zeros between each two blocks of `block` bytes, and
 * removes it.
 */
int demo_compare(const struct demo *demo, const char *copy, const char *original, uint64_t block,
		 uint64_t gap);

/* ---- scenes.c ---- */

/* The most bytes that the scenes have on disk at once. */
uint64_t demo_room(const struct demo *demo);

int demo_play(struct demo *demo);

#endif
