/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a BPF map is to the runtime in a process: an array, a hash, an LRU hash or a queue. */
#ifndef SPINET_INTERNAL_TABLE_H
#define SPINET_INTERNAL_TABLE_H

#include <stdbool.h>
#include <stdint.h>

struct table_shape {
	uint32_t type; /* an enum bpf_map_type */
	uint32_t entries;
	uint32_t key_size;
	uint32_t value_size;
};

struct table;

/* NULL if memory is short. A table is freed when each create and share has had its release. */
struct table *table_create(const struct table_shape *shape);
struct table *table_share(struct table *table);
void table_release(struct table *table);

const struct table_shape *table_shape(const struct table *table);

/* The value, aligned to 8 bytes, or NULL. It stays where it is until it is deleted. */
void *table_find(struct table *table, const void *key);

/* `flags` is BPF_ANY or BPF_NOEXIST; a queue takes no key. Fails with -EEXIST, -E2BIG, -ENOMEM. */
int table_put(struct table *table, const void *key, const void *value, uint64_t flags);
int table_delete(struct table *table, const void *key);
void table_clear(struct table *table);
bool table_pop(struct table *table, void *value);

/* For the hashes, from the oldest element on. `visit` must not change the table. */
typedef void table_visitor(const void *key, const void *value, void *context);
void table_visit(const struct table *table, table_visitor *visit, void *context);

#endif
