/* What middle.bpf.c and user space share. */
#ifndef SPINET_LAB_LAYOUT_H
#define SPINET_LAB_LAYOUT_H

#include <stdint.h>

/* Host i's port in the middle has the interface index MIDDLE_FIRST_INDEX + i. */
#define MIDDLE_PORTS	   64
#define MIDDLE_FIRST_INDEX 100
/* In a fabric, the middle stands between each host and its router, which is on this index + i. */
#define MIDDLE_FIRST_UPLINK 200
/* The two ends of the delay line's veth pair. */
#define MIDDLE_OUTLET_INDEX 3
#define MIDDLE_INLET_INDEX  4
/* The destination of a frame that goes to every port but its own. */
#define MIDDLE_FLOOD MIDDLE_PORTS

/*
 * A host's MAC address is this prefix and then its number twice: the switch needs no table, and
 * one flipped bit never makes another host's address.
 */
#define MIDDLE_MAC_PREFIX 0x02535000

/* XDP without fragments carries no frame longer than a page. */
#define MIDDLE_MAX_FRAME 4096

enum fault {
	FAULT_LOSS,
	FAULT_DUPLICATE,
	FAULT_REORDER,
	FAULT_CORRUPT,
	FAULT_KINDS,
};

/* Why a frame goes to the delay line. */
enum detour_reason {
	DETOUR_DUPLICATE,
	DETOUR_REORDER,
	DETOUR_LINK, /* for its delay and rate */
};

/* The delay line's. In all but the first, XDP must wake it for a frame. */
enum sleep {
	SLEEP_NONE_OR_SHORT,
	SLEEP_LONG,
	SLEEP_IDLE, /* it has no frame */
};

/* One direction between two hosts. XDP writes it; where all frames detour, not `passed`. */
struct middle_path {
	uint64_t entered;   /* atomic; numbers the frames from 1 */
	uint64_t passed;    /* the number of the latest frame that was not held back */
	uint64_t last_held; /* the number of the latest frame that was held back */
};

struct middle_state {
	/* Written before the program is attached. A chance is out of 2^32. */
	uint64_t chances[FAULT_KINDS];
	uint64_t seed;
	uint64_t bridged;
	uint64_t routed;
	uint64_t fabric;
	/* As in struct lab_link. */
	uint64_t delay_ns;
	uint64_t rate;
	uint64_t buffer;
	uint64_t ecn;
	/* The delay line sets this before it sleeps, and XDP clears it as it wakes it. */
	uint64_t sleep; /* an enum sleep */
	/* XDP adds to these atomically. */
	uint64_t lost;
	uint64_t corrupted;
	uint64_t overrun; /* and so does the delay line */
	/* Only the delay line writes these. */
	uint64_t duplicated;
	uint64_t reordered;
	uint64_t delayed;
	uint64_t overflowed;
	uint64_t marked;

	struct middle_path paths[MIDDLE_PORTS][MIDDLE_FLOOD + 1];
};

/* A frame on its way to the delay line. */
struct middle_record {
	uint64_t time_ns;
	uint64_t number;
	uint32_t reason; /* enum detour_reason */
	uint32_t source;
	uint32_t destination;
	uint32_t length;
	uint8_t bytes[];
};

/* Begins a UDP payload on the delay line's veth pair. A frame follows, and then padding. */
struct middle_label {
	uint16_t host;
	uint16_t length;
};

#endif
