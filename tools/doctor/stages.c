/* A message's way through two nodes, and a datagram's, one stage at a time. */
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include "doctor/doctor.h"
#include "internal/clock.h"
#include "internal/function_cleanup.h"
#include "lab/lab.h"

#define LENGTH	    200003 /* many windows, and a last segment that is not full */
#define FLOW_PORT   7747
#define PATIENCE_S  20
#define REPORT_THIS "report it as a fault in spinet, with the output of `spinet doctor --json`"

bool trial_says(struct trial *trial, bool passed, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(trial->text, sizeof(trial->text), format, arguments);
	va_end(arguments);
	return passed;
}

static bool library_fails(struct trial *trial)
{
	return trial_says(trial, false, "%s", spinet_error());
}

static bool load(struct trial *trial)
{
	SPINET_OPTIONS(spinet_load_options, how, .engine = trial->engine);

	for (enum trial_host host = SENDER; host < TRIAL_HOSTS; host++) {
		sandbox_enter(trial, host);
		if (spinet_node_load((const char *const[]){ TRIAL_INTERFACE }, 1, &how, NULL) < 0)
			return library_fails(trial);
	}
	return trial_says(trial, true, "a node on each, engine %s", trial->engine);
}

static bool attach(struct trial *trial)
{
	SPINET_OPTIONS(spinet_attach_options, on_messages, .endpoint = "default");
	SPINET_OPTIONS(spinet_attach_options, on_flow, .udp_port = FLOW_PORT);
	AUTO(spinet_function_close) struct spinet_function *echo = NULL;

	sandbox_enter(trial, RECEIVER);
	if (spinet_attach("trial", trial->function, &on_messages) < 0 ||
	    spinet_function_open("echo", NULL, &echo) < 0 ||
	    spinet_attach("echo", echo, &on_flow) < 0)
		return library_fails(trial);
	return trial_says(trial, true, "a function on an endpoint, and one on a flow");
}

static bool shake_hands(struct trial *trial)
{
	SPINET_OPTIONS(spinet_endpoint_options, how, .name = "default", .heap_size = 1 << 20);

	for (enum trial_host host = SENDER; host < TRIAL_HOSTS; host++) {
		sandbox_enter(trial, host);
		if (spinet_endpoint_open(&how, &trial->endpoints[host]) < 0)
			return library_fails(trial);
	}
	if (spinet_connect(trial->endpoints[SENDER], lab_host_address(RECEIVER).ipv4_text,
			   &trial->peer) < 0)
		return library_fails(trial);
	return trial_says(trial, true, "two endpoints have their heaps, and a connection");
}

static bool await_event(struct trial *trial, enum trial_host host, uint32_t kind)
{
	const char *side = host == SENDER ? "send" : "receive";
	struct spinet_event event = { 0 };

	while (event.kind != kind) {
		const int count = spinet_wait(trial->endpoints[host], &event, 1,
					      (int64_t)(PATIENCE_S * SECOND_NS));

		if (count < 0)
			return library_fails(trial);
		if (count == 0)
			return trial_says(trial, false, "the %s did not end in %d s", side,
					  PATIENCE_S);
		if (event.status != SPINET_OK)
			return trial_says(trial, false, "the %s failed: %s", side,
					  spinet_status_text(event.status));
	}
	return true;
}

static bool carry_message(struct trial *trial)
{
	uint8_t *sent = spinet_alloc(trial->endpoints[SENDER], LENGTH);
	uint8_t *received = spinet_alloc(trial->endpoints[RECEIVER], LENGTH);

	if (!sent || !received)
		return library_fails(trial);
	for (size_t i = 0; i < LENGTH; i++)
		sent[i] = (uint8_t)(1 + i % 251);
	if (spinet_receive(trial->endpoints[RECEIVER], received, LENGTH, NULL) < 0 ||
	    spinet_send(trial->endpoints[SENDER], trial->peer, sent, LENGTH, NULL) < 0)
		return library_fails(trial);
	if (!await_event(trial, SENDER, SPINET_EVENT_DELIVERED) ||
	    !await_event(trial, RECEIVER, SPINET_EVENT_RECEIVED))
		return false;
	if (memcmp(sent, received, LENGTH) != 0)
		return trial_says(trial, false,
				  "the bytes that arrived are not those that were sent");
	return trial_says(trial, true, "%d bytes arrived whole, and both ends were told", LENGTH);
}

static bool count_handlers(struct trial *trial)
{
	AUTO_FREE char *text = NULL;

	sandbox_enter(trial, RECEIVER);
	if (spinet_attachment_state("trial", &text) < 0)
		return library_fails(trial);

	AUTO_JSON json_t *report = json_loads(text, 0, NULL);
	const json_t *state = json_object_get(report, "state");

	if (json_number_of(state, "messages") != 1 || json_number_of(state, "bytes") != LENGTH)
		return trial_says(trial, false, "for one message of %d bytes they counted %s",
				  LENGTH, text);
	return trial_says(trial, true, "they saw each byte once, and the message's end");
}

static bool echo_datagram(struct trial *trial)
{
	static const char greeting[] = "spinet doctor";
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	const struct sockaddr_in to = { .sin_family = AF_INET,
					.sin_port = htons(FLOW_PORT),
					.sin_addr = lab_host_address(RECEIVER).ipv4 };
	char answer[2 * sizeof(greeting)];

	sandbox_enter(trial, SENDER);

	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const void *)&to, sizeof(to)) < 0 ||
	    send(fd, greeting, sizeof(greeting), 0) < 0)
		return trial_says(trial, false, "cannot send a datagram: %s", strerror(errno));
	if (recv(fd, answer, sizeof(answer), 0) != sizeof(greeting) ||
	    memcmp(answer, greeting, sizeof(greeting)) != 0)
		return trial_says(trial, false,
				  "a datagram to `echo` did not come back as it was sent");
	return trial_says(trial, true, "a handler answered a plain UDP datagram");
}

static bool unload(struct trial *trial)
{
	for (enum trial_host host = SENDER; host < TRIAL_HOSTS; host++) {
		sandbox_enter(trial, host);
		spinet_endpoint_close(trial->endpoints[host]);
		if (spinet_node_unload(NULL, 0) < 0)
			return library_fails(trial);
	}
	return trial_says(trial, true, "both nodes have gone");
}

const struct stage trial_stages[] = {
	{ "sandbox", sandbox_build,
	  "the doorbell needs these too: run with CAP_SYS_ADMIN, on a kernel with CONFIG_NET_NS and CONFIG_VETH" },
	{ "load", load,
	  "it takes Linux 6.1 or newer, and memory and descriptors to spare; --engine socket needs no BPF" },
	{ "attach", attach, "`spinet check count` shows what the kernel objects to" },
	{ "handshake", shake_hands, "see that memory is free for heaps; otherwise " REPORT_THIS },
	{ "message", carry_message, REPORT_THIS },
	{ "handlers", count_handlers, REPORT_THIS },
	{ "flow", echo_datagram, REPORT_THIS },
	{ "unload", unload, REPORT_THIS },
	{},
};
