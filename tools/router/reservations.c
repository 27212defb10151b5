/* Each router manages its own ports. A reservation lasts while its source renews it. */
#include <sys/param.h>

#include "router/router.h"

#define RESERVABLE_PERCENT 80
#define LIFETIME_TICKS	   40

#define LEAST_BUFFER   (64U << 10)
#define BUFFER_SECONDS 0.002

void ports_share(const struct router *router)
{
	const uint64_t given = router->config->settings.buffer;

	for (uint32_t i = 0; i < router->config->port_count; i++) {
		const struct router_port *port = &router->ports[i];
		const double bytes_a_second = (double)(port->rate - port->reserved) / 8;
		const double buffer =
			given ? (double)given :
				MAX(LEAST_BUFFER, (double)port->rate / 8 * BUFFER_SECONDS);

		router->tables->ports[i].ps_per_byte = (uint64_t)(1e12 / bytes_a_second);
		router->tables->ports[i].buffer_ns = (uint64_t)(1e9 * buffer / bytes_a_second);
	}
}

static struct reservation *find(struct router *router, uint32_t source, uint32_t number)
{
	for (uint32_t i = 0; i < router->reservation_count; i++) {
		struct reservation *reservation = &router->reservations[i];

		if (reservation->source == source && reservation->claim.number == number)
			return reservation;
	}
	return NULL;
}

static uint64_t taken_by(const struct claim *claim, uint32_t port)
{
	return claim && claim->ports >> port & 1 ? claim->rate : 0;
}

/* Either may be NULL. */
static void replace(struct router *router, const struct claim *old, const struct claim *claim)
{
	for (uint32_t i = 0; i < router->config->port_count; i++)
		router->ports[i].reserved += taken_by(claim, i) - taken_by(old, i);
	ports_share(router);
}

static bool fits(const struct router *router, const struct claim *old, struct claim *claim)
{
	for (uint32_t i = 0; i < router->config->port_count; i++) {
		const struct router_port *port = &router->ports[i];
		const uint64_t free =
			port->rate / 100 * RESERVABLE_PERCENT - port->reserved + taken_by(old, i);

		if (taken_by(claim, i) > free) {
			claim->port = (uint16_t)i;
			claim->rate = free;
			return false;
		}
	}
	return true;
}

bool reservation_admit(struct router *router, uint32_t source, struct claim *claim,
		       const struct passage *policy)
{
	struct reservation *reservation = find(router, source, claim->number);
	const struct claim *old = reservation ? &reservation->claim : NULL;
	struct passage passage = policy ? *policy : (struct passage){ 0 };

	if (reservation && old->edition == claim->edition) {
		reservation->ticks_left = LIFETIME_TICKS;
		return true;
	}
	passage.ports = claim->ports;
	passage.parent = claim->parent;
	passage.listens = claim->listens;
	claim->port = MOST_PORTS;
	if (claim->number >= ROUTER_CHANNELS ||
	    (!old && router->reservation_count == MOST_PASSAGES) || !fits(router, old, claim) ||
	    programs_set_passage(router, source, claim->number, &passage))
		return false;
	replace(router, old, claim);
	if (!reservation)
		reservation = &router->reservations[router->reservation_count++];
	*reservation = (struct reservation){ *claim, source, LIFETIME_TICKS };
	return true;
}

static void drop(struct router *router, struct reservation *reservation)
{
	programs_set_passage(router, reservation->source, reservation->claim.number, NULL);
	replace(router, &reservation->claim, NULL);
	*reservation = router->reservations[--router->reservation_count];
}

void reservation_release(struct router *router, uint32_t source, const struct claim *claim)
{
	struct reservation *reservation = find(router, source, claim->number);

	if (reservation && reservation->claim.edition <= claim->edition)
		drop(router, reservation);
}

void reservations_tick(struct router *router)
{
	for (uint32_t i = router->reservation_count; i-- > 0;) {
		if (--router->reservations[i].ticks_left == 0)
			drop(router, &router->reservations[i]);
	}
}
