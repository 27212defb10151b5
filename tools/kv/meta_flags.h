/* The key and the flags of a meta command, and the flags of its reply. */
#ifndef SPINET_KV_META_FLAGS_H
#define SPINET_KV_META_FLAGS_H

#include "kv/items.h"

struct meta {
	struct text key;
	struct text flags;
	bool has[128]; /* by letter */

	/* The flags' tokens. */
	uint64_t unique;       /* C */
	uint64_t amount;       /* D */
	uint64_t client_flags; /* F */
	uint64_t initial;      /* J */
	char mode;	       /* M */
	int32_t first_time;    /* N */
	int32_t recache_time;  /* R */
	int32_t time;	       /* T */

	char binary_key[KV_MAX_KEY];
};

/* The flags come after so many words. Gives NULL, or the error, which is `vague` if that is given.
 */
const char *meta_read(const struct line *line, size_t words, const char *vague, struct meta *meta);

/* What became of a command. */
struct outcome {
	const char *letters; /* of the flags that apply, beside k and O */
	struct kv_item *item;
	bool is_new;
	bool was_used;
	bool is_due; /* R has found that its time is short */
};

/* Adds the reply's flags to the output. N and T change the item on the way, so order matters. */
void meta_say_flags(const struct line *line, const struct meta *meta, struct outcome *outcome);

#endif
