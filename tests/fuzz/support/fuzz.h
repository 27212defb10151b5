/* What the targets share. */
#ifndef SPINET_TESTS_FUZZ_H
#define SPINET_TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <internal/cleanup.h>

/* A target defines the first, and may define the second. Both return 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* libFuzzer's own changes to bytes, for a target that defines LLVMFuzzerCustomMutator(). */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Ends the run, and so keeps its input, unless a property holds. */
#define require(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* The input up to its first NUL, in memory of just that size, which the caller frees. */
char *fuzz_text(const uint8_t *data, size_t size);

/* Call it before a call of the library, so that refused() cannot take an old error for its own. */
void forget_error(void);

/* Whether a call failed. If it did, it must have left an error text as <spinet/base.h> describes.
 */
bool refused(int result);

#endif
