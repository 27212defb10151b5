#include "fuzz/support/peers.h"

#include <internal/control.h>
#include <spinet/node.h>

#include "fuzz/support/fuzz.h"

#define SEGMENT 1408

enum peer {
	FIRST,
	SECOND,
	MOVED,
	STRANGER,
	PEERS
};

static struct spin_address addresses[PEERS];
static struct wire_control notes[2]; /* what the first and the second would say next */
static uint32_t stranger_credit;

static struct wire_control *notes_of(enum peer peer)
{
	return &notes[peer == SECOND];
}

void peers_reset(uint64_t seed)
{
	for (enum peer peer = 0; peer < PEERS; peer++) {
		addresses[peer] = stage_own_address(peer != SECOND);
		addresses[peer].host[15] = peer == MOVED ? 3 : 2;
		addresses[peer].port = SPINET_DEFAULT_PORT;
		*notes_of(peer) = (struct wire_control){
			.version = WIRE_VERSION,
			.largest_segment = SEGMENT,
			.own_connection = 1,
			.own_key = 1,
			.born = 1,
			.endpoint = "a",
			.own_endpoint = "b",
		};
	}
	/* Any change to the input changes it, so no request comes to name it. */
	addresses[STRANGER].host[13] = 0x80 | (uint8_t)seed;
	addresses[STRANGER].port = (uint16_t)(seed >> 8);
	stranger_credit = 0;
}

static bool is_at(const struct spin_address *address, enum peer peer)
{
	return memcmp(address->host, addresses[peer].host, sizeof(address->host)) == 0 &&
	       address->port == addresses[peer].port;
}

static void take_note(struct wire_control *next, const struct datagram *datagram)
{
	struct wire_control heard;

	memcpy(&heard, datagram->bytes, sizeof(heard));
	if (heard.kind == WIRE_RETRY) {
		next->cookie = heard.cookie;
	} else if (heard.kind == WIRE_HELLO || heard.kind == WIRE_ACCEPT) {
		next->connection = heard.own_connection;
		next->key = heard.own_key;
	}
}

void peers_hear(const struct datagram *datagram)
{
	require(datagram->size <= sizeof(struct wire_header) + WIRE_MAX_SEGMENT);
	if (is_at(&datagram->peer, STRANGER)) {
		require(datagram->size <= stranger_credit);
		stranger_credit -= datagram->size;
	}
	for (enum peer peer = 0; peer < STRANGER; peer++)
		if (is_at(&datagram->peer, peer))
			take_note(notes_of(peer), datagram);
}

void peer_speak(struct service *service, char letter, const uint8_t *changes, size_t size)
{
	const enum peer peer = (enum peer)(strchr(PEER_LETTERS, letter) - PEER_LETTERS);
	struct datagram datagram = { .peer = addresses[peer] };
	struct {
		uint16_t size;
		struct wire_control control;
	} __attribute__((packed)) packet = { sizeof(packet.control), *notes_of(peer) };

	packet.control.kind = size > 0 ? changes[0] % 32 : 0;
	for (size_t i = 1; i + 1 < size; i += 2)
		((uint8_t *)&packet)[changes[i] % sizeof(packet)] ^= changes[i + 1];
	datagram.size = packet.size;
	memcpy(datagram.bytes, &packet.control, sizeof(packet.control));
	memcpy(datagram.own_host, stage_own_address(peer != SECOND).host,
	       sizeof(datagram.own_host));
	if (peer == STRANGER)
		stranger_credit = datagram.size;
	control_take(service, &datagram);
	for (uint32_t i = 1; peer == STRANGER && i <= service->last_connection; i++)
		require(!is_at(&service->state->connections[i].peer, STRANGER));
}
