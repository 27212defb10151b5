#include "lab/middle.h"
#include "lab/network.h"
#include "lab/place.h"

static int read_middle(const struct lab *lab, struct lab_status *status)
{
	struct lab_counts *counts = &status->counts;
	IN_PLACE const int previous = place_enter(lab, LAB_MIDDLE);
	AUTO(middle_unmap_state) struct middle_state *state = NULL;
	struct middle_maps maps;

	if (previous < 0)
		return previous;
	maps = middle_find_maps();
	if (!maps.state)
		return 0;
	state = middle_map_state(&maps);
	if (!state)
		return -ENOMEM;
	status->has_waiting = __atomic_load_n(&state->sleep, __ATOMIC_ACQUIRE) != SLEEP_IDLE;
	counts->lost = __atomic_load_n(&state->lost, __ATOMIC_RELAXED);
	counts->duplicated = __atomic_load_n(&state->duplicated, __ATOMIC_RELAXED);
	counts->reordered = __atomic_load_n(&state->reordered, __ATOMIC_RELAXED);
	counts->delayed = __atomic_load_n(&state->delayed, __ATOMIC_RELAXED);
	counts->corrupted = __atomic_load_n(&state->corrupted, __ATOMIC_RELAXED);
	counts->overflowed = __atomic_load_n(&state->overflowed, __ATOMIC_RELAXED);
	counts->marked = __atomic_load_n(&state->marked, __ATOMIC_RELAXED);
	counts->overrun = __atomic_load_n(&state->overrun, __ATOMIC_RELAXED);
	return 0;
}

/* From the interfaces' own statistics, so that a clean lab pays nothing for being counted. */
static int count_forwarded(const struct lab *lab, uint32_t hosts, struct lab_counts *counts)
{
	uint64_t total = 0;

	for (uint32_t host = 0; host < hosts; host++) {
		uint64_t sent;
		const int error = network_sent_packets(lab, host, &sent);

		if (error)
			return error;
		total += sent;
	}
	/* The kernel adds to its statistics only at the end of a batch. */
	counts->forwarded = total > counts->lost ? total - counts->lost : 0;
	return 0;
}

int lab_status(const struct lab *lab, struct lab_status *status)
{
	int error;

	*status = (struct lab_status){};
	error = lab_read_topology(lab, &status->topology);
	snprintf(status->name, sizeof(status->name), "%s", lab_read_topology_name(lab).text);
	if (!error && place_exists(lab, LAB_MIDDLE))
		error = read_middle(lab, status);
	return error ? error : count_forwarded(lab, status->topology.hosts, &status->counts);
}
