/*
 * A discrete Fourier transform over isochronous channels, after Böszörményi, Hölzl and Pirker.
 *
 * Each of P hosts has 64 of the N points. In each of the first log P steps it swaps them with a
 * partner in one cycle; the other steps are its own. Run it on 2, 4, 8 ... hosts of a fabric:
 *
 *	n0$ dft 0 n0 n1 n2 n3
 *	n1$ dft 1 n0 n1 n2 n3	and so on
 *
 * Each prints its part of the spectrum of sin(n * n) + i cos(3 * n), and then the speed-up.
 */
#include <complex.h>
#include <math.h>
#include <spinet/spinet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define POINTS	    64 /* of one host */
#define MOST_STEPS  6
#define ROUNDS	    200
#define GREETING_NS 10000000
#define TIMEOUT_NS  30000000000
#define CYCLE_NS    SPINET_DEFAULT_CYCLE_NS

struct host {
	uint32_t rank;
	uint32_t count;
	uint32_t steps; /* that need a partner */
	struct spinet_channel *out[MOST_STEPS];
	struct spinet_channel *in[MOST_STEPS];
	double complex twiddles[POINTS << MOST_STEPS];
};

static void check(int64_t result, const char *reason)
{
	if (result < 0) {
		fprintf(stderr, "dft: %s\n", reason ? reason : spinet_error());
		exit(1);
	}
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void fill(double complex *points, uint32_t first, uint32_t count)
{
	for (uint32_t n = first; n < first + count; n++)
		points[n - first] = sin(n * n) + I * cos(3 * n);
}

/* Decimation in frequency, which leaves the spectrum in the order of reversed bits. */
static void transform_alone(const struct host *host, double complex *points, uint32_t count)
{
	for (uint32_t half = count / 2; half > 0; half /= 2) {
		const uint32_t stride = host->count * POINTS / (2 * half);

		for (uint32_t block = 0; block < count; block += 2 * half) {
			for (uint32_t n = 0; n < half; n++) {
				double complex *low = &points[block + n];
				const double complex difference = *low - low[half];

				*low += low[half];
				low[half] = difference * host->twiddles[n * stride];
			}
		}
	}
}

/* Nothing is repeated, so a lost cycle ends the program. An empty one is a greeting. */
static void swap(const struct host *host, uint32_t step, const double complex *own,
		 double complex *other)
{
	struct spinet_cycle cycle = { 0 };

	check(spinet_channel_send(host->out[step], own, POINTS * sizeof(*own)), NULL);
	while (!cycle.length) {
		const int result = spinet_channel_receive(
			host->in[step], other, POINTS * sizeof(*other), &cycle, TIMEOUT_NS);

		check(result, NULL);
		check(result && !cycle.lost ? 0 : -1, "a partner's cycle is missing");
	}
}

static void transform_together(const struct host *host, double complex *points)
{
	double complex other[POINTS];

	for (uint32_t step = 0; step < host->steps; step++) {
		const uint32_t distance = host->count >> (step + 1);
		const uint32_t first = host->rank % distance * POINTS;

		swap(host, step, points, other);
		for (uint32_t n = 0; n < POINTS; n++)
			points[n] = host->rank & distance ?
					    (other[n] - points[n]) *
						    host->twiddles[(first + n) << step] :
					    points[n] + other[n];
	}
	transform_alone(host, points, POINTS);
}

/* A partner listens before it sends. So once it is heard, it will hear the next greeting. */
static void meet(struct host *host, uint32_t step, const char *partner)
{
	SPINET_OPTIONS(spinet_channel_options, options, .cycle_ns = CYCLE_NS);
	struct spinet_cycle cycle;
	int heard = 0;

	check(spinet_channel_listen(partner, step, &host->in[step]), NULL);
	check(spinet_channel_open(step, POINTS * sizeof(double complex), &partner, 1, &options,
				  &host->out[step]),
	      NULL);
	for (int64_t waited_ns = 0; !heard; waited_ns += GREETING_NS) {
		check(waited_ns < TIMEOUT_NS ? 0 : -1, "a partner has not started");
		check(spinet_channel_send(host->out[step], NULL, 0), NULL);
		check(heard = spinet_channel_receive(host->in[step], NULL, 0, &cycle, GREETING_NS),
		      NULL);
	}
	check(spinet_channel_send(host->out[step], NULL, 0), NULL);
}

/* The paper's equation 2. Its t_p is the time of one host for one step. */
static void compare(const struct host *host, double together_ns)
{
	static double complex signal[POINTS << MOST_STEPS];
	static double complex all[POINTS << MOST_STEPS];
	const uint32_t count = host->count * POINTS;
	const double steps = log2(count);

	fill(signal, 0, count);

	const double start_ns = now_ns();

	for (int round = 0; round < ROUNDS; round++)
		transform_alone(host, memcpy(all, signal, count * sizeof(*all)), count);

	const double alone_ns = (now_ns() - start_ns) / ROUNDS;
	const double step_ns = alone_ns / steps / host->count;

	printf("%u points: %.1f us alone, %.1f us on %u hosts; speed-up %.4f, guaranteed %.4f\n",
	       count, alone_ns / 1000, together_ns / 1000, host->count, alone_ns / together_ns,
	       host->count * steps / (steps + 2 * CYCLE_NS / step_ns * host->steps));
}

static void print_spectrum(const struct host *host, const double complex *points)
{
	for (uint32_t n = 0; n < POINTS; n++) {
		uint32_t k = 0;

		for (uint32_t bit = 1; bit < host->count * POINTS; bit *= 2)
			k = 2 * k + !!((host->rank * POINTS + n) & bit);
		printf("X[%u] = %.17g %.17g\n", k, creal(points[n]), cimag(points[n]));
	}
}

int main(int argc, char **argv)
{
	static struct host host;
	double complex signal[POINTS];
	double complex points[POINTS];
	char *end = "";

	host.count = argc > 2 ? (uint32_t)argc - 2 : 0;
	host.rank = host.count ? (uint32_t)strtoul(argv[1], &end, 10) : 0;
	while (1U << host.steps < host.count)
		host.steps++;
	if (!host.steps || host.steps > MOST_STEPS || 1U << host.steps != host.count || *end ||
	    host.rank >= host.count) {
		fputs("Usage: dft RANK HOST HOST..., with 2, 4, 8, 16, 32 or 64 hosts\n", stderr);
		return 2;
	}
	for (uint32_t n = 0; n < host.count * POINTS; n++)
		host.twiddles[n] = cexp(-2 * M_PI * I * n / (host.count * POINTS));
	for (uint32_t step = 0; step < host.steps; step++)
		meet(&host, step, argv[2 + (host.rank ^ host.count >> (step + 1))]);
	fill(signal, host.rank * POINTS, POINTS);
	transform_together(&host, memcpy(points, signal, sizeof(points)));

	const double start_ns = now_ns();

	for (int round = 0; round < ROUNDS; round++)
		transform_together(&host, memcpy(points, signal, sizeof(points)));

	const double together_ns = (now_ns() - start_ns) / ROUNDS;

	print_spectrum(&host, points);
	compare(&host, together_ns);
	return 0;
}
