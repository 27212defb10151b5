/*
 * A user's program that needs nothing but libspinet: it loads a node, whose service is a fork of
 * this process, compiles and attaches a handler, and sends itself a message through it.
 *
 *	loop ENGINE IFACE HOST HANDLER.c
 */
#include <spinet/spinet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_NS 60000000000

/* The library has functions of these names too. */
int conduit_connect(void);
int service_run(void);
int spinet_fail(void);

int conduit_connect(void)
{
	abort();
}

int service_run(void)
{
	abort();
}

int spinet_fail(void)
{
	abort();
}

static void check(int64_t result)
{
	if (result < 0) {
		fprintf(stderr, "loop: %s\n", spinet_error());
		exit(EXIT_FAILURE);
	}
}

static void attach(const char *source)
{
	SPINET_OPTIONS(spinet_attach_options, rule, .endpoint = "loop");
	struct spinet_function *function;

	check(spinet_function_open(source, NULL, &function));
	check(spinet_attach("mine", function, &rule));
	spinet_function_close(function);
}

static void send_and_print(const char *host)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = "loop");
	static const char text[] = "installed";
	struct spinet_endpoint *endpoint;
	struct spinet_event event = { 0 };
	char address[64];
	spinet_peer peer;
	char *buffer;

	snprintf(address, sizeof(address), "%s/loop", host);
	check(spinet_endpoint_open(&options, &endpoint));
	buffer = spinet_alloc(endpoint, 2 * sizeof(text));
	check(buffer ? 0 : -1);
	memcpy(buffer, text, sizeof(text));
	check(spinet_connect(endpoint, address, &peer));
	check(spinet_receive(endpoint, buffer + sizeof(text), sizeof(text), NULL));
	check(spinet_send(endpoint, peer, buffer, sizeof(text), NULL));
	while (event.kind != SPINET_EVENT_RECEIVED)
		check(spinet_wait(endpoint, &event, 1, TIMEOUT_NS) - 1);
	printf("%s\n", buffer + sizeof(text));
	spinet_endpoint_close(endpoint);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;

	SPINET_OPTIONS(spinet_load_options, options, .engine = argv[1]);
	const char *const interface = argv[2];
	char *report;

	check(spinet_node_load(&interface, 1, &options, &report));
	free(report);
	attach(argv[4]);
	send_and_print(argv[3]);
	return 0;
}
