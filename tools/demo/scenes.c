/* What the demo shows. A host's copy is the scratch file with the host's name. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/print.h"
#include "demo/demo.h"
#include "internal/incbin.h"

#define BLOCK UINT64_C(256)

/* An unpacked buffer is held in memory, and is twice as long as its message. */
#define MOST_UNPACKED (UINT64_C(256) << 20)

/* For any one transfer: enough for the largest file that a disk is likely to hold four times. */
#define TIMEOUT "--timeout=1800s"

#define REPORT	"report"
#define MESSAGE "message"
#define HANDLER "totals.c"

INCBIN(totals_source, "examples/handlers/" HANDLER);

uint64_t demo_room(const struct demo *demo)
{
	return (DEMO_HOSTS - 1) * roundup(demo->size, BLOCK);
}

static void heading(const char *text)
{
	printf("\n== %s\n", text);
	fflush(stdout);
}

static int run_on(struct demo *demo, uint32_t host, const char *const *words)
{
	return demo_start(demo, host, NULL, words) < 0 ? -1 : demo_finish(demo);
}

/* Starts the side that comes last, waits for all, and prints the speed that it reports. */
static int transfer(struct demo *demo, uint32_t host, const char *const *words)
{
	if (demo_start(demo, host, REPORT, words) < 0 || demo_finish(demo) < 0)
		return -1;

	AUTO_JSON json_t *report = json_load_file(REPORT, 0, NULL);
	const int64_t bytes = json_number_of(report, "bytes");
	const double seconds = cli_member_real(report, "seconds");

	if (!report)
		return demo_fail("cannot read the report of spinet %s", words[1]);
	printf("%" PRId64 " bytes in %.3f s: %.2f Gb/s, file to file\n", bytes, seconds,
	       seconds > 0 ? 8 * (double)bytes / seconds / 1e9 : 0);
	return 0;
}

static int compare_with_file(const struct demo *demo, uint32_t host)
{
	return demo_compare(demo, lab_place_name(host).text, demo->file, UINT64_MAX, 0);
}

static int make_lab(struct demo *demo)
{
	const struct lab_config config = { .topology = { LAB_SWITCH, DEMO_HOSTS } };

	heading("A lab: four hosts, n0 to n3, on an XDP switch");
	return lab_up(&demo->lab, &config) < 0 ? -1 : 0;
}

static int attach_handler(struct demo *demo)
{
	heading("A handler, compiled and attached on n1");
	if (demo_write(HANDLER, totals_source, totals_source_size) < 0)
		return -1;
	fwrite(totals_source, 1, totals_source_size, stdout);
	return run_on(demo, 1,
		      DEMO_WORDS("attach", "totals", HANDLER, "--endpoint=default",
				 "--set=longest=0x10000000000"));
}

static int show_broadcast(struct demo *demo)
{
	heading("Broadcast: n0 to n1, n2 and n3, each segment passed down a tree as it arrives");
	for (uint32_t host = 1; host < DEMO_HOSTS; host++) {
		const struct lab_text copy = lab_place_name(host);

		if (demo_start(demo, host, NULL, DEMO_WORDS("recv", copy.text, TIMEOUT)) < 0 ||
		    demo_await(demo, host, "receives") < 0)
			return -1;
	}
	if (transfer(demo, 0, DEMO_WORDS("send", "n1,n2,n3", demo->file, TIMEOUT, "--json")) < 0)
		return -1;
	for (uint32_t host = 1; host < DEMO_HOSTS; host++)
		if (compare_with_file(demo, host) < 0)
			return -1;
	puts("All three copies match the file.");
	return 0;
}

static int show_unpack(struct demo *demo)
{
	const uint64_t length = roundup(MIN(demo->size, MOST_UNPACKED), BLOCK);
	char type[64];

	snprintf(type, sizeof(type), "vector(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", byte)",
		 length / BLOCK, BLOCK, 2 * BLOCK);
	heading("Unpack: n0 to n1, each block put in its place as it arrives");
	printf("The datatype is %s.\n", type);
	if (length < demo->size)
		printf("This takes the file's first %" PRIu64 " MiB.\n", length >> 20);
	if (length > demo->size)
		puts("Zeros fill the file's last block.");
	if (demo_cut(demo, MESSAGE, length) < 0 ||
	    demo_start(demo, 1, NULL, DEMO_WORDS("recv", "n1", "--type", type, TIMEOUT)) < 0 ||
	    demo_await(demo, 1, "receives") < 0 ||
	    transfer(demo, 0, DEMO_WORDS("send", "n1", MESSAGE, TIMEOUT, "--json")) < 0 ||
	    demo_compare(demo, "n1", MESSAGE, BLOCK, BLOCK) < 0)
		return -1;
	unlink(MESSAGE);
	puts("Every block matches the file, and every gap is untouched.");
	return 0;
}

static int show_state(struct demo *demo)
{
	heading("What the handler on n1 counted");
	return run_on(demo, 1, DEMO_WORDS("state", "totals"));
}

static int show_rendezvous(struct demo *demo)
{
	heading("Rendezvous: n0 to n2, sent before anything is there to receive it");
	if (demo_start(demo, 0, NULL, DEMO_WORDS("send", "n2", demo->file, TIMEOUT)) < 0 ||
	    demo_await(demo, 2, "pending") < 0)
		return -1;
	puts("n2 holds the message as pending, and its bytes wait at n0. Now n2 posts a receive.");
	if (transfer(demo, 2, DEMO_WORDS("recv", "n2", TIMEOUT, "--json")) < 0 ||
	    compare_with_file(demo, 2) < 0)
		return -1;
	puts("The copy matches the file.");
	return 0;
}

static int conclude(struct demo *demo)
{
	(void)demo;
	heading("Every byte arrived as it should; removing the lab");
	puts("The links were veth, not NICs: all four hosts shared this machine's cores, and the times\n"
	     "include connecting and the files' I/O. 'spinet bench' measures spinet beside TCP and UDP.");
	return 0;
}

int demo_play(struct demo *demo)
{
	static int (*const scenes[])(struct demo *) = {
		make_lab,   attach_handler,  show_broadcast, show_unpack,
		show_state, show_rendezvous, conclude,
	};

	printf("The file: %s, %" PRIu64 " bytes\n", demo->file, demo->size);
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
		if (demo_go_on(demo) < 0 || scenes[i](demo) < 0)
			return -1;
	return 0;
}
