#include "mpi/library/handles.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/transport/transport.h"

#define FIRST_CAPACITY 64
#define GOLDEN_RATIO   UINT64_C(0x9e3779b97f4a7c15)

static struct handle **bucket_of(const struct handles *handles, uintptr_t key)
{
	return &handles->buckets[(key * GOLDEN_RATIO >> 32) & (handles->capacity - 1)];
}

static void insert(struct handles *handles, struct handle *handle)
{
	struct handle **bucket = bucket_of(handles, handle->key);

	handle->next = *bucket;
	*bucket = handle;
}

static void grow(struct handles *handles)
{
	struct handle **old = handles->buckets;
	const size_t old_capacity = handles->capacity;

	handles->capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;

	const size_t size = handles->capacity * sizeof(void *);

	handles->buckets = memset(host_take(size), 0, size);
	for (size_t i = 0; i < old_capacity; i++) {
		for (struct handle *handle = old[i], *next; handle; handle = next) {
			next = handle->next;
			insert(handles, handle);
		}
	}
	free(old);
}

void handles_add(struct handles *handles, struct handle *handle, uintptr_t key)
{
	handle->key = key;
	pthread_mutex_lock(&handles->lock);
	if (handles->count++ == handles->capacity)
		grow(handles);
	insert(handles, handle);
	pthread_mutex_unlock(&handles->lock);
}

static struct handle *look_up(struct handles *handles, uintptr_t key, bool removes)
{
	struct handle *found = NULL;

	pthread_mutex_lock(&handles->lock);
	if (handles->count) {
		struct handle **link = bucket_of(handles, key);

		while (*link && (*link)->key != key)
			link = &(*link)->next;
		found = *link;
		if (found && removes) {
			*link = found->next;
			handles->count--;
		}
	}
	pthread_mutex_unlock(&handles->lock);
	return found;
}

void *handles_find(struct handles *handles, uintptr_t key)
{
	return look_up(handles, key, false);
}

void *handles_remove(struct handles *handles, uintptr_t key)
{
	return look_up(handles, key, true);
}
