/* Another's XDP program, named "squatter", that has a hook to itself and passes everything. */
#ifndef SPINET_TESTS_SQUATTER_H
#define SPINET_TESTS_SQUATTER_H

#include "support/bed.h"

void attach_squatter(uint32_t host, const char *interface, bool generic);

#endif
