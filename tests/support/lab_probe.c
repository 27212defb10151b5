#include "support/lab_probe.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "support/bed.h"

#define LONGEST_FRAME  4096
#define SHORTEST_FRAME (ETH_HLEN + 3 * sizeof(uint32_t))

/* So many fit the ring of a delay line that does not run at all. */
#define MOST_WAITING 1024

struct tally {
	const struct probe *probe;
	struct probe_result result;
	uint8_t *seen;
	uint32_t newest;
};

/* The number is there three times, so that a vote recovers it after a flip. */
static size_t build_frame(const struct probe *probe, uint32_t number, uint8_t *frame)
{
	const size_t span = probe->mtu + ETH_HLEN - SHORTEST_FRAME;
	const size_t length = SHORTEST_FRAME + span * number / (probe->frames - 1);
	const uint32_t copies[] = { number, number, number };
	struct ethhdr header = { .h_proto = htons(ETH_P_802_EX1) };

	memcpy(header.h_dest, lab_host_address(probe->to).mac, ETH_ALEN);
	memcpy(header.h_source, lab_host_address(probe->from).mac, ETH_ALEN);
	for (size_t i = 0; i < length; i++)
		frame[i] = (uint8_t)(i * 7 + number);
	memcpy(frame, &header, sizeof(header));
	memcpy(frame + ETH_HLEN, copies, sizeof(copies));
	return length;
}

static uint32_t differing_bits(const uint8_t *a, const uint8_t *b, size_t length)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < length; i++)
		bits += (uint32_t)__builtin_popcount(a[i] ^ b[i]);
	return bits;
}

static void count_frame(struct tally *tally, const uint8_t *frame, size_t length)
{
	struct probe_result *result = &tally->result;
	uint8_t expected[LONGEST_FRAME];
	uint32_t copies[3];
	uint32_t number;
	uint32_t bits = UINT32_MAX;

	memcpy(copies, frame + ETH_HLEN, sizeof(copies));
	number = copies[0] == copies[1] ? copies[0] : copies[2];
	if (number < tally->probe->frames && build_frame(tally->probe, number, expected) == length)
		bits = differing_bits(frame, expected, length);
	if (bits > 1) {
		result->mangled++;
		return;
	}
	result->arrived++;
	result->flipped += bits;
	result->signature += (uint64_t)bits * number * number;
	if (tally->seen[number]++)
		result->repeated++;
	else if (number < tally->newest)
		result->late++;
	else
		tally->newest = number;
}

/* Leaves out the hosts' own IPv6 traffic. */
static bool is_probe_frame(const uint8_t *frame, size_t length)
{
	static const uint8_t type[] = { ETH_P_802_EX1 >> 8, ETH_P_802_EX1 & 0xff };

	return length >= SHORTEST_FRAME && differing_bits(frame + 2 * ETH_ALEN, type, 2) <= 1;
}

static void drain(int fd, struct tally *tally, int quiet_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	uint8_t frame[LONGEST_FRAME];

	while (poll(&readable, 1, quiet_ms) > 0) {
		const ssize_t length = recv(fd, frame, sizeof(frame), 0);

		assert_true(length > 0);
		if (is_probe_frame(frame, (size_t)length))
			count_frame(tally, frame, (size_t)length);
	}
}

static int open_interface(const struct lab *lab, uint32_t host, uint16_t protocol)
{
	const int previous = lab_enter(lab, host);
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	const int buffer_size = 16 << 20;
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(protocol),
		.sll_ifindex = (int)if_nametoindex(LAB_INTERFACE),
	};

	lab_leave(previous);
	assert_true(previous >= 0 && fd >= 0);
	assert_int_equal(
		setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer_size, sizeof(buffer_size)), 0);
	assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static bool has_waiting(const struct lab *lab)
{
	struct lab_status status;

	assert_int_equal(lab_status(lab, &status), 0);
	return status.has_waiting;
}

struct probe_result probe_lab(const struct lab *lab, const struct probe *probe)
{
	AUTO_CLOSE int sender = open_interface(lab, probe->from, 0);
	AUTO_CLOSE int receiver = open_interface(lab, probe->to, ETH_P_ALL);
	AUTO_FREE uint8_t *seen = calloc(probe->frames, 1);
	struct tally tally = { .probe = probe, .seen = seen };
	uint8_t frame[LONGEST_FRAME];

	assert_non_null(seen);
	for (uint32_t number = 0; number < probe->frames; number++) {
		const size_t length = build_frame(probe, number, frame);

		assert_int_equal(send(sender, frame, length, 0), length);
		drain(receiver, &tally, 0);
		/* Keeps a busy machine from overflowing a ring, which would look like loss. */
		if (number % 32 == 31)
			usleep(500);
		if (number % MOST_WAITING == MOST_WAITING - 1 || number == probe->frames - 1)
			assert_eventually(!has_waiting(lab));
	}
	drain(receiver, &tally, QUIET_MS);

	for (uint32_t number = 0; number < probe->frames; number++) {
		tally.result.missing += !seen[number];
		tally.result.signature += seen[number] ? 0 : (uint64_t)number * number;
	}
	return tally.result;
}
