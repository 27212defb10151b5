/*
 * Integrates 4 / (1 + x * x) on every slot of a list of hosts. Each round's sum is reduced while
 * the next round is computed, and every member prints the same digits.
 *
 *	n0$ pi n0,n1,n2
 *	n1$ pi n0,n1,n2
 *	n2$ pi n0,n1,n2
 */
#include <stdio.h>
#include <stdlib.h>

#include <spinet/spinet.h>

#define ROUNDS 8U
#define STEPS  (1U << 20) /* in a round, over all members */

static int64_t check(int64_t result)
{
	if (result < 0) {
		fprintf(stderr, "pi: %s\n", spinet_error());
		exit(EXIT_FAILURE);
	}
	return result;
}

static double integrate(uint32_t round, uint32_t rank, uint32_t size)
{
	const double width = 1.0 / ROUNDS / STEPS;
	double sum = 0;

	for (uint32_t step = rank; step < STEPS; step += size) {
		const double x = (round * STEPS + step + 0.5) * width;

		sum += 4 / (1 + x * x);
	}
	return sum * width;
}

int main(int argc, char **argv)
{
	struct spinet_hosts *hosts;
	struct spinet_endpoint *endpoint;
	struct spinet_group *group;
	spinet_operation reductions[ROUNDS];
	double total = 0;

	if (argc != 2) {
		fprintf(stderr, "usage: pi HOST,HOST,... | @HOSTFILE\n");
		return 2;
	}
	check(spinet_hosts_parse(argv[1], "pi", &hosts));
	check(spinet_hosts_open_endpoint(hosts, NULL, &endpoint));
	check(spinet_group_open(endpoint, spinet_hosts_addresses(hosts), spinet_hosts_count(hosts),
				NULL, &group));

	const uint32_t rank = spinet_group_rank(group);
	const uint32_t size = spinet_group_size(group);
	double *sums = spinet_alloc(endpoint, ROUNDS * sizeof(*sums));

	check(sums ? 0 : -1);
	for (uint32_t round = 0; round < ROUNDS; round++) {
		double *sum = &sums[round];

		*sum = integrate(round, rank, size);
		reductions[round] = check(spinet_group_allreduce(group, sum, sum, sizeof(*sum),
								 SPINET_SUM, SPINET_DOUBLE, NULL));
	}
	for (uint32_t round = 0; round < ROUNDS; round++) {
		check(spinet_group_wait(group, reductions[round], SPINET_FOREVER));
		total += sums[round];
	}
	printf("rank %u of %u: %.17g\n", rank, size, total);
	spinet_endpoint_close(endpoint);
	spinet_hosts_free(hosts);
	return EXIT_SUCCESS;
}
