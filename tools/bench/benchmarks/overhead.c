/* What a node adds to a packet's time in XDP, with no driver and no stack around it. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <net/if.h>

#include "bench/footprint.h"
#include "bench/row.h"
#include "bench/xdp/course.h"
#include "bench/xdp/programs.h"
#include "bench/xdp/udp_frame.h"

#define FRAME_SIZE 64

#define FLOWS		  10000U
#define ATTACHMENTS	  255U /* all that a node takes */
#define QUICK_ATTACHMENTS 16U
#define TRAIN_SHIFT	  6

#define FIRST_SOURCE_PORT   20000U
#define FIRST_ATTACHED_PORT 10000U
#define FIRST_FOREIGN_PORT  40000U

#define ONE_FLOW     "one-flow"
#define MOST_GROWTH  1.1
#define LAPS	     (COURSE_STRETCHES / COURSE_LANES)
#define LANE_PACKETS ((uint64_t)LAPS * COURSE_STRETCH)

/* Each kind of traffic has these lanes. */
enum lane_role {
	LANE_BARE,
	LANE_ONE,    /* one flow, to a node with one attachment */
	LANE_TRAINS, /* all the flows, to a node with all the attachments */
	LANE_MIXED,  /* the same, with another flow for each packet */
	LANE_ROLES,
};

enum series {
	SERIES_WHOLE,
	SERIES_EXTRA, /* over the bare program's stretch of the same lap */
};

static const struct traffic {
	const char *title;
	const char *program;
	const char *reference;
	uint16_t first_port;
	bool is_ours;
	double most_extra_ns;
} traffics[] = {
	{ "an empty function on a flow", "bare_parse", "xdp-parse", FIRST_ATTACHED_PORT, true, 40 },
	{ "traffic that is not ours", "bare_pass", "xdp-pass", FIRST_FOREIGN_PORT, false, 15 },
};

_Static_assert(ARRAY_SIZE(traffics) * LANE_ROLES == COURSE_LANES, "every lane is used");

/* Host 1 of two labs: they have the same addresses and interface index, so one frame suits both. */
struct track {
	const struct lab *lone;
	const struct lab *crowded;
	uint32_t attachments; /* of the second */
	struct bpf_object *object;
	struct course *course;
	struct contest lanes; /* a contender for each, to hold its samples */
};

static void track_free(struct track *track)
{
	bpf_object__close(track->object);
	contest_free(&track->lanes);
}

static void build_frame(uint8_t *frame, uint32_t source_port, uint32_t port)
{
	const struct udp_path path = { udp_lab_end(0, (uint16_t)source_port),
				       udp_lab_end(1, (uint16_t)port) };

	memset(frame, 0, FRAME_SIZE);
	udp_seal(&path, frame, FRAME_SIZE);
}

static int attach_empty(const struct bench *bench, const struct lab *lab, uint32_t count)
{
	AUTO_FUNCTION struct spinet_function *empty = NULL;
	int error = programs_open_function(bench, PROGRAMS_EMPTY, NULL, &empty);

	for (uint32_t i = 0; i < count && !error; i++) {
		SPINET_OPTIONS(spinet_attach_options, options,
			       .udp_port = (uint16_t)(FIRST_ATTACHED_PORT + i));
		char name[16];

		snprintf(name, sizeof(name), "flow%u", i);
		error = programs_attach(lab, 1, name, empty, &options);
	}
	return error;
}

/* Not the interface's program, which may be a dispatcher that others share. */
static int open_entry(const struct lab *lab)
{
	const pid_t service = footprint_service(lab, 1);

	return service < 0 ? -1 : footprint_open_program(service, "spinet_entry");
}

static int prepare_lane(struct track *track, uint32_t number)
{
	const struct traffic *traffic = &traffics[number / LANE_ROLES];
	const enum lane_role role = number % LANE_ROLES;
	const uint32_t flows = role >= LANE_TRAINS ? FLOWS : 1;
	const uint32_t ports = traffic->is_ours ? track->attachments : FLOWS;
	const int programs = bpf_object__find_map_fd_by_name(track->object, "course_programs");
	struct lane *lane = &track->course->lanes[number];
	AUTO_CLOSE int program = role == LANE_BARE ?
					 dup(programs_fd(track->object, traffic->program)) :
					 open_entry(flows > 1 ? track->crowded : track->lone);

	if (program < 0 || bpf_map_update_elem(programs, &number, &program, BPF_ANY) < 0)
		return bench_fail_errno("cannot have a test run call an XDP program");
	lane->train_shift = role == LANE_MIXED ? 0 : TRAIN_SHIFT;
	for (uint32_t i = 0; i < COURSE_HEADERS; i++) {
		uint8_t frame[FRAME_SIZE];

		build_frame(frame, FIRST_SOURCE_PORT + i % flows,
			    traffic->first_port + i % flows % ports);
		memcpy(&lane->headers[i], frame + COURSE_UDP_AT, sizeof(lane->headers[i]));
	}
	return 0;
}

static int run_course(struct track *track)
{
	IN_HOST const int previous = lab_enter(track->lone, 1);
	const struct xdp_md context = { .data_end = FRAME_SIZE,
					.ingress_ifindex = if_nametoindex(LAB_INTERFACE) };
	uint8_t frame[FRAME_SIZE];
	/* One more packet reads the clock for the last time. It is a bare program's. */
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = sizeof(frame),
		    .ctx_in = &context, .ctx_size_in = sizeof(context),
		    .repeat = COURSE_STRETCHES * COURSE_STRETCH + 1);

	if (previous < 0)
		return previous;
	build_frame(frame, FIRST_SOURCE_PORT, FIRST_ATTACHED_PORT);
	track->course->steps = 0;
	if (bpf_prog_test_run_opts(programs_fd(track->object, "course_step"), &run) < 0)
		return bench_fail_errno("the kernel refuses a test run of XDP");
	if (track->course->missed || run.retval != XDP_PASS)
		return bench_fail("a test run did not reach its programs");
	return 0;
}

static double stretch_ns(const struct course *course, uint32_t stretch)
{
	return (double)(course->began_ns[stretch + 1] - course->began_ns[stretch]) / COURSE_STRETCH;
}

static int take_samples(struct track *track)
{
	for (uint32_t stretch = 0; stretch < COURSE_STRETCHES; stretch++) {
		struct samples *series = track->lanes.contenders[stretch % COURSE_LANES].series;
		const double whole = stretch_ns(track->course, stretch);
		const double bare = stretch_ns(track->course, stretch - stretch % LANE_ROLES);

		if (samples_add(&series[SERIES_WHOLE], whole) < 0 ||
		    samples_add(&series[SERIES_EXTRA], whole - bare) < 0)
			return -1;
	}
	return 0;
}

/* A frame that a node found fault with would be passed too, and sooner. */
static int check_counters(const struct lab *lab, uint64_t each_kind)
{
	uint64_t datagrams;
	uint64_t passed;

	if (programs_counter(lab, 1, "datagrams", &datagrams) < 0 ||
	    programs_counter(lab, 1, "passed", &passed) < 0)
		return -1;
	if (datagrams != each_kind || passed < 2 * each_kind)
		return bench_fail("a node ran its function %" PRIu64 " times and passed %" PRIu64
				  " frames, not %" PRIu64 " and twice as many",
				  datagrams, passed, each_kind);
	return 0;
}

/* Reports one lane as spinet's, beside another if there is a `reference`. */
static int report(const struct bench *bench, const struct row *row, const struct contender *own,
		  const struct contender *other, const char *reference)
{
	struct contest contest = { .contenders = { *own, *other }, .count = reference ? 2 : 1 };

	contest.contenders[0].name = CONTEST_SPINET;
	contest.contenders[1].name = reference;
	contest.contenders[1].role = ROLE_REFERENCE;
	return row_report(bench, row, &contest);
}

static int report_traffic(const struct bench *bench, const struct traffic *traffic,
			  const struct contender *lanes)
{
	char titles[4][96];
	const struct row whole = { .title = titles[0], .unit = "ns" };
	const struct row extra = {
		.title = titles[1],
		.unit = "ns",
		.series = SERIES_EXTRA,
		.floors = { { STATISTIC_MEDIAN, NULL, traffic->most_extra_ns } },
	};
	const struct row trains = { .title = titles[2],
				    .unit = "ns",
				    .floors = { { STATISTIC_MEDIAN, ONE_FLOW, MOST_GROWTH } } };
	const struct row mixed = { .title = titles[3], .unit = "ns" };

	snprintf(titles[0], sizeof(titles[0]), "%s, 64 B", traffic->title);
	snprintf(titles[1], sizeof(titles[1]), "%s, over %s", traffic->title, traffic->reference);
	snprintf(titles[2], sizeof(titles[2]), "%s, 10,000 flows in trains", traffic->title);
	snprintf(titles[3], sizeof(titles[3]), "%s, 10,000 flows mixed", traffic->title);
	if (report(bench, &whole, &lanes[LANE_ONE], &lanes[LANE_BARE], traffic->reference) < 0 ||
	    report(bench, &extra, &lanes[LANE_ONE], &lanes[LANE_BARE], NULL) < 0 ||
	    report(bench, &trains, &lanes[LANE_TRAINS], &lanes[LANE_ONE], ONE_FLOW) < 0)
		return -1;
	return report(bench, &mixed, &lanes[LANE_MIXED], &lanes[LANE_ONE], ONE_FLOW);
}

static int prepare(const struct bench *bench, struct track *track)
{
	const struct contender lane = {};

	track->attachments = bench->quick ? QUICK_ATTACHMENTS : ATTACHMENTS;
	track->lone = labs_make(bench, NETWORK_SERVER, 2);
	track->crowded = track->lone ? labs_make(bench, NETWORK_NODES, 2) : NULL;
	track->object = track->crowded ? programs_load_bare() : NULL;
	track->course =
		track->object ? programs_variables(track->object, sizeof(struct course)) : NULL;
	if (!track->course || attach_empty(bench, track->lone, 1) < 0 ||
	    attach_empty(bench, track->crowded, track->attachments) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(traffics); i++) {
		contest_add(&track->lanes, &lane, "no spinet");
		contest_add(&track->lanes, &lane, "one attachment");
		contest_add(&track->lanes, &lane, "%u attachments, %u packets of a flow in a row",
			    track->attachments, 1U << TRAIN_SHIFT);
		contest_add(&track->lanes, &lane, "%u attachments, another flow for each packet",
			    track->attachments);
	}
	for (uint32_t number = 0; number < COURSE_LANES; number++)
		if (prepare_lane(track, number) < 0)
			return -1;
	return machine_pin(ONE_CORE, 0);
}

static int run(const struct bench *bench)
{
	SCOPED(track_free) struct track track = {};
	const uint64_t packets = bench->rounds * LANE_PACKETS;
	int error = prepare(bench, &track);

	for (uint32_t round = 0; round < bench->rounds && !error; round++)
		error = run_course(&track) < 0 ? -1 : take_samples(&track);
	if (error || check_counters(track.lone, packets) < 0 ||
	    check_counters(track.crowded, 2 * packets) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(traffics) && !error; i++)
		error = report_traffic(bench, &traffics[i],
				       &track.lanes.contenders[i * LANE_ROLES]);
	return error;
}

const struct benchmark overhead_benchmark = { "overhead", run };
