/* The changes that the plain commands and the meta commands have in common. */
#ifndef SPINET_KV_ITEMS_H
#define SPINET_KV_ITEMS_H

#include "kv/line.h"

#define NO_ROOM "SERVER_ERROR out of memory storing object"

/* Of an item, for the meta commands. */
enum mark {
	MARK_STALE = 1,
	MARK_PROMISED = 2, /* a client has been told to replace it */
	MARK_BINARY = 4,   /* its key came in base64 */
};

static inline bool storage_extends(enum storage kind)
{
	return kind == STORE_APPEND || kind == STORE_PREPEND;
}

struct storage_order {
	enum storage kind;
	struct text key;
	struct text value;
	uint32_t flags;
	uint16_t marks;
	uint64_t expires;
	bool compares;
	bool takes_older; /* a `unique` that is out of date stores a stale item */
	uint64_t unique;  /* afterwards, the new item's or 0 */
};

/* Gives the plain command's reply, or NULL while the value is still to come. */
const char *items_store(struct line *line, struct storage_order *order);

/* Says whether the key had a live item. */
bool items_remove(struct table *table, struct text key);

#define DIGITS_SIZE 24

/* Under the lock. Gives `digits`, with the new number; or the plain command's refusal. */
const char *items_count(struct table *table, struct entry *entry, uint64_t amount, bool is_up,
			char digits[DIGITS_SIZE]);

#endif
