/* Sends numbered Ethernet frames across a lab, and says what became of them. */
#ifndef SPINET_TESTS_LAB_PROBE_H
#define SPINET_TESTS_LAB_PROBE_H

#include "lab/lab.h"

struct probe {
	uint32_t from;
	uint32_t to;
	uint32_t frames; /* their lengths go evenly from the shortest to the longest */
	uint32_t mtu;
};

struct probe_result {
	uint32_t arrived;
	uint32_t missing;
	uint32_t repeated;
	uint32_t late;	    /* first arrived after a frame that was sent later */
	uint32_t flipped;   /* exactly one bit differs */
	uint32_t mangled;   /* more than that differs */
	uint64_t signature; /* of which frames were missing or flipped */
};

/* Fails the running test if the lab cannot be used. */
struct probe_result probe_lab(const struct lab *lab, const struct probe *probe);

#endif
