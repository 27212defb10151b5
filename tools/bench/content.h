/* The bytes that benchmarks send, and the check on what arrives. */
#ifndef SPINET_BENCH_CONTENT_H
#define SPINET_BENCH_CONTENT_H

#include <stdint.h>

/* Zeros for a socket peer, in huge pages where there are any. Returns NULL, or what free() takes.
 */
uint8_t *content_alloc(uint64_t size);

/* Random bytes, none of them 0, so that a cleared buffer matches nowhere. */
void content_fill(uint8_t *bytes, uint64_t size);

/* Fails at the first difference. */
int content_check(const uint8_t *found, const uint8_t *expected, uint64_t size);
int content_check_word(uint64_t found, uint64_t expected);

/* The same. Then it clears `found`, so that nothing stale passes next time. */
int content_check_and_clear(uint8_t *found, const uint8_t *expected, uint64_t size);

#endif
