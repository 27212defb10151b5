#include "lab/residents.h"

#include <dirent.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "internal/cleanup.h"
#include "lab/place.h"

#define TERM_TIMEOUT_NS (2 * SECOND_NS)
#define KILL_TIMEOUT_NS (10 * SECOND_NS)

DEFINE_CLEANUP(DIR *, closedir)

struct homes {
	struct stat namespaces[LAB_PLACES];
	size_t count;
};

static void find_homes(const struct lab *lab, struct homes *homes)
{
	homes->count = 0;
	for (uint32_t place = 0; place < LAB_PLACES; place++)
		if (stat(place_path(lab, place, "uts").text, &homes->namespaces[homes->count]) == 0)
			homes->count++;
}

static bool lives_in(const struct homes *homes, pid_t pid)
{
	char path[64];
	struct stat own;

	snprintf(path, sizeof(path), "/proc/%d/ns/uts", pid);
	if (stat(path, &own) < 0)
		return false;
	for (size_t i = 0; i < homes->count; i++)
		if (homes->namespaces[i].st_ino == own.st_ino &&
		    homes->namespaces[i].st_dev == own.st_dev)
			return true;
	return false;
}

static pid_t parent_of(pid_t pid)
{
	static const char label[] = "PPid:";
	AUTO_FCLOSE FILE *status = NULL;
	char text[256];

	snprintf(text, sizeof(text), "/proc/%d/status", pid);
	status = fopen(text, "re");
	while (status && fgets(text, sizeof(text), status))
		if (strncmp(text, label, strlen(label)) == 0)
			return (pid_t)strtol(text + strlen(label), NULL, 10);
	return 0;
}

static bool is_caller_or_ancestor(pid_t pid)
{
	for (pid_t ancestor = getpid(); ancestor > 0; ancestor = parent_of(ancestor))
		if (ancestor == pid)
			return true;
	return false;
}

static bool signal_if_resident(const struct homes *homes, pid_t pid, int number)
{
	AUTO_CLOSE int pidfd = -1;

	if (!lives_in(homes, pid) || is_caller_or_ancestor(pid))
		return false;
	/* Checked again with the process held, in case its id has just been used anew. */
	pidfd = pidfd_open(pid, 0);
	return pidfd >= 0 && lives_in(homes, pid) && pidfd_send_signal(pidfd, number, NULL, 0) == 0;
}

/* Returns how many there are. Signal 0 only counts them. */
static size_t signal_residents(const struct lab *lab, int number)
{
	AUTO(closedir) DIR *processes = opendir("/proc");
	const struct dirent *entry;
	struct homes homes;
	size_t count = 0;

	find_homes(lab, &homes);
	while (processes && (entry = readdir(processes))) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		count += pid > 0 && signal_if_resident(&homes, pid, number);
	}
	return count;
}

static bool repeat_until_none(const struct lab *lab, int number, uint64_t timeout_ns)
{
	const uint64_t deadline = now_ns() + timeout_ns;

	while (signal_residents(lab, number) > 0) {
		if (now_ns() > deadline)
			return false;
		usleep(5000);
	}
	return true;
}

void residents_continue(const struct lab *lab)
{
	signal_residents(lab, SIGCONT);
}

int residents_end(const struct lab *lab)
{
	if (signal_residents(lab, SIGTERM) == 0 || repeat_until_none(lab, 0, TERM_TIMEOUT_NS) ||
	    repeat_until_none(lab, SIGKILL, KILL_TIMEOUT_NS))
		return 0;
	return lab_fail(EBUSY, "processes of lab '%s' do not end on SIGKILL; try again later",
			lab->name);
}
