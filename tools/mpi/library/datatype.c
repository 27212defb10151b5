/* What is known of each type that the program has used. */
#include "mpi/library/datatype.h"

#include <string.h>

static struct handles known = HANDLES_EMPTY;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const struct spinet_datatype *translation_of(struct datatype *type)
{
	if (type->is_translated)
		return type->translation;

	struct spinet_datatype *made = datatype_translate(type->handle);

	/* MPIs differ on odd types, and the program's is right. */
	if (made && (spinet_datatype_size(made) != (uint64_t)type->size ||
		     spinet_datatype_true_lower_bound(made) != type->true_lower_bound ||
		     spinet_datatype_true_extent(made) != (uint64_t)type->true_extent))
		spinet_datatype_free(take_pointer(&made));
	type->is_translated = true;
	type->translation = made;
	return made;
}

static struct datatype *measure(MPI_Datatype handle)
{
	struct datatype *type = host_take(sizeof(*type));
	MPI_Count lower_bound;

	*type = (struct datatype){ .handle = handle };
	PMPI_Type_size_x(handle, &type->size);
	PMPI_Type_get_extent_x(handle, &lower_bound, &type->extent);
	PMPI_Type_get_true_extent_x(handle, &type->true_lower_bound, &type->true_extent);
	type->is_dense = type->size == type->true_extent && translation_of(type) &&
			 spinet_datatype_blocks(type->translation) == 1;
	return type;
}

struct datatype *datatype_hold(MPI_Datatype handle)
{
	pthread_mutex_lock(&lock);

	struct datatype *type = handles_find(&known, (uintptr_t)handle);

	if (!type) {
		type = measure(handle);
		handles_add(&known, &type->key, (uintptr_t)handle);
	}
	type->users++;
	pthread_mutex_unlock(&lock);
	return type;
}

static void forget(struct datatype *type)
{
	if (type->layout && job.is_offloaded)
		layout_release(type->layout);
	if (type->translation)
		spinet_datatype_free(type->translation);
	free(type->runs);
	free(type);
}

void datatype_drop(struct datatype *type)
{
	pthread_mutex_lock(&lock);

	const bool is_over = --type->users == 0 && type->is_freed;

	pthread_mutex_unlock(&lock);
	if (is_over) {
		NATIVE(Type_free)(&type->handle);
		forget(type);
	}
}

CALL(Type_free, MPI_Datatype *handle)
{
	pthread_mutex_lock(&lock);

	struct datatype *type = handle ? handles_remove(&known, (uintptr_t)*handle) : NULL;
	const bool is_in_use = type && type->users > 0;

	if (is_in_use) {
		type->is_freed = true;
		*handle = MPI_DATATYPE_NULL;
	}
	pthread_mutex_unlock(&lock);
	if (is_in_use)
		return MPI_SUCCESS;
	if (type)
		forget(type);
	return NATIVE(Type_free)(handle);
}

struct spinet_committed_type *datatype_layout(struct datatype *type)
{
	pthread_mutex_lock(&lock);
	if (!type->layout && translation_of(type))
		type->layout = layout_commit(type->translation, -type->true_lower_bound);

	struct spinet_committed_type *layout = type->layout;

	pthread_mutex_unlock(&lock);
	return layout;
}

/* MPI shows where a type's bytes are only by moving them. So it packs their own offsets. */
static uint64_t *find_offsets(struct datatype *type)
{
	const uint64_t span = (uint64_t)type->true_extent;
	const uint64_t size = (uint64_t)type->size;
	uint64_t *offsets = memset(host_take(size * sizeof(*offsets)), 0, size * sizeof(*offsets));
	AUTO_FREE uint8_t *digits = host_take(span);
	AUTO_FREE uint8_t *packed = host_take(size);
	const struct buffer element = { digits - type->true_lower_bound, 1, type };

	for (uint32_t shift = 0; shift < 64 && span >> shift; shift += 8) {
		for (uint64_t i = 0; i < span; i++)
			digits[i] = (uint8_t)(i >> shift);
		buffer_pack(&element, packed);
		for (uint64_t i = 0; i < size; i++)
			offsets[i] |= (uint64_t)packed[i] << shift;
	}
	return offsets;
}

static void find_runs(struct datatype *type)
{
	AUTO_FREE uint64_t *offsets = find_offsets(type);
	size_t count = 0;

	for (MPI_Count i = 0; i < type->size; i++)
		count += i == 0 || offsets[i] != offsets[i - 1] + 1;
	type->runs = host_take(count * sizeof(*type->runs));
	for (MPI_Count i = 0; i < type->size; i++) {
		if (i == 0 || offsets[i] != offsets[i - 1] + 1)
			type->runs[type->run_count++] =
				(struct run){ type->true_lower_bound + (int64_t)offsets[i], 0 };
		type->runs[type->run_count - 1].length++;
	}
}

const struct run *datatype_runs(struct datatype *type, size_t *count)
{
	static pthread_mutex_t runs_lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&runs_lock);
	if (!type->runs && type->is_dense) {
		type->runs = host_take(sizeof(*type->runs));
		type->runs[type->run_count++] =
			(struct run){ type->true_lower_bound, (uint64_t)type->size };
	} else if (!type->runs) {
		find_runs(type);
	}
	pthread_mutex_unlock(&runs_lock);
	*count = type->run_count;
	return type->runs;
}
