/* The kernel's pktgen, driven through its files. Each network namespace has its own. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "bench/machine.h"
#include "bench/pktgen/sender.h"
#include "bench/pktgen/stop.h"

#define FOLDER	"/proc/thread-self/net/pktgen/"
#define CONTROL "pgctrl"
#define THREAD	"kpktgend_"
#define RESULT	"\nResult: "

/* Where the driver can send one buffer many times. */
#define CLONES 1000
#define BURST  32

#define POLL_NS (10 * MILLISECOND_NS)

struct page {
	char text[4096];
};

/* Leaves the page empty if the file cannot be read. */
static struct page read_page(const char *folder, const char *name)
{
	struct page page = {};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", folder, name);

	AUTO_FCLOSE FILE *file = fopen(path, "re");

	if (file)
		page.text[fread(page.text, 1, sizeof(page.text) - 1, file)] = '\0';
	return page;
}

/* With the program that the kernel itself loads modules with, where it has modules. */
static void load_module(void)
{
	struct page program = read_page("/proc/sys/kernel/", "modprobe");
	char *const words[] = { program.text, "-q", "pktgen", NULL };
	pid_t pid;

	program.text[strcspn(program.text, "\n")] = '\0';
	if (*program.text && posix_spawn(&pid, program.text, NULL, NULL, words, environ) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

bool module_is_present(void)
{
	if (access(FOLDER CONTROL, F_OK) < 0)
		load_module();
	return access(FOLDER CONTROL, F_OK) == 0;
}

/* Returns 0 or -1, with errno. */
static int write_line(const char *name, const char *line)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), FOLDER "%s", name);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || dprintf(fd, "%s\n", line) < 0 ? -1 : 0;
}

static const char *result_in(const struct page *page)
{
	const char *result = strstr(page->text, RESULT);

	return result ? result + strlen(RESULT) : "";
}

/* pktgen takes some wrong lines with no error, and says so only in the file. */
__attribute__((format(printf, 2, 3))) static int set(const char *name, const char *format, ...)
{
	va_list arguments;
	char line[128];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (write_line(name, line) < 0)
		return bench_fail_errno("pktgen refuses '%s' for %s", line, name);

	const struct page page = read_page(FOLDER, name);
	const char *result = result_in(&page);

	if (strncmp(result, "OK", 2) != 0)
		return bench_fail("pktgen refuses '%s' for %s: %.*s", line, name,
				  (int)strcspn(result, "\n"), result);
	return 0;
}

/* One word starts every device of the namespace, so another's would begin to send too. */
static int check_unused(void)
{
	SCOPED(globfree) glob_t files = {};

	if (glob(FOLDER "*", 0, NULL, &files) != 0)
		return bench_fail("cannot list " FOLDER);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *name = files.gl_pathv[i] + strlen(FOLDER);

		if (strcmp(name, CONTROL) != 0 && strncmp(name, THREAD, strlen(THREAD)) != 0)
			return bench_fail("pktgen is in use for %s; once that is done with, "
					  "write 'reset' to /proc/net/pktgen/" CONTROL,
					  name);
	}
	return 0;
}

static int set_end(const char *device, const char *side, const struct udp_end *end)
{
	const sa_family_t family = end->address.any.sa_family;
	const uint8_t *mac = end->mac;
	char host[INET6_ADDRSTRLEN];

	inet_ntop(family, udp_host(end), host, sizeof(host));
	if (set(device, "%s%s %s", side, family == AF_INET6 ? "6" : "_min", host) < 0 ||
	    set(device, "udp_%s_min %u", side, udp_port(end)) < 0 ||
	    set(device, "udp_%s_max %u", side, udp_port(end)) < 0)
		return -1;
	return set(device, "%s_mac %02x:%02x:%02x:%02x:%02x:%02x", side, mac[0], mac[1], mac[2],
		   mac[3], mac[4], mac[5]);
}

/*
 * The usual way goes straight to the driver. A veth refuses clones, and then gets none. pktgen
 * waits its delay once for a burst, so a limited rate has no bursts.
 */
static int set_way(const struct load *load)
{
	const char *device = load->interface;
	const int burst = load->pps ? 1 : BURST;

	if (set(device, "clone_skb 0") < 0)
		return -1;
	if (load->is_stamped)
		return set(device, "xmit_mode queue_xmit");
	if (write_line(device, "clone_skb 1") == 0 &&
	    (set(device, "clone_skb %d", CLONES) < 0 || set(device, "burst %d", burst) < 0))
		return -1;
	return set(device, "flag UDPCSUM");
}

static int configure(const struct load *load)
{
	const char *device = load->interface;

	if (set_way(load) < 0 || set(device, "flag NO_TIMESTAMP") < 0 ||
	    set_end(device, "src", &load->path.from) < 0 ||
	    set_end(device, "dst", &load->path.to) < 0 ||
	    set(device, "pkt_size %u", load->size) < 0 ||
	    set(device, "delay %" PRIu64, load->pps ? SECOND_NS / load->pps : 0) < 0)
		return -1;
	return set(device, "count %u", load->packets);
}

/* After a run, the result begins "OK: 1234(c1200+d34) usec, 1000 (64byte,0frags)". */
static bool read_offer(const char *device, struct offer *offer)
{
	static const char before_time[] = "OK: ";
	static const char before_count[] = " usec, ";
	const struct page page = read_page(FOLDER, device);
	const char *result = result_in(&page);
	const char *count = strstr(result, before_count);

	if (!count || strncmp(result, before_time, strlen(before_time)) != 0)
		return false;
	offer->elapsed_ns = 1000 * strtoull(result + strlen(before_time), NULL, 10);
	offer->packets = strtoull(count + strlen(before_count), NULL, 10);
	return true;
}

/* "start" waits for the end, and a signal stops it; unless pktgen's thread is slow to begin. */
static int run(const char *device, struct offer *offer)
{
	const uint64_t deadline_ns = now_ns() + 2 * BENCH_PATIENCE_S * SECOND_NS;

	if (stop_is_asked())
		return -1;
	if (write_line(CONTROL, "start") < 0 && errno != EINTR)
		return bench_fail_errno("cannot start pktgen");
	while (!read_offer(device, offer)) {
		if (now_ns() > deadline_ns)
			return bench_fail("pktgen gives no result for %s", device);
		if (stop_sending_is_due())
			write_line(CONTROL, "stop");
		pause_ns(POLL_NS);
	}
	return 0;
}

/* The thread does it when it next looks. */
static int remove_device(const char *thread, const char *device)
{
	const uint64_t deadline_ns = now_ns() + BENCH_PATIENCE_S * SECOND_NS;

	if (set(thread, "rem_device_all") < 0)
		return -1;
	while (*read_page(FOLDER, device).text) {
		if (now_ns() > deadline_ns)
			return bench_fail("pktgen does not let go of %s", device);
		pause_ns(POLL_NS);
	}
	return 0;
}

static int send_frames(const struct load *load, struct offer *offer)
{
	char thread[32];

	snprintf(thread, sizeof(thread), THREAD "%u", machine_core(ONE_CORE, 0));
	if (check_unused() < 0 || set(thread, "add_device %s", load->interface) < 0)
		return -1;

	const int error = configure(load) < 0 ? -1 : run(load->interface, offer);

	return remove_device(thread, load->interface) | error;
}

const struct sender module_sender = { "pktgen", send_frames };
