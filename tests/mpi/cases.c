/* Usage: PROGRAM CASE... What a random program is unlikely to do. Each case checks itself. */
#include <complex.h>
#include <pthread.h>

#include "mpi/common.h"

#define MIB	(1 << 20)
#define MANY	5000 /* over what an endpoint may send, be sent, or (with its share) receive */
#define THREADS 3

static int rank;
static int other; /* the ranks go in pairs, from different hosts */
static bool is_first;

static uint8_t *make_bytes(size_t length, int seed)
{
	uint8_t *bytes = malloc(length + 1);

	require(bytes);
	for (size_t i = 0; i < length; i++)
		bytes[i] = (uint8_t)(i * 7 + (i >> 9) + (size_t)seed);
	return bytes;
}

static void check_bytes(const uint8_t *bytes, size_t length, int seed)
{
	AUTO_FREE uint8_t *expected = make_bytes(length, seed);

	require(memcmp(bytes, expected, length) == 0);
}

static void sends_in_reverse(void)
{
	static MPI_Request requests[MANY];
	static int words[MANY];

	for (int i = 0; i < MANY; i++) {
		words[i] = i;
		(i % 16 ? MPI_Isend : MPI_Issend)(&words[i], 1, MPI_INT, other, i, WORLD,
						  &requests[i]);
	}
	for (int i = MANY - 1, word; i >= 0; i--) {
		MPI_Recv(&word, 1, MPI_INT, other, i, WORLD, MPI_STATUS_IGNORE);
		require(word == i);
	}
	MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void receives_in_reverse(void)
{
	static MPI_Request requests[MANY];
	static int words[MANY];

	for (int i = 0; i < MANY; i++)
		MPI_Irecv(&words[i], 1, MPI_INT, other, i / 2, WORLD, &requests[i]);
	for (int i = MANY - 2; i >= 0; i -= 2) {
		(i > MANY - 20 ? MPI_Ssend : MPI_Send)(&i, 1, MPI_INT, other, i / 2, WORLD);
		MPI_Send(&(int){ i + 1 }, 1, MPI_INT, other, i / 2, WORLD);
	}
	MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
	for (int i = 0; i < MANY; i++)
		require(words[i] == i);
}

/* More than may be copied out as they come. Each gets less than its room, as much, or more. */
static void long_receives(void)
{
	enum {
		COUNT = 140,
		ROOM = 300001
	};
	static const int lengths[] = { ROOM, 200000, ROOM + 1, 0, 1, 9, 2000 };
	AUTO_FREE uint8_t *sent = make_bytes(ROOM + 1, 1);
	AUTO_FREE uint8_t *rooms = calloc(COUNT, ROOM + 1);
	MPI_Request requests[COUNT];
	MPI_Status status;
	int length;

	require(rooms);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	for (int i = 0; i < COUNT && is_first; i++)
		MPI_Irecv(&rooms[i * (ROOM + 1)], ROOM, MPI_BYTE, other, 0, WORLD, &requests[i]);
	MPI_Barrier(WORLD);
	for (size_t i = 0; i < COUNT; i++) {
		const int given = lengths[i % ARRAY_SIZE(lengths)];
		const uint8_t *room = &rooms[i * (ROOM + 1)];

		if (!is_first) {
			MPI_Ssend(sent, given, MPI_BYTE, other, 0, WORLD);
			continue;
		}
		require(class_of(MPI_Wait(&requests[i], &status)) ==
			(given > ROOM ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
		MPI_Get_count(&status, MPI_BYTE, &length);
		require(length == (given > ROOM ? ROOM : given));
		require(memcmp(room, sent, (size_t)length) == 0 && room[length] == 0);
	}
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Also while other messages are claimed to make room. */
static void synchronous_waits(void)
{
	MPI_Request request;
	MPI_Message message;
	int flag = 0;

	if (is_first)
		MPI_Issend(NULL, 0, MPI_INT, other, MANY, WORLD, &request);
	for (int i = 0; i < 600; i++)
		MPI_Send(&i, 1, MPI_INT, other, i, WORLD);
	for (int i = 599; i >= 0; i--)
		MPI_Recv(&flag, 1, MPI_INT, other, i, WORLD, MPI_STATUS_IGNORE);
	if (!is_first)
		MPI_Mprobe(other, MANY, WORLD, &message, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	if (is_first)
		MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
	require(!flag);
	MPI_Barrier(WORLD);
	if (is_first)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	else
		MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
}

/* With a small heap, the message needs its receiver, which is in a call that is not offloaded. */
static void waits_elsewhere(void)
{
	AUTO_FREE uint8_t *bytes = make_bytes(2 * MIB, rank);
	MPI_Request request = MPI_REQUEST_NULL;

	if (is_first)
		MPI_Irecv(bytes, 2 * MIB, MPI_BYTE, other, 0, WORLD, &request);
	else
		MPI_Ssend(bytes, 2 * MIB, MPI_BYTE, other, 0, WORLD);
	meet_natively(WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	check_bytes(bytes, 2 * MIB, is_first ? other : rank);
}

/* And the other way round. */
static void native_goes_on(void)
{
	AUTO_FREE uint8_t *bytes = make_bytes(MIB, rank);
	MPI_Request request;
	MPI_Comm native;

	MPI_Comm_idup(WORLD, &native, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	if (is_first) {
		MPI_Irecv(bytes, MIB, MPI_BYTE, other, 0, native, &request);
		MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		check_bytes(bytes, MIB, other);
	} else {
		MPI_Ssend(bytes, MIB, MPI_BYTE, other, 0, native);
		MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
	}
	MPI_Comm_free(&native);
}

static void cancel_races(void)
{
	for (int i = 0; i < 12; i++) {
		AUTO_FREE uint8_t *bytes = make_bytes(MIB, is_first ? -1 : i);
		MPI_Request request;
		MPI_Status status;
		int is_cancelled;

		if (is_first)
			MPI_Irecv(bytes, MIB, MPI_BYTE, other, 0, WORLD, &request);
		MPI_Barrier(WORLD);
		if (!is_first) {
			MPI_Send(bytes, MIB, MPI_BYTE, other, 0, WORLD);
			continue;
		}
		usleep((useconds_t)i * 100);
		MPI_Cancel(&request);
		MPI_Wait(&request, &status);
		MPI_Test_cancelled(&status, &is_cancelled);
		if (is_cancelled) {
			check_bytes(bytes, MIB, -1);
			MPI_Recv(bytes, MIB, MPI_BYTE, other, 0, WORLD, &status);
		}
		check_bytes(bytes, MIB, i);
	}
}

static void errors(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int words[3] = { 0, 0, -1 };
	MPI_Comm comm;

	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	require(class_of(MPI_Send(words, 1, MPI_INT, size_of(comm), 0, comm)) == MPI_ERR_RANK);
	require(class_of(MPI_Send(words, 1, MPI_INT, other, -5, comm)) == MPI_ERR_TAG);
	require(class_of(MPI_Send(words, -1, MPI_INT, other, 0, comm)) == MPI_ERR_COUNT);
	require(class_of(MPI_Send(NULL, 1, MPI_INT, other, 0, comm)) == MPI_ERR_BUFFER);
	require(class_of(MPI_Bcast(words, 1, MPI_INT, -7, comm)) == MPI_ERR_ROOT);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN); /* where Open MPI raises this one */
	require(class_of(MPI_Allreduce(words, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm)) ==
		MPI_ERR_BUFFER);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(&words[i], 1, MPI_INT, other, i, comm, &requests[i]);
		MPI_Send((int[]){ 5, 6 }, 1 + i, MPI_INT, other, i, comm);
	}
	require(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
	require(statuses[0].MPI_ERROR == MPI_SUCCESS && words[0] == 5);
	require(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE && words[2] == -1);
	MPI_Sendrecv(words, 1, MPI_INT, other, 0, &words[2], 1, MPI_INT, MPI_PROC_NULL, 0, comm,
		     statuses);
	require(statuses->MPI_SOURCE == MPI_PROC_NULL && statuses->MPI_TAG == MPI_ANY_TAG);
	MPI_Recv(words, 1, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
}

/* Requests outlive their handles, their communicators and their first start. */
static void lifetimes(void)
{
	MPI_Request requests[2];
	MPI_Comm comm;
	int words[2];

	MPI_Comm_dup(WORLD, &comm);
	MPI_Recv_init(&words[0], 1, MPI_INT, other, 0, comm, &requests[0]);
	MPI_Ssend_init(&words[1], 1, MPI_INT, other, 0, comm, &requests[1]);
	for (words[1] = 0; words[1] < 3; words[1]++) {
		MPI_Startall(2, requests);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		require(words[0] == words[1]);
	}
	MPI_Startall(2, requests);
	MPI_Request_free(&requests[1]);
	MPI_Comm_free(&comm);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Request_free(&requests[0]);
	require(words[0] == 3);
	MPI_Barrier(WORLD);
}

static void *converse(void *argument)
{
	MPI_Comm *own = argument;
	MPI_Comm comm;
	int sum;

	MPI_Comm_dup(*own, &comm);
	for (int i = 0; i < 30; i++) {
		const size_t length = (size_t)i * (size_t)i * 100;
		AUTO_FREE uint8_t *bytes = make_bytes(length, rank + i);

		MPI_Sendrecv_replace(bytes, (int)length, MPI_BYTE, other, 0, MPI_ANY_SOURCE,
				     MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
		check_bytes(bytes, length, other + i);
		MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comm);
		require(sum == i * size_of(comm));
	}
	MPI_Comm_free(&comm);
	MPI_Comm_free(own);
	return NULL;
}

static void threads(void)
{
	pthread_t running[THREADS];
	MPI_Comm comms[THREADS];

	for (int i = 0; i < THREADS; i++)
		MPI_Comm_dup(WORLD, &comms[i]);
	for (int i = 0; i < THREADS; i++)
		require(pthread_create(&running[i], NULL, converse, &comms[i]) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(running[i], NULL);
}

struct counters {
	long locked;
	double real;
	double complex wide;
	short narrow[2];
};

/* All ranks change the same elements, in each of the ways that a window has. */
static void contention(void)
{
	const int times = 20;
	const int total = times * size_of(WORLD);
	struct counters *own;
	struct counters old;
	MPI_Win window;

	MPI_Win_allocate(sizeof(*own), 1, MPI_INFO_NULL, WORLD, &own, &window);
	*own = (struct counters){};
	MPI_Barrier(WORLD);
	for (int i = 0; i < times; i++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Get(&old.locked, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
		MPI_Win_flush(0, window);
		old.locked++;
		MPI_Put(&old.locked, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
		MPI_Win_unlock(0, window);

		MPI_Win_lock_all(0, window);
		MPI_Fetch_and_op(&(double){ 1 }, &old.real, MPI_DOUBLE, 0,
				 offsetof(struct counters, real), MPI_SUM, window);
		MPI_Accumulate(&(double){ 2 }, 1, MPI_DOUBLE, 0, offsetof(struct counters, real), 1,
			       MPI_DOUBLE, MPI_SUM, window);
		MPI_Accumulate(&(double complex){ I }, 1, MPI_C_DOUBLE_COMPLEX, 0,
			       offsetof(struct counters, wide), 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM,
			       window);
		MPI_Fetch_and_op(&(short){ 1 }, old.narrow, MPI_SHORT, 0,
				 offsetof(struct counters, narrow[1]), MPI_SUM, window);
		MPI_Win_unlock_all(window);
	}
	MPI_Barrier(WORLD);
	require(rank != 0 ||
		(own->locked == total && own->real == 3 * total && own->wide == total * I &&
		 own->narrow[0] == 0 && own->narrow[1] == total));
	MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
	MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
	require(class_of(MPI_Put(&old, 2, MPI_BYTE, other, sizeof(old) - 1, 2, MPI_BYTE, window)) ==
		MPI_ERR_RMA_RANGE);
	require(class_of(MPI_Get(NULL, 1, MPI_BYTE, other, 0, 1, MPI_BYTE, window)) ==
		MPI_ERR_BUFFER);
	require(class_of(MPI_Put(&old, -1, MPI_BYTE, other, 0, 1, MPI_BYTE, window)) ==
		MPI_ERR_COUNT);
	require(class_of(MPI_Accumulate(&old, 1, MPI_INT, other, 0, 1, MPI_INT, MPI_OP_NULL,
					window)) == MPI_ERR_OP);
	MPI_Win_unlock(other, window);
	MPI_Win_free(&window);
}

/* Only an int is in these types, so they add as one does. */
static void empty_parts(void)
{
	MPI_Datatype types[2];
	MPI_Datatype nothing;
	MPI_Win window;
	int *sum;

	MPI_Type_contiguous(0, MPI_SHORT, &nothing);
	MPI_Win_allocate(sizeof(*sum), 1, MPI_INFO_NULL, WORLD, &sum, &window);
	*sum = 0;
	for (int i = 0; i < 2; i++) {
		MPI_Type_create_struct(2, (int[]){ i, 1 }, (MPI_Aint[]){ 0, 0 },
				       (MPI_Datatype[]){ i ? nothing : MPI_SHORT, MPI_INT },
				       &types[i]);
		MPI_Type_commit(&types[i]);
	}
	MPI_Win_fence(0, window);
	for (int i = 0; i < 4; i++)
		MPI_Accumulate(&(int){ 0xffff }, 1, MPI_INT, other, 0, 1, types[i % 2], MPI_SUM,
			       window);
	MPI_Win_fence(0, window);
	require(*sum == 4 * 0xffff);
	MPI_Win_free(&window);
	MPI_Type_free(&types[0]);
	MPI_Type_free(&types[1]);
	MPI_Type_free(&nothing);
}

/* Only with spinet: the receiver and target makes no call until its memory has changed. */
static void unattended(void)
{
	volatile uint8_t *flag;
	MPI_Request request;
	MPI_Win window;
	uint8_t *bytes;

	MPI_Win_allocate(1, 1, MPI_INFO_NULL, WORLD, (void *)&flag, &window);
	MPI_Alloc_mem(2 * MIB, MPI_INFO_NULL, &bytes);
	memset(bytes, is_first ? 0 : 7, 2 * MIB);
	*flag = 0;
	if (is_first)
		MPI_Irecv(bytes, 2 * MIB, MPI_BYTE, other, 0, WORLD, &request);
	MPI_Barrier(WORLD);
	if (is_first) {
		while (!*flag)
			usleep(1000);
		require(bytes[0] == 7 && memcmp(bytes, bytes + 1, 2 * MIB - 1) == 0);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	} else {
		MPI_Ssend(bytes, 2 * MIB, MPI_BYTE, other, 0, WORLD);
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
		MPI_Put(bytes, 1, MPI_BYTE, other, 0, 1, MPI_BYTE, window);
		MPI_Win_unlock(other, window);
	}
	MPI_Free_mem(bytes);
	MPI_Win_free(&window);
}

/* Only with spinet: none of the sender's calls has to wait, so they must make room themselves. */
static void sends_without_waiting(int count, int length)
{
	AUTO_FREE uint8_t *bytes = make_bytes((size_t)length, rank);
	volatile int *taken;
	MPI_Request request;
	MPI_Win window;

	MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, (void *)&taken, &window);
	*taken = 0;
	MPI_Win_lock_all(0, window);
	MPI_Barrier(WORLD);
	for (int i = 1; i <= count && is_first; i++) {
		MPI_Ibsend(bytes, length, MPI_BYTE, other, 0, WORLD, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		while (*taken < i)
			sched_yield();
	}
	for (int i = 1; i <= count && !is_first; i++) {
		MPI_Recv(bytes, length, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Put(&i, 1, MPI_INT, other, 0, 1, MPI_INT, window);
		MPI_Win_flush(other, window);
	}
	check_bytes(bytes, (size_t)length, is_first ? rank : other);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

/* More than a rank gives the node at one time, and more than the heap has. */
static void never_waits(void)
{
	sends_without_waiting(300, 4);
	sends_without_waiting(18, 4 * MIB);
}

static void not_offloaded(void)
{
	MPI_Comm alone;
	MPI_Comm across;
	MPI_Win window;
	int word = rank;

	MPI_Comm_split(WORLD, is_first, 0, &alone);
	MPI_Barrier(alone);
	MPI_Intercomm_create(alone, 0, WORLD, is_first ? size_of(alone) : 0, 0, &across);
	MPI_Sendrecv_replace(&word, 1, MPI_INT, rank_in(alone), 0, rank_in(alone), 0, across,
			     MPI_STATUS_IGNORE);
	require(word == other);
	MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_LOR, WORLD);
	MPI_Win_create(&word, sizeof(word), 1, MPI_INFO_NULL, WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Put(&rank, 1, MPI_INT, other, 0, 1, MPI_INT, window);
	MPI_Win_fence(0, window);
	require(word == other);
	MPI_Win_free(&window);
	MPI_Comm_free(&across);
	MPI_Comm_free(&alone);
}

/* A job may mix MPI 4's calls with the older ones. */
static void wide_counts(void)
{
#if MPI_VERSION >= 4
	MPI_Datatype type;
	MPI_Request request;
	int words[3] = { rank, -1, rank };

	MPI_Type_vector_c(2, 1, 2, MPI_INT, &type);
	MPI_Type_commit(&type);
	if (is_first) {
		MPI_Isendrecv_replace_c(words, 1, type, other, 0, other, 0, WORLD, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	} else {
		MPI_Sendrecv_replace(words, 1, type, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
	}
	require(words[0] == other && words[1] == -1 && words[2] == other);
	MPI_Type_free(&type);
#endif
}

/* MPICH's own code for files sends messages, through the calls that spinet stands in for. */
static void files(void)
{
	enum {
		INTS = 4096
	};
	const int ranks = size_of(WORLD);
	static int words[INTS];
	MPI_Datatype comb;
	MPI_File file;

	for (int i = 0; i < INTS; i++)
		words[i] = i * ranks + rank;
	MPI_Type_vector(INTS, 1, ranks, MPI_INT, &comb);
	MPI_Type_commit(&comb);
	require(MPI_File_open(WORLD, "interleaved", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
			      &file) == MPI_SUCCESS);
	MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, comb, "native",
			  MPI_INFO_NULL);
	MPI_File_write_all(file, words, INTS, MPI_INT, MPI_STATUS_IGNORE);
	MPI_File_sync(file);
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
	MPI_File_read_all(file, words, INTS, MPI_INT, MPI_STATUS_IGNORE);
	for (int i = 0; i < INTS; i++)
		require(words[i] == i);
	MPI_File_close(&file);
	MPI_Type_free(&comb);
}

static void until_killed(void)
{
	MPI_Request request;

	MPI_Irecv(NULL, 0, MPI_INT, other, 0, WORLD, &request);
	meet_natively(WORLD);
	puts("waiting");
	fflush(stdout);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void sleeps(void)
{
	pause();
}

#define CASE(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(sends_in_reverse), CASE(receives_in_reverse),
	CASE(long_receives),	CASE(synchronous_waits),
	CASE(waits_elsewhere),	CASE(native_goes_on),
	CASE(cancel_races),	CASE(errors),
	CASE(lifetimes),	CASE(threads),
	CASE(contention),	CASE(unattended),
	CASE(never_waits),	CASE(not_offloaded),
	CASE(wide_counts),	CASE(files),
	CASE(until_killed),	CASE(sleeps),
	CASE(empty_parts),
};

/* Libraries clean up like this, from within MPI_Finalize(). */
static int say_goodbye(MPI_Comm self, int key, void *value, void *extra)
{
	(void)self, (void)key, (void)value, (void)extra;
	return MPI_Sendrecv(NULL, 0, MPI_INT, other, 0, NULL, 0, MPI_INT, other, 0, WORLD,
			    MPI_STATUS_IGNORE);
}

int main(int count, char **words)
{
	const bool has_threads = count > 1 && strcmp(words[1], "threads") == 0;
	int level;
	int key;

	MPI_Init_thread(&count, &words, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
			&level);
	rank = rank_in(WORLD);
	is_first = rank < size_of(WORLD) / 2;
	other = (rank + size_of(WORLD) / 2) % size_of(WORLD);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	for (int i = 1; i < count; i++) {
		size_t found = 0;

		while (found < ARRAY_SIZE(cases) && strcmp(cases[found].name, words[i]) != 0)
			found++;
		require(found < ARRAY_SIZE(cases));
		cases[found].run();
		meet_natively(WORLD);
	}
	return finish();
}
