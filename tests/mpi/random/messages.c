/*
 * A round of messages. Each rank posts some receives, starts its sends, makes its other receives,
 * and completes what is left. A send blocks only for a receive of the first kind.
 */
#include "mpi/random/random.h"

#define MOST_MESSAGES 24
#define MOST_REQUESTS (2 * MOST_MESSAGES + 4)
#define TAGS	      3
#define UNSENT_TAG    30000

struct message {
	int from;
	int to;
	int tag;
	int ints;
	bool is_taken;
	bool is_expected; /* its receive is posted before any send */
	struct dice dice;
	struct place place;
};

struct receive {
	struct message *message;
	int source;
	int tag;
	struct dice dice;
	struct place place;
	int request; /* or -1, and then */
	MPI_Status status;
	bool is_truncated;
};

struct round {
	MPI_Comm comm;
	int rank;
	bool meets_first; /* after the first receives, which allows ready sends */
	bool meets_last;  /* so no message of the next round can come early */
	int count;
	struct message messages[MOST_MESSAGES];
	struct receive receives[MOST_MESSAGES];
	int request_count;
	MPI_Request requests[MOST_REQUESTS];
};

/* ---- Drawing it ---- */

static bool fits(const struct message *message, int to, int source, int tag)
{
	return !message->is_taken && message->to == to &&
	       (source == MPI_ANY_SOURCE || source == message->from) &&
	       (tag == MPI_ANY_TAG || tag == message->tag);
}

/* Any source is allowed where only one can be meant. */
static void draw_receive(struct dice *dice, struct round *round, struct receive *receive)
{
	struct message *message;

	do
		message = &round->messages[roll(dice, round->count)];
	while (message->is_taken);

	const int to = message->to;
	const int from = message->from;

	receive->tag = roll(dice, 3) ? message->tag : MPI_ANY_TAG;
	receive->source = roll(dice, 2) && (round->meets_last || receive->tag != MPI_ANY_TAG) ?
				  MPI_ANY_SOURCE :
				  from;
	for (int i = 0; i < round->count; i++)
		if (fits(&round->messages[i], to, receive->source, receive->tag) &&
		    round->messages[i].from != from)
			receive->source = from;
	for (message = round->messages; !fits(message, to, from, receive->tag);)
		message++;
	message->is_taken = true;
	receive->message = message;
	receive->dice = split_off(dice);
}

static void draw(struct dice *dice, struct round *round, int number)
{
	round->meets_first = roll(dice, 4) == 0;
	round->meets_last = roll(dice, 2);
	round->count = 1 + roll(dice, MOST_MESSAGES);
	for (int i = 0; i < round->count; i++) {
		struct message *message = &round->messages[i];

		message->from = roll(dice, size_of(round->comm));
		message->to = roll(dice, size_of(round->comm));
		message->tag = number * TAGS + roll(dice, TAGS);
		message->ints = roll_length(dice);
		message->dice = split_off(dice);
	}

	const int expected = roll(dice, round->count + 1);

	for (int i = 0; i < round->count; i++) {
		draw_receive(dice, round, &round->receives[i]);
		round->receives[i].message->is_expected = i < expected;
	}
}

/* ---- Doing it ---- */

static MPI_Request *next_request(struct round *round)
{
	return &round->requests[round->request_count++];
}

static void send(struct round *round, struct message *message)
{
	static __typeof__(MPI_Send) *const blocking[] = { MPI_Send, MPI_Ssend, MPI_Bsend,
							  MPI_Rsend };
	static __typeof__(MPI_Isend) *const others[][4] = {
		{ MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend },
		{ MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init },
	};
	struct dice *dice = &message->dice;
	const int mode =
		roll(dice, 2) ? 0 : roll(dice, 3 + (message->is_expected && round->meets_first));
	const bool is_persistent = roll(dice, 4) == 0;
	struct place *place = &message->place;

	*place = place_make(dice, message->ints, true);
	if (message->is_expected && roll(dice, 2)) {
		blocking[mode](place->base, place->count, place->type, message->to, message->tag,
			       round->comm);
		memset(place->memory, 0xff, place->ints * sizeof(int));
		return;
	}

	MPI_Request *request = next_request(round);

	others[is_persistent][mode](place->base, place->count, place->type, message->to,
				    message->tag, round->comm, request);
	if (is_persistent)
		MPI_Start(request);
	else if (roll(dice, 2))
		place_free_type(place);
}

static void trace_status(const char *what, const MPI_Status *status)
{
	int is_cancelled;
	int count;

	MPI_Get_count(status, MPI_INT, &count);
	MPI_Test_cancelled(status, &is_cancelled);
	trace("%s: source %d, tag %d, count %d, cancelled %d", what, status->MPI_SOURCE,
	      status->MPI_TAG, count, is_cancelled);
}

static void post(struct round *round, struct receive *receive)
{
	struct place *place = &receive->place;
	const bool is_persistent = roll(&receive->dice, 4) == 0;

	receive->request = round->request_count;
	(is_persistent ? MPI_Recv_init : MPI_Irecv)(place->base, place->count, place->type,
						    receive->source, receive->tag, round->comm,
						    next_request(round));
	if (is_persistent)
		MPI_Startall(1, &round->requests[receive->request]);
	else if (roll(&receive->dice, 2))
		place_free_type(place);
}

static void probe(struct round *round, struct receive *receive, MPI_Message *message)
{
	const bool blocks = roll(&receive->dice, 2);
	MPI_Status status = {}; /* MPICH leaves some of it alone */
	int flag = blocks;

	if (blocks && message)
		MPI_Mprobe(receive->source, receive->tag, round->comm, message, &status);
	else if (blocks)
		MPI_Probe(receive->source, receive->tag, round->comm, &status);
	for (; !flag; sched_yield()) {
		if (message)
			MPI_Improbe(receive->source, receive->tag, round->comm, &flag, message,
				    &status);
		else
			MPI_Iprobe(receive->source, receive->tag, round->comm, &flag, &status);
	}
	trace_status("probe", &status);
}

/* MPI leaves open what is in the buffer afterwards, but not what is around it. */
static void truncate_message(struct round *round, struct receive *receive)
{
	struct place *place = &receive->place;

	place_free(place);
	*place = place_make_plain(&receive->dice, receive->message->ints - 1);
	MPI_Comm_set_errhandler(round->comm, MPI_ERRORS_RETURN);
	require(class_of(MPI_Recv(place->base, place->count, MPI_INT, receive->source, receive->tag,
				  round->comm, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
	MPI_Comm_set_errhandler(round->comm, MPI_ERRORS_ARE_FATAL);
	memset(place->base, 0, (size_t)place->count * sizeof(int));
	receive->is_truncated = true;
}

static void receive_late(struct round *round, struct receive *receive)
{
	const struct message *expected = receive->message;
	const struct place *place = &receive->place;
	const int style = roll(&receive->dice, 8);
	MPI_Message message;

	if (style < 4)
		probe(round, receive, style < 2 ? &message : NULL);
	if (style == 0) {
		MPI_Mrecv(place->base, place->count, place->type, &message, &receive->status);
	} else if (style == 1) {
		receive->request = round->request_count;
		MPI_Imrecv(place->base, place->count, place->type, &message, next_request(round));
	} else if (style == 2 || style == 4) {
		post(round, receive);
	} else if (style == 5) {
		MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, place->base, place->count,
			     place->type, receive->source, receive->tag, round->comm,
			     &receive->status);
	} else if (style == 6 && expected->ints > 1 && expected->ints < 100 &&
		   expected->from != expected->to) {
		truncate_message(round, receive);
	} else {
		MPI_Recv(place->base, place->count, place->type, receive->source, receive->tag,
			 round->comm, &receive->status);
	}
}

static void make_receives(struct round *round, bool are_expected)
{
	for (int i = 0; i < round->count; i++) {
		struct receive *receive = &round->receives[i];

		if (receive->message->to != round->rank ||
		    receive->message->is_expected != are_expected)
			continue;
		receive->place = place_make(&receive->dice, receive->message->ints, false);
		receive->request = -1;
		(are_expected ? post : receive_late)(round, receive);
	}
}

/* Says how many have completed, or MPI_UNDEFINED once none is active. */
static int complete_some(int style, int count, MPI_Request *requests, int *indices,
			 MPI_Status *statuses)
{
	int done = 1;

	if (style == 0)
		MPI_Waitany(count, requests, indices, statuses);
	else if (style == 1)
		MPI_Testany(count, requests, indices, &done, statuses);
	else
		(style == 2 ? MPI_Waitsome : MPI_Testsome)(count, requests, &done, indices,
							   statuses);
	return style < 2 && done && *indices == MPI_UNDEFINED ? MPI_UNDEFINED : done;
}

void complete_all(struct dice *dice, int count, MPI_Request *requests, MPI_Status *statuses)
{
	const int style = roll(dice, 9);
	MPI_Status found[MOST_REQUESTS] = {};
	int indices[MOST_REQUESTS];
	int done = 0;

	while (style < 4 &&
	       (done = complete_some(style, count, requests, indices, found)) != MPI_UNDEFINED) {
		for (int i = 0; i < done; i++)
			statuses[indices[i]] = found[i];
		sched_yield();
	}
	if (style == 4)
		MPI_Waitall(count, requests, statuses);
	for (; style == 5 && !done; sched_yield())
		MPI_Testall(count, requests, &done, statuses);
	for (int i = count - 1; style > 5 && i >= 0; i--) {
		for (done = 0; style == 6 && !done; sched_yield())
			MPI_Test(&requests[i], &done, &statuses[i]);
		for (; style == 7 && !done; sched_yield())
			MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
		if (style != 6)
			MPI_Wait(&requests[i], &statuses[i]);
	}
	for (int i = 0; i < count; i++)
		if (requests[i] != MPI_REQUEST_NULL)
			MPI_Request_free(&requests[i]);
}

static void cancel_a_receive(const struct round *round)
{
	MPI_Request request;
	MPI_Status status;
	int is_cancelled;

	MPI_Irecv(&is_cancelled, 1, MPI_INT, MPI_ANY_SOURCE, UNSENT_TAG, round->comm, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &is_cancelled);
	require(is_cancelled);
}

static void trace_receives(struct round *round, const MPI_Status *statuses)
{
	for (int i = 0; i < round->count; i++) {
		struct receive *receive = &round->receives[i];

		if (round->messages[i].from == round->rank)
			place_free(&round->messages[i].place);
		if (receive->message->to != round->rank)
			continue;
		if (!receive->is_truncated)
			trace_status("receive", receive->request < 0 ? &receive->status :
								       &statuses[receive->request]);
		trace_ints("bytes", receive->place.memory, receive->place.ints);
		place_free(&receive->place);
	}
}

static void shift_round_the_ring(struct dice *dice, const struct round *round)
{
	const int size = size_of(round->comm);
	const int ints = roll_length(dice);
	struct dice own = { split_off(dice).state + (uint64_t)round->rank };
	struct place place = place_make_plain(&own, ints);
	MPI_Status status = {};

	MPI_Sendrecv_replace(place.base, place.count, place.type, (round->rank + 1) % size,
			     UNSENT_TAG + 1, (round->rank + size - 1) % size, UNSENT_TAG + 1,
			     round->comm, &status);
	trace_status("replace", &status);
	trace_ints("bytes", place.memory, place.ints);
	place_free(&place);
}

void round_of_messages(struct dice *dice, MPI_Comm comm, int number)
{
	struct round round = { .comm = comm, .rank = rank_in(comm) };
	MPI_Status statuses[MOST_REQUESTS] = {};
	int ranks[64] = {};

	draw(dice, &round, number);
	make_receives(&round, true);
	if (round.meets_first)
		MPI_Barrier(comm);

	/* These are never offloaded, so the arrays are mixed. */
	*next_request(&round) = MPI_REQUEST_NULL;
	MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, next_request(&round));
	if (roll(dice, 2))
		MPI_Iallgather(&round.rank, 1, MPI_INT, ranks, 1, MPI_INT, comm,
			       next_request(&round));

	for (int i = 0; i < round.count; i++)
		if (round.messages[i].from == round.rank)
			send(&round, &round.messages[i]);
	if (roll(dice, 2))
		cancel_a_receive(&round);
	make_receives(&round, false);
	complete_all(dice, round.request_count, round.requests, statuses);
	trace_receives(&round, statuses);
	trace_ints("gathered", ranks, ARRAY_SIZE(ranks));
	if (round.meets_last) {
		meet_natively(comm);
		shift_round_the_ring(dice, &round);
	}
}
