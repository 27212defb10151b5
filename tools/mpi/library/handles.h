/* Finding what the library knows of one of MPI's handles. Any thread may make any call. */
#ifndef SPINET_MPI_LIBRARY_HANDLES_H
#define SPINET_MPI_LIBRARY_HANDLES_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* It begins what is known. */
struct handle {
	uintptr_t key;
	struct handle *next;
};

struct handles {
	pthread_mutex_t lock;
	struct handle **buckets;
	size_t capacity; /* 0, or a power of two */
	size_t count;
};

#define HANDLES_EMPTY                             \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

void handles_add(struct handles *handles, struct handle *handle, uintptr_t key);

/* Each gives NULL if it is not there. */
void *handles_find(struct handles *handles, uintptr_t key);
void *handles_remove(struct handles *handles, uintptr_t key);

#endif
