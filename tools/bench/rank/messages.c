/* Sends and receives. The leader posts each receive, and then tells the follower to send. */
#include "bench/content.h"
#include "bench/rank/rank.h"
#include "bench/workloads/shapes.h"

#define DATA_TAG 1
#define STOP	 0

/* Both ranks read one clock. The follower keeps its reading back until it is out of the way. */
static uint64_t time_receive(const struct rank *rank, void *buffer, MPI_Datatype type, uint32_t tag)
{
	MPI_Request request;
	uint64_t end_ns;

	MPI_Irecv(buffer, 1, type, FOLLOWER, (int)tag, WORLD, &request);
	rank_tell(rank, tag);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	end_ns = now_ns();
	rank_tell(rank, tag);
	return end_ns - rank_hear(rank);
}

/* With no message, each holds its tag. */
static void send_when_told(const struct rank *rank, const void *message, int count,
			   MPI_Datatype type)
{
	for (uint64_t tag; (tag = rank_hear(rank)) != STOP;) {
		const uint64_t start_ns = now_ns();

		MPI_Send(message ? message : &tag, count, type, LEADER, (int)tag, WORLD);
		rank_hear(rank);
		rank_tell(rank, start_ns);
	}
}

/* ---- latency ---- */

void rank_latency(struct rank *rank)
{
	if (!rank->leads) {
		for (uint64_t word; (word = rank_hear(rank)) != STOP;)
			rank_tell(rank, word);
		return;
	}
	for (struct pace pace = rank_pace(rank); pace_step(&pace);) {
		const uint64_t start_ns = now_ns();

		rank_tell(rank, pace.steps);
		rank_expect_word(rank_hear(rank), pace.steps);
		rank_record(rank, &pace, 0, as_us(now_ns() - start_ns), 2 * sizeof(uint64_t));
	}
	rank_tell(rank, STOP);
}

/* ---- datatypes ---- */

static MPI_Datatype basic_type(const struct shape_array *array)
{
	return array->element == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
}

static MPI_Datatype layer_type(const struct layer *layer, MPI_Datatype inner)
{
	const int count = (int)layer->count;
	const int length = (int)layer->length;
	int32_t indices[SHAPE_MOST_INDICES];
	MPI_Datatype type;

	switch (layer->constructor) {
	case LAYER_CONTIGUOUS:
		MPI_Type_contiguous(count, inner, &type);
		break;
	case LAYER_VECTOR:
		MPI_Type_vector(count, length, (int)layer->stride, inner, &type);
		break;
	case LAYER_HVECTOR:
		MPI_Type_create_hvector(count, length, layer->stride, inner, &type);
		break;
	case LAYER_RESIZED:
		MPI_Type_create_resized(inner, 0, layer->stride, &type);
		break;
	default:
		rank_require(shape_indices(layer, indices) == 0);
		MPI_Type_create_indexed_block(count, length, indices, inner, &type);
	}
	return type;
}

static MPI_Datatype array_type(const struct shape_array *array)
{
	MPI_Datatype type = basic_type(array);

	for (size_t i = 0; i < SHAPE_MOST_LAYERS && array->layers[i].constructor; i++) {
		MPI_Datatype inner = type;

		type = layer_type(&array->layers[i], inner);
		if (i > 0)
			MPI_Type_free(&inner);
	}
	return type;
}

static MPI_Datatype shape_type(const struct shape *shape, const struct shape_map *map)
{
	MPI_Datatype types[SHAPE_MOST_ARRAYS];
	MPI_Aint starts[SHAPE_MOST_ARRAYS];
	int lengths[SHAPE_MOST_ARRAYS];
	MPI_Datatype type;

	if (map->arrays == 1)
		return array_type(shape->arrays[0]);
	for (uint32_t i = 0; i < map->arrays; i++) {
		types[i] = array_type(shape->arrays[i]);
		starts[i] = map->starts[i];
		lengths[i] = 1;
	}
	MPI_Type_create_struct((int)map->arrays, lengths, starts, types, &type);
	for (uint32_t i = 0; i < map->arrays; i++)
		MPI_Type_free(&types[i]);
	return type;
}

static void receive_shape(struct rank *rank, uint32_t series, uint8_t *buffer,
			  const uint8_t *message)
{
	const struct shape *shape = &application_shapes[series];
	SCOPED(shape_map_free) struct shape_map map = {};
	MPI_Datatype type;

	rank_require(shape_map_make(&map, shape) == 0);
	type = shape_type(shape, &map);
	MPI_Type_commit(&type);
	for (struct pace pace = rank_pace(rank); pace_step(&pace);) {
		const uint64_t took_ns = time_receive(rank, buffer, type, DATA_TAG);

		rank_require(shape_check_and_clear(&map, buffer, message) == 0);
		rank_record(rank, &pace, series, as_gbps(shape->length, took_ns), shape->length);
	}
	rank_require(shape_check_gaps(&map, buffer) == 0);
	rank_tell(rank, STOP);
	MPI_Type_free(&type);
}

void rank_datatypes(struct rank *rank)
{
	AUTO_FREE uint8_t *message = content_alloc(SHAPE_MOST_LENGTH);
	AUTO_FREE uint8_t *buffer = rank->leads ? content_alloc(SHAPE_MOST_SPAN) : NULL;

	rank_require(message && (buffer || !rank->leads));
	content_fill(message, SHAPE_MOST_LENGTH);
	for (uint32_t i = 0; i < SHAPES; i++) {
		const struct shape *shape = &application_shapes[i];

		if (rank->quick && !shape->in_quick)
			continue;
		if (rank->leads)
			receive_shape(rank, i, buffer, message);
		else
			send_when_told(rank, message,
				       (int)(shape->length / shape->arrays[0]->element),
				       basic_type(shape->arrays[0]));
	}
}

/* ---- rate. The leader's word is the number in a window's first message. ---- */

static void wait_for_window(MPI_Request *requests)
{
	MPI_Waitall(RATE_WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void receive_window(const struct rank *rank, uint64_t first)
{
	MPI_Request requests[RATE_WINDOW];
	uint64_t words[RATE_WINDOW] = {};

	for (size_t i = 0; i < RATE_WINDOW; i++)
		MPI_Irecv(&words[i], 1, MPI_UINT64_T, FOLLOWER, DATA_TAG, WORLD, &requests[i]);
	rank_tell(rank, first);
	wait_for_window(requests);
	for (size_t i = 0; i < RATE_WINDOW; i++)
		rank_expect_word(words[i], first + i);
}

static void send_windows(const struct rank *rank)
{
	MPI_Request requests[RATE_WINDOW];
	uint64_t words[RATE_WINDOW];

	for (uint64_t first; (first = rank_hear(rank)) != STOP;) {
		for (size_t i = 0; i < RATE_WINDOW; i++) {
			words[i] = first + i;
			MPI_Isend(&words[i], 1, MPI_UINT64_T, LEADER, DATA_TAG, WORLD,
				  &requests[i]);
		}
		wait_for_window(requests);
	}
}

void rank_rate(struct rank *rank)
{
	uint64_t first = 1;

	if (!rank->leads)
		return send_windows(rank);
	for (struct pace pace = rank_pace(rank); pace_step(&pace);) {
		const uint64_t start_ns = now_ns();

		for (size_t i = 0; i < RATE_WINDOWS; i++, first += RATE_WINDOW)
			receive_window(rank, first);
		rank_record(rank, &pace, 0, rate_of(now_ns() - start_ns),
			    RATE_WINDOWS * RATE_WINDOW * sizeof(uint64_t));
	}
	rank_tell(rank, STOP);
}

/* ---- matching. The other receives get their messages at the end. ---- */

static void receive_behind_others(struct rank *rank, enum matching_series series)
{
	static MPI_Request requests[MATCHING_MOST];
	static uint64_t words[MATCHING_MOST];
	const uint32_t others = matching_others(series);

	for (uint32_t tag = 1; tag <= others; tag++)
		MPI_Irecv(&words[tag], 1, MPI_UINT64_T, FOLLOWER, (int)tag, WORLD, &requests[tag]);
	for (struct pace pace = rank_pace(rank); pace_step(&pace);) {
		const uint32_t tag = matching_tag(pace.steps);
		const uint64_t took_ns = time_receive(rank, &words[0], MPI_UINT64_T, tag);

		rank_expect_word(words[0], tag);
		rank_record(rank, &pace, series, as_us(took_ns), sizeof(uint64_t));
	}
	rank_tell(rank, STOP);
	for (uint32_t tag = 1; tag <= others; tag++) {
		MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
		rank_expect_word(words[tag], tag);
	}
}

static void send_past_others(const struct rank *rank, enum matching_series series)
{
	send_when_told(rank, NULL, 1, MPI_UINT64_T);
	for (uint64_t tag = 1; tag <= matching_others(series); tag++)
		MPI_Send(&tag, 1, MPI_UINT64_T, LEADER, (int)tag, WORLD);
}

void rank_matching(struct rank *rank)
{
	for (enum matching_series series = 0; series < MATCHING_SERIES; series++) {
		if (rank->leads)
			receive_behind_others(rank, series);
		else
			send_past_others(rank, series);
	}
}
