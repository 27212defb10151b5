/*
 * The node service, given a script with a step on each line:
 *
 *	o2{"op": ...}	a request with two descriptors from the owner; or from a member of the admin
 *			group (a), or one of two other users (u, v)
 *	xu		that client hangs up
 *	t9		time passes: 50 ms for each unit of the byte
 *	pP		a control packet, as support/peers.h has it
 *	lTEXT		a handler's line for the trace
 */
#include <sodium.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "fuzz/support/fuzz.h"
#include "fuzz/support/kinds.h"
#include "fuzz/support/peers.h"
#include "fuzz/support/script.h"

#define CLIENTS	    4
#define MOST_STEPS  48
#define ADMIN_GROUP 1000  /* the seeds' "admin_group"; the others' numbers follow it */
#define PATIENCE_MS 16000 /* for a handshake, each of whose hellos the stage makes late */

/* A request's id says what the reply must be. */
enum {
	ANY_REPLY = 1,
	REFUSAL
};

struct asker {
	int conduit; /* 0 while it has none */
	enum privilege privilege;
	uint32_t unanswered;
	bool may_be_dropped; /* it has been rude, or has joined a job, which may be released */
};

/* What needs privilege to change. */
struct guarded {
	struct settings settings;
	struct interface interfaces[NODE_LINKS];
	struct attachment attachments[NODE_ATTACHMENTS];
	struct directory_record directory[DIRECTORY_ENTRIES];
};

static struct play {
	const uint8_t *next;
	const uint8_t *end;
	uint32_t steps;
	enum {
		ACTING,
		ANSWERING,
		LEAVING
	} phase;
	size_t descriptors; /* that the service had when the node was loaded */
	struct asker callers[CLIENTS];
	struct guarded before;
} play;

static int function_file;

/* A load may name any group, and the test of membership is the service's own. */
static enum privilege privilege_of(const struct service *service, size_t who)
{
	if (who == 0)
		return OWNER;
	return service->settings.has_admins && service->settings.admins == ADMIN_GROUP + who - 1 ?
		       ADMIN :
		       ANY_USER;
}

static bool is_among(const char *op, const char *list)
{
	char padded[32];

	snprintf(padded, sizeof(padded), " %s ", op ? op : "");
	return strstr(list, padded) != NULL;
}

static bool may_ask(enum privilege privilege, const char *op)
{
	if (privilege == ANY_USER)
		return is_among(
			op,
			" status directory library jobs open connect peer bind unbind stage-in job-state ");
	return privilege == OWNER ||
	       !is_among(op, " load unload pid save restored grant revoke remote ");
}

static void send_request(struct asker *caller, size_t files, const char *text, size_t size)
{
	struct letter letter = { .body = json_loadb(text, size, JSON_ALLOW_NUL, NULL) };
	AUTO_JSON json_t *body = letter.body;
	const bool is_allowed = may_ask(caller->privilege, json_text_of(body, "op"));

	caller->may_be_dropped |=
		!json_is_object(body) || (files > 0 && caller->privilege == ANY_USER) ||
		(is_among(json_text_of(body, "op"), " open ") && json_object_get(body, "job"));
	if (!json_is_object(body)) {
		send(caller->conduit, text, size, MSG_NOSIGNAL | MSG_DONTWAIT);
		return;
	}
	json_object_set_new(body, "id", json_integer(is_allowed ? ANY_REPLY : REFUSAL));
	if (!json_object_get(body, "protocol"))
		json_object_set_new(body, "protocol", json_integer(CONDUIT_PROTOCOL));
	while (letter.fd_count < files)
		letter.fds[letter.fd_count++] = function_file;
	caller->unanswered += conduit_send(caller->conduit, &letter) == 0;
}

static void hang_up(struct asker *caller)
{
	if (caller->conduit)
		close(caller->conduit);
	*caller = (struct asker){};
}

static void read_replies(struct asker *caller)
{
	while (caller->conduit) {
		AUTO_LETTER struct letter reply = {};
		const int error = conduit_receive(caller->conduit, true, &reply);
		const char *text = json_text_of(reply.body, "error");

		if (error == -EAGAIN)
			return;
		if (error) {
			require(error == -EPIPE && caller->may_be_dropped);
			return hang_up(caller);
		}
		require(caller->unanswered-- > 0);
		if (text)
			require(text[0] && json_number_of(reply.body, "errno") > 0 &&
				!reply.fd_count);
		else
			require(json_number_of(reply.body, "id") == ANY_REPLY &&
				json_object_get(reply.body, "result"));
	}
}

static void add_trace_line(struct node_state *state, const uint8_t *bytes, size_t size)
{
	struct trace_record *record = &state->trace[++state->trace_count % NODE_TRACE_LINES];

	*record = (struct trace_record){ .number = state->trace_count };
	memset(record->line.values, 0x80, sizeof(record->line.values));
	memcpy(&record->line, bytes, MIN(size, sizeof(record->line)));
}

static void take_step(struct service *service, const uint8_t *line, size_t size)
{
	static const char letters[CLIENTS] = { 'o', 'a', 'u', 'v' };
	const char *client = memchr(letters, line[line[0] == 'x'], CLIENTS);
	const size_t who = client ? (size_t)(client - letters) : 0;
	struct asker *caller = &play.callers[who];

	if (client && line[0] == 'x') {
		hang_up(caller);
	} else if (client) {
		if (!caller->conduit) {
			caller->conduit = stage_connect(who ? ADMIN_GROUP + who - 1 : 0);
			caller->privilege = privilege_of(service, who);
		}
		send_request(caller, line[1] % CONDUIT_FDS, (const char *)line + 2, size - 2);
	} else if (line[0] == 't') {
		stage_wait(line[1] * 50U);
	} else if (service->is_running && line[0] == 'l') {
		add_trace_line(service->state, line + 1, size - 1);
	} else if (service->is_running && line[0] && strchr(PEER_LETTERS, line[0])) {
		peer_speak(service, (char)line[0], line + 1, size - 1);
	}
}

static bool has_changed(void *before, const void *part, size_t size)
{
	if (memcmp(before, part, size) == 0)
		return false;
	memcpy(before, part, size);
	return true;
}

#define CHANGED(part) has_changed(&play.before.part, &service->part, sizeof(service->part))

/* Anybody may bind, and what is tied to an application goes with it. */
static bool have_attachments_changed(const struct service *service)
{
	static const struct attachment none;
	bool changed = false;

	for (size_t i = 0; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *own = &service->attachments[i];

		changed |= has_changed(&play.before.attachments[i], own->heap ? &none : own,
				       sizeof(none));
	}
	return changed;
}

/* A change can only be the work of a caller whose reply is still to be read. */
static void check_guarded(const struct service *service)
{
	enum privilege privilege = ANY_USER;

	for (size_t who = 0; who < CLIENTS; who++)
		if (play.callers[who].unanswered)
			privilege = MAX(privilege, play.callers[who].privilege);
	require(!CHANGED(settings) || privilege >= OWNER);
	require(!CHANGED(interfaces) || privilege >= OWNER);
	require(!have_attachments_changed(service) || privilege >= ADMIN);
	require(!CHANGED(directory) || privilege >= ADMIN);
}

static size_t descriptors_of_node(const struct service *service)
{
	size_t count = stage_descriptors();

	for (size_t who = 0; who < CLIENTS; who++)
		count -= play.callers[who].conduit ? 2 : 0;
	for (size_t i = 0; i < NODE_ATTACHMENTS; i++)
		count -= service->attachments[i].slot ? 2 + (service->attachments[i].code != 0) : 0;
	for (size_t i = 0; i < NODE_SLOTS; i++)
		count -= service->slots[i].is_listed ?
				 (service->slots[i].object != 0) +
					 (service->slots[i].shared_object != 0) :
				 0;
	return count;
}

/* Every request gets its answer; then the clients leave, and all that they held comes back, and it
 * rests. */
static void wind_up(struct service *service)
{
	uint32_t unanswered = 0;

	for (size_t who = 0; who < CLIENTS; who++)
		unanswered += play.callers[who].unanswered;
	if (play.phase == ACTING) {
		stage_wait(unanswered * PATIENCE_MS);
	} else if (play.phase == ANSWERING) {
		require(unanswered == 0);
		for (size_t who = 0; who < CLIENTS; who++)
			hang_up(&play.callers[who]);
		stage_wait(PATIENCE_MS);
	} else {
		for (size_t i = 0; i < NODE_HEAPS; i++)
			require(service->heaps[i].tenure == UNUSED);
		require(!service->is_running || descriptors_of_node(service) == play.descriptors);
		require(service->reclaims_at == NEVER && service->tends_at == NEVER);
		service->ending = true;
	}
	play.phase++;
}

static void on_idle(struct service *service)
{
	const uint8_t *line = play.next;
	const uint8_t *newline = memchr(line, '\n', (size_t)(play.end - line));
	const size_t size = (size_t)((newline ? newline : play.end) - line);

	check_guarded(service);
	for (size_t who = 0; who < CLIENTS; who++)
		read_replies(&play.callers[who]);
	if (service->is_running && !play.descriptors)
		play.descriptors = descriptors_of_node(service);
	if (line == play.end || play.steps++ >= MOST_STEPS)
		return wind_up(service);
	play.next = line + size + (newline != NULL);
	if (size >= 2)
		take_step(service, line, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	return script_change(data, size, room, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *joined, size_t room,
				 unsigned int seed)
{
	return script_join(first, first_size, second, second_size, joined, room, seed);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	AUTO(spinet_function_close) struct spinet_function *function = open_kinds();

	(void)argc, (void)argv;
	stage_prepare();
	function_file = file_of_bytes(function->object.bytes, function->object.size);
	return 0;
}

/* The service's secrets follow from the whole input, so the search cannot learn them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct stage_script script = { .on_idle = on_idle, .on_datagram = peers_hear };

	crypto_generichash((uint8_t *)&script.seed, sizeof(script.seed), data, size, NULL, 0);
	play = (struct play){ .next = data, .end = data + size };
	peers_reset(script.seed);
	stage_play(&script);
	return 0;
}
