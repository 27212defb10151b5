/* Other hosts, as the service on the stage meets them. */
#ifndef SPINET_TESTS_FUZZ_PEERS_H
#define SPINET_TESTS_FUZZ_PEERS_H

#include "fuzz/support/stage.h"

/*
 * p and q are 10.0.0.2 and fd00::2, and m is p at 10.0.0.3. Each reads what is sent to it. s is a
 * stranger: it knows all that p does, but forges its address, so it can never prove that.
 */
#define PEER_LETTERS "pqms"

void peers_reset(uint64_t seed);

/*
 * Hands the service a packet that follows from what the peer has heard. The first byte of `changes`
 * gives its kind: A is 1, and P a hello. Each pair after that is an offset, in its size and then
 * its bytes, and bits to flip there.
 */
void peer_speak(struct service *service, char letter, const uint8_t *changes, size_t size);

/* Fails if the stranger's address gets more than its packet had. */
void peers_hear(const struct datagram *datagram);

#endif
