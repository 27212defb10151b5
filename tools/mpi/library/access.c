/* Single puts, gets and atomics on a window. */
#include <string.h>
#include <sys/param.h>

#include "mpi/library/window.h"

/* Of an endpoint's 1,024 sends, and shared with the other ranks of its node. */
#define MOST_ACCESSES 64

enum access_kind {
	ACCESS_WRITE,
	ACCESS_READ,
	ACCESS_ATOMIC,
};

struct access {
	struct listener listener;
	struct errand errand;
	enum access_kind kind;
	uint64_t offset;
	uint64_t length;
	uint8_t *place; /* in the heap */
	bool owns_place;
	uint8_t *result; /* gets a read's bytes from there, or an atomic's old word; or NULL */
	const struct spinet_combination *combination;
	const struct spinet_atomic *atomic;
};

static uint32_t unfinished; /* under transport_lock() */

static void hear(struct listener *listener, const struct spinet_event *event)
{
	struct access *access = (struct access *)listener;
	const uint32_t half = (uint32_t)event->value;
	const void *word = access->length == sizeof(half) ? (const void *)&half : &event->value;

	if (event->kind != SPINET_EVENT_DELIVERED)
		return;
	if (event->status != SPINET_OK)
		transport_die("an access to a window of rank %d has failed: %s",
			      access->errand.target->job_rank, spinet_status_text(event->status));
	if (access->result)
		memcpy(access->result, access->kind == ACCESS_READ ? access->place : word,
		       access->length);
	if (access->owns_place)
		memory_give_locked(access->place);
	unfinished--;
	if (access->errand.accesses)
		--*access->errand.accesses;
	access->errand.target->accesses--;
	free(access);
}

static spinet_operation call_node(struct spinet_endpoint *endpoint, struct access *access)
{
	SPINET_OPTIONS(spinet_send_options, options, .context = access);
	const spinet_peer peer = transport_peer(access->errand.target->job_rank);
	const uint32_t region = (uint32_t)access->errand.target->exposure.region;

	if (access->kind == ACCESS_ATOMIC)
		return spinet_atomic(endpoint, peer, access->atomic, NULL, region, access->offset,
				     &options);
	if (access->kind == ACCESS_READ)
		return spinet_get(endpoint, peer, access->place, access->length, region,
				  access->offset, &options);
	if (access->combination)
		return spinet_accumulate(endpoint, peer, access->place, access->length, region,
					 access->offset, access->combination->operation,
					 access->combination->element, &options);
	return spinet_put(endpoint, peer, access->place, access->length, region, access->offset,
			  &options);
}

static bool try_start(struct access *access)
{
	struct spinet_endpoint *endpoint = transport_lock();
	const spinet_operation operation =
		unfinished < MOST_ACCESSES ? call_node(endpoint, access) : -EAGAIN;

	if (operation < 0 && operation != -EAGAIN)
		transport_die("%s", spinet_error());
	if (operation > 0) {
		unfinished++;
		access->errand.target->accesses++;
		if (access->errand.accesses)
			++*access->errand.accesses;
	}
	transport_unlock();
	return operation > 0;
}

static void start(const struct access *plan)
{
	struct access *access = host_take(sizeof(*access));

	*access = *plan;
	access->listener.hear = hear;
	WAIT_UNTIL(try_start(access));
}

static void start_at(struct access plan, uint8_t *place, uint8_t *origin)
{
	plan.place = place;
	if (place != origin && plan.kind == ACCESS_WRITE)
		memcpy(place, origin, plan.length);
	else if (place != origin)
		plan.result = origin;
	start(&plan);
}

static void go_through_room(struct access plan, uint8_t *origin)
{
	struct window *window = plan.errand.target->window;
	const uint64_t length = plan.length;
	atomic_uint accesses = 0;

	plan.errand.accesses = &accesses;
	pthread_mutex_lock(&window->room_lock);
	for (uint64_t done = 0; done < length; done += WINDOW_ROOM, plan.offset += WINDOW_ROOM) {
		plan.length = MIN(length - done, WINDOW_ROOM);
		start_at(plan, window->room, origin + done);
		WAIT_UNTIL(atomic_load(&accesses) == 0);
	}
	pthread_mutex_unlock(&window->room_lock);
}

static void move(struct errand *errand, struct access plan, uint8_t *origin)
{
	plan.errand = *errand;
	if (heap_has(origin, plan.length))
		return start_at(plan, origin, origin);

	uint8_t *stage = heap_take(plan.length);

	errand->way = MAX(errand->way, stage ? WAY_STAGED : WAY_HELD);
	plan.owns_place = stage != NULL;
	if (stage)
		start_at(plan, stage, origin);
	else
		go_through_room(plan, origin);
}

void access_write(struct errand *errand, uint64_t offset, const uint8_t *data, uint64_t length,
		  const struct spinet_combination *combination)
{
	const struct access plan = {
		.kind = ACCESS_WRITE, .offset = offset, .length = length, .combination = combination
	};

	move(errand, plan, (uint8_t *)data);
}

void access_read(struct errand *errand, uint64_t offset, uint8_t *data, uint64_t length)
{
	move(errand, (struct access){ .kind = ACCESS_READ, .offset = offset, .length = length },
	     data);
}

void access_atomic(struct errand *errand, uint64_t offset, const struct spinet_atomic *atomic,
		   void *old)
{
	start(&(struct access){ .errand = *errand,
				.kind = ACCESS_ATOMIC,
				.offset = offset,
				.length = atomic->bytes,
				.result = old,
				.atomic = atomic });
}

uint64_t access_word(struct target *target, uint64_t offset, const struct spinet_atomic *atomic)
{
	atomic_uint accesses = 0;
	uint64_t word = 0;
	uint32_t half = 0;

	access_atomic(&(struct errand){ .target = target, .accesses = &accesses }, offset, atomic,
		      atomic->bytes == sizeof(half) ? (void *)&half : &word);
	WAIT_UNTIL(atomic_load(&accesses) == 0);
	return word | half;
}

void access_flush(const struct target *target)
{
	WAIT_UNTIL(target->accesses == 0);
}
