/* The work area, replies that are made in it, and flows that belong to an application. */
#include <string.h>
#include <sys/socket.h>

#include <spinet/handler/types.h>

#include "net/handlers/librarian.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/sockets.h"

#define PORT 9000
#define SIZE (MIB + 2 * SPIN_WORK_SIZE)

struct library {
	struct app *app;
	uint8_t *shelf;
	uint8_t *desk;
};

static struct library library_open(uint16_t port)
{
	struct app *app = app_open(1, "sink");
	const struct library library = { app, app_region(app, SHELF, SIZE, SPINET_READ),
					 app_region(app, DESK, SIZE, SPINET_WRITE) };
	SPINET_OPTIONS(spinet_attach_options, options, .endpoint = port ? NULL : "sink",
		       .udp_port = port, .application = app->endpoint);
	struct spinet_function *function = NULL;
	ENTER_HOST(1);

	pattern_fill(library.shelf, SIZE, 1);
	assert_succeeds(spinet_function_open(fixture("librarian"), NULL, &function));
	assert_succeeds(spinet_attach("librarian", function, &options));
	spinet_function_close(function);
	return library;
}

static void assert_lent(const struct library *library, const struct loan *loan, uint8_t *reply)
{
	uint8_t *placed = library->desk + loan->target;

	reply[0] = (uint8_t)~reply[0];
	assert_memory_equal(reply, library->shelf + loan->source, loan->length);
	assert_memory_equal(placed, reply, loan->length);
	assert_int_equal(placed[-1], UNTOUCHED);
	assert_int_equal(placed[loan->length], UNTOUCHED);
	memset(placed, UNTOUCHED, loan->length);
}

static void ask(const struct couple *couple, const struct loan *loan, uint32_t status)
{
	struct app *app = couple->sender;

	await_delivered(app,
			spinet_send(app->endpoint, couple->peer, app_copy(app, loan, sizeof(*loan)),
				    sizeof(*loan), NULL),
			status);
}

/* A heap is mapped at a page's start, and its chunks are a MiB: some loans cross their edges. */
TEST(test_bytes_pass_through_the_work_area)
{
	static const struct loan wrong[] = {
		{ .at = 1, .length = SPIN_WORK_SIZE },
		{ .at = UINT32_MAX, .length = 2 },
		{ .source = SIZE - 1, .length = 2 },
		{ .target = SIZE - 1, .length = 2 },
		{ .target = 1, .length = 2, .is_defaced = true },
	};

	bed_pair();
	const struct library library = library_open(0);
	const struct couple couple = couple_between(app_open(0, "source"), library.app);

	for (uint32_t i = 0; i < 600; i++) {
		const uint32_t length = i < 150 ? i : SPIN_WORK_SIZE - i % 75;
		const uint32_t offset = i < 150 ? i : (i - 150) * (uint32_t)(MIB / 440);
		const struct loan loan = { offset % MIB, offset % MIB + 1, SPIN_WORK_SIZE - length,
					   length, false };
		const struct posted posted = post_tagged(couple.sender, SPIN_WORK_SIZE, 0);

		ask(&couple, &loan, SPINET_OK);
		assert_int_equal(await_received(couple.sender, posted, SPINET_OK).length, length);
		assert_lent(&library, &loan, posted.bytes);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		ask(&couple, &wrong[i], SPINET_VIOLATION);
	/* The runtime remembers the last region, but not from one message to the next. */
	assert_succeeds(spinet_region_close(library.app->endpoint, SHELF));
	ask(&couple, &(struct loan){ .length = 1 }, SPINET_VIOLATION);
	assert_filled(library.desk, SIZE, UNTOUCHED);
}

/* On a veth these leave in a frame grown at its end, at its front, and in a clone. */
TEST(test_a_flow_answers_at_any_length_from_its_applications_regions)
{
	uint64_t total = 0;
	uint8_t reply[2000];

	bed_pair();
	const struct library library = library_open(PORT);
	AUTO_CLOSE int ipv4 = udp_client(0, 0, 1, PORT);
	AUTO_CLOSE int ipv6 = socket_on(0, SOCK_DGRAM, 0);

	socket_connect(ipv6, 1, PORT, true);
	for (uint32_t length = 0; length <= 1452; length += length < 300 ? 1 : 9) {
		const struct loan loan = { length, 1, length % 9, length, false };
		const int client = length % 2 ? ipv6 : ipv4;

		assert_int_equal(send(client, &loan, sizeof(loan), 0), sizeof(loan));
		assert_int_equal(recv(client, reply, sizeof(reply), 0), length);
		assert_lent(&library, &loan, reply);
		total += length;
	}
	assert_int_equal(spinet_counter(library.app->endpoint, LENDING), total);
	await_empty_tables(1);

	app_close(library.app);
	assert_eventually(status_list_length(1, "attachments") == 0);

	/* With no application, a flow has no regions, not even those of one that is there. */
	app_region(app_open(1, "sink"), SHELF, SIZE, SPINET_READ);
	spinet_ok(1, "attach", "librarian", fixture("librarian"), "--udp", "9000");
	assert_int_equal(send(ipv4, &(struct loan){ .length = 1 }, sizeof(struct loan), 0),
			 sizeof(struct loan));
	assert_eventually(status_number(1, "counters violations") == 1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_bytes_pass_through_the_work_area),
		BED_TEST(test_a_flow_answers_at_any_length_from_its_applications_regions),
	};

	bed_begin("work_area", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
