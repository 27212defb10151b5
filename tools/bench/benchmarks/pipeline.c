/* Four stages of `alu` beside the same joined by TCP, and each cipher and hash beside a library. */
#include <sodium.h>

#include "bench/content.h"
#include "bench/row.h"
#include "bench/tcp.h"
#include "bench/workloads/chain.h"
#include "bench/workloads/libraries.h"
#include "bench/xdp/ceiling.h"

#define LONGEST	     (8 * MIB)
#define CRYPT_LENGTH (2 * MIB)
#define SUM_STAGE    "add"
#define CRYPT_STAGE  "crypt"

struct size {
	uint64_t length;
	uint32_t warm_ups;
	uint32_t repeats;
	struct row row;
};

static const struct size sizes[] = {
	{ .length = 4 * KIB,
	  .warm_ups = 20,
	  .repeats = 100,
	  .row = { "4 KiB through 4 alu stages", "us", .series = CHAIN_LATENCY,
		   .floors = { { STATISTIC_MEDIAN, TCP_PEER, 0.5 } } } },
	{ .length = LONGEST,
	  .warm_ups = 1,
	  .repeats = 2,
	  .row = { "8 MiB through 4 alu stages", "Gb/s", true, CHAIN_RATE,
		   .floors = { { STATISTIC_MEDIAN, TCP_PEER, 1 } } } },
};

struct algorithm {
	const char *function;
	const char *library; /* OpenSSL, if it has the function */
	const char *key;
	uint64_t result_length;
};

static const struct algorithm algorithms[] = {
	{ "md5", "openssl", "", 16 },
	{ "sha256", "openssl", "", 32 },
	{ "crc32c", "isal", "", 4 },
	{ "des", "openssl", "8 bytes.", CRYPT_LENGTH },
	{ "rc6", "tomcrypt", "This has sixteen", CRYPT_LENGTH },
	{ "chacha20", "openssl", "And this one has thirty-two, too", CRYPT_LENGTH },
};

struct cluster {
	struct chain chain; /* first, so that a turn may take the cluster for it */
	const struct lab *lab;
	struct tcp_labs tcp_labs;
	struct application origin;
	struct application sum_end;
	struct application crypt_end;
	uint8_t *message;
	uint8_t *expected;
	struct library_job job;
};

static int open_cluster(struct cluster *cluster, const struct bench *bench)
{
	const struct lab *lab = labs_make(bench, NETWORK_NODES, CHAIN_HOSTS);

	cluster->lab = lab;
	if (!lab || tcp_make_labs(bench, CHAIN_HOSTS, &cluster->tcp_labs) < 0 ||
	    application_open(&cluster->origin, lab, 0, LONGEST) < 0 ||
	    application_open_as(&cluster->sum_end, SUM_STAGE, lab, CHAIN_STAGES, LONGEST) < 0 ||
	    application_open_as(&cluster->crypt_end, CRYPT_STAGE, lab, 1, CRYPT_LENGTH) < 0)
		return -1;
	cluster->chain = (struct chain){
		.origin = &cluster->origin,
		.message = cluster->message = content_alloc(LONGEST),
		.expected = cluster->expected = content_alloc(LONGEST),
		.result = content_alloc(LONGEST),
	};
	if (!cluster->message || !cluster->expected || !cluster->chain.result)
		return -1;
	content_fill(cluster->message, LONGEST);
	content_fill(cluster->origin.buffer, LONGEST);
	return 0;
}

static void close_cluster(struct cluster *cluster)
{
	application_close(&cluster->origin);
	application_close(&cluster->sum_end);
	application_close(&cluster->crypt_end);
	free(cluster->message);
	free(cluster->expected);
	free(cluster->chain.result);
}

/* The stage forwards to that of the same name on the next host, unless it is the last. */
static int set_stage(const struct lab *lab, uint32_t host, const char *name, const char *function,
		     const char *assignment, bool is_last)
{
	AUTO_JSON json_t *entries = json_pack(
		"[{ss ss s[s*] ss so*}]", "name", name, "function", function, "set", assignment,
		"action", is_last ? "store" : "forward", "targets",
		is_last ? NULL :
			  json_pack("[s++]", lab_host_address(host + 1).ipv4_text, "/", name));
	AUTO_FREE char *text = json_dumps(entries, 0);
	AUTO_FREE char *report = NULL;
	IN_HOST const int previous = lab_enter(lab, host);

	if (previous < 0)
		return previous;
	if (!text)
		return bench_fail("out of memory");
	if (spinet_directory_change(NULL, text, NULL, &report) < 0)
		return bench_fail("n%u: cannot set a stage: %s", host, spinet_error());
	return 0;
}

static int connect_chain(struct cluster *cluster, struct application *end)
{
	const struct application first = { .endpoint = end->endpoint, .host = 1 };

	cluster->chain.end = end;
	return application_connect_to(&cluster->origin, &first, &cluster->chain.first_stage);
}

static void add_spinet(struct contest *contest, const struct contender *model, const char *note)
{
	contest_add(contest, model, "%s%s", machine_placement_text(model->placement), note);
}

static int run_size(const struct bench *bench, struct cluster *cluster, const struct size *size)
{
	static const char polling[] = ", the last host polls";
	struct contender spinet = { CONTEST_SPINET, ROLE_SPINET, chain_spinet_turn, cluster->lab,
				    .method = WAIT_SLEEPING };
	struct contender tcp = { .turn = chain_tcp_turn, .method = WAIT_SLEEPING };
	SCOPED(contest_free) struct contest contest = {};
	struct chain *chain = &cluster->chain;

	chain->length = chain->expected_length = size->length;
	chain->warm_ups = size->warm_ups;
	chain->repeats = bench->quick ? size->repeats / 2 : size->repeats;
	add_spinet(&contest, &spinet, "");
	spinet.placement = THREADED;
	add_spinet(&contest, &spinet, "");
	for (tcp.placement = ONE_CORE; tcp.placement <= THREADED; tcp.placement++)
		tcp_add_contenders(&contest, &cluster->tcp_labs, &tcp, "");
	if (size->row.series == CHAIN_LATENCY) {
		spinet.placement = tcp.placement = TWO_CORES;
		spinet.method = tcp.method = WAIT_POLLING;
		add_spinet(&contest, &spinet, polling);
		tcp_add_contenders(&contest, &cluster->tcp_labs, &tcp, polling);
	}
	if (ceiling_add(&contest, bench, size->row.series,
			(struct errand){ size->row.higher_is_better ? ERRAND_GBPS : ERRAND_US,
					 CHAIN_STAGES, size->length }) < 0)
		return -1;
	return contest_run(&contest, bench, chain) < 0 ? -1 :
							 row_report(bench, &size->row, &contest);
}

static int run_sums(const struct bench *bench, struct cluster *cluster)
{
	uint32_t *words = memcpy(cluster->expected, cluster->message, LONGEST);

	for (uint32_t host = 1; host < CHAIN_HOSTS; host++) {
		char operand[32];

		snprintf(operand, sizeof(operand), "operand=%u", chain_operand(host));
		if (set_stage(cluster->lab, host, SUM_STAGE, "alu", operand, host == CHAIN_STAGES) <
		    0)
			return -1;
		for (uint64_t i = 0; i < LONGEST / 4; i++)
			words[i] += chain_operand(host);
	}
	if (connect_chain(cluster, &cluster->sum_end) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (run_size(bench, cluster, &sizes[i]) < 0)
			return -1;
	return 0;
}

static int library_turn(struct contender *contender, void *shared)
{
	const struct cluster *cluster = shared;

	return library_run(contender->name, &cluster->job, &contender->series[CHAIN_RATE]);
}

/* The library goes first once, for the result that spinet's must equal. */
static int run_algorithm(const struct bench *bench, struct cluster *cluster,
			 const struct algorithm *algorithm)
{
	const struct contender spinet = { CONTEST_SPINET, ROLE_SPINET, chain_spinet_turn,
					  cluster->lab, .method = WAIT_SLEEPING };
	const struct contender library = { algorithm->library, ROLE_PEER, .turn = library_turn };
	SCOPED(contest_free) struct contest contest = {};
	struct chain *chain = &cluster->chain;
	char key[sizeof("key=") + 64] = "key=";
	char title[64];
	const struct row row = { title, "Gb/s", true, .series = CHAIN_RATE };

	chain->length = CRYPT_LENGTH;
	chain->expected_length = algorithm->result_length;
	chain->warm_ups = 1;
	chain->repeats = bench->quick ? 1 : 3;
	cluster->job =
		(struct library_job){ algorithm->function,   algorithm->key, cluster->message,
				      chain->length,	     chain->repeats, cluster->expected,
				      chain->expected_length };
	sodium_bin2hex(key + 4, sizeof(key) - 4, (const uint8_t *)algorithm->key,
		       strlen(algorithm->key));
	snprintf(title, sizeof(title), "%s of 2 MiB", algorithm->function);
	add_spinet(&contest, &spinet, ", from host to host");
	contest_add(&contest, &library, "one core, in memory");
	if (library_run(algorithm->library, &cluster->job, NULL) < 0 ||
	    set_stage(cluster->lab, 1, CRYPT_STAGE, algorithm->function, key[4] ? key : NULL,
		      true) < 0 ||
	    contest_run(&contest, bench, cluster) < 0)
		return -1;
	return row_report(bench, &row, &contest);
}

static int run(const struct bench *bench)
{
	SCOPED(close_cluster) struct cluster cluster = {};

	if (open_cluster(&cluster, bench) < 0 || run_sums(bench, &cluster) < 0 ||
	    connect_chain(&cluster, &cluster.crypt_end) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(algorithms); i++)
		if (library_can_run(algorithms[i].library, algorithms[i].function) &&
		    run_algorithm(bench, &cluster, &algorithms[i]) < 0)
			return -1;
	return 0;
}

const struct benchmark pipeline_benchmark = { "pipeline", run };
