/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <internal/table.h>

#include <linux/bpf.h>
#include <search.h>
#include <string.h>
#include <sys/queue.h>

#include <internal/cleanup.h>

/* A tree, unlike a hash, has no keys that a peer could choose to make it slow. */
struct key {
	const void *bytes;
	uint32_t size;
};

struct element {
	struct key key; /* first, as it is what the tree holds; its bytes follow the value */
	TAILQ_ENTRY(element) by_age;
	uint64_t value[];
};

struct table {
	struct table_shape shape;
	uint32_t users;
	uint32_t count;
	uint8_t *array; /* NULL for the other types */
	void *tree;
	TAILQ_HEAD(, element) elements;
};

static size_t stride(const struct table *table)
{
	return ((size_t)table->shape.value_size + 7) / 8 * 8;
}

static int compare_keys(const void *first, const void *second)
{
	const struct key *a = first;
	const struct key *b = second;

	return memcmp(a->bytes, b->bytes, a->size);
}

struct table *table_create(const struct table_shape *shape)
{
	AUTO_FREE struct table *table = malloc(sizeof(*table));

	if (!table)
		return NULL;
	*table = (struct table){ .shape = *shape, .users = 1 };
	TAILQ_INIT(&table->elements);
	if (shape->type != BPF_MAP_TYPE_ARRAY)
		return take_pointer(&table);
	table->array = calloc(shape->entries, stride(table));
	return table->array ? take_pointer(&table) : NULL;
}

struct table *table_share(struct table *table)
{
	table->users++;
	return table;
}

static void remove_element(struct table *table, struct element *element)
{
	if (element->key.size)
		tdelete(&element->key, &table->tree, compare_keys);
	TAILQ_REMOVE(&table->elements, element, by_age);
	table->count--;
	free(element);
}

void table_clear(struct table *table)
{
	for (struct element *next = TAILQ_FIRST(&table->elements); next;) {
		struct element *element = next;

		next = TAILQ_NEXT(element, by_age);
		remove_element(table, element);
	}
}

void table_release(struct table *table)
{
	if (!table || --table->users)
		return;
	table_clear(table);
	free(table->array);
	free(table);
}

const struct table_shape *table_shape(const struct table *table)
{
	return &table->shape;
}

static struct element *find_element(const struct table *table, const void *bytes)
{
	const struct key key = { bytes, table->shape.key_size };
	struct element *const *found = key.size ? tfind(&key, &table->tree, compare_keys) : NULL;

	return found ? *found : NULL;
}

void *table_find(struct table *table, const void *key)
{
	if (table->array) {
		const uint32_t index = *(const uint32_t *)key;

		return index < table->shape.entries ? table->array + index * stride(table) : NULL;
	}

	struct element *element = find_element(table, key);

	if (element && table->shape.type == BPF_MAP_TYPE_LRU_HASH) {
		TAILQ_REMOVE(&table->elements, element, by_age);
		TAILQ_INSERT_TAIL(&table->elements, element, by_age);
	}
	return element ? element->value : NULL;
}

static int add_element(struct table *table, const void *key, const void *value)
{
	const uint32_t key_size = table->shape.key_size;
	AUTO_FREE struct element *element = calloc(1, sizeof(*element) + stride(table) + key_size);

	if (!element)
		return -ENOMEM;
	memcpy(element->value, value, table->shape.value_size);
	if (key_size) {
		element->key = (struct key){
			memcpy((uint8_t *)element->value + stride(table), key, key_size), key_size
		};
		if (!tsearch(&element->key, &table->tree, compare_keys))
			return -ENOMEM;
	}

	struct element *added = take_pointer(&element);

	TAILQ_INSERT_TAIL(&table->elements, added, by_age);
	table->count++;
	return 0;
}

int table_put(struct table *table, const void *key, const void *value, uint64_t flags)
{
	void *known = table_find(table, key);

	if (known && flags == BPF_NOEXIST)
		return -EEXIST;
	if (known) {
		memcpy(known, value, table->shape.value_size);
		return 0;
	}
	if (table->count == table->shape.entries && table->shape.type == BPF_MAP_TYPE_LRU_HASH)
		remove_element(table, TAILQ_FIRST(&table->elements));
	if (table->array || table->count == table->shape.entries)
		return -E2BIG;
	return add_element(table, key, value);
}

int table_delete(struct table *table, const void *key)
{
	struct element *element = find_element(table, key);

	if (!element)
		return -ENOENT;
	remove_element(table, element);
	return 0;
}

bool table_pop(struct table *table, void *value)
{
	struct element *oldest = TAILQ_FIRST(&table->elements);

	if (!oldest)
		return false;
	memcpy(value, oldest->value, table->shape.value_size);
	remove_element(table, oldest);
	return true;
}

void table_visit(const struct table *table, table_visitor *visit, void *context)
{
	const struct element *element;

	TAILQ_FOREACH(element, &table->elements, by_age)
	visit(element->key.bytes, element->value, context);
}
