/* Long seeded loops run in full in the plain build, and a tenth of the way under the sanitizers. */
#ifndef SPINET_TESTS_ROUNDS_H
#define SPINET_TESTS_ROUNDS_H

#ifdef SANITIZED
#define ROUNDS(count) ((count) / 10)
#else
#define ROUNDS(count) (count)
#endif

#endif
