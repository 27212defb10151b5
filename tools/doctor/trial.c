/* Runs the stages in the sandbox, and turns what it hears of them into findings. */
#include <fcntl.h>
#include <net/ethernet.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "doctor/doctor.h"
#include "internal/folder.h"
#include "internal/function_cleanup.h"

#define STAGE_PATIENCE_S 90
#define LARGEST_VETH_MTU 65535U

/* As the shipped `count`, which stands in where there is no compiler. */
static const char source[] = "#include <spinet/handler.h>\n"
			     "struct totals { uint64_t length, messages, bytes; };\n"
			     "SPIN_ATTACHMENT_STATE(struct totals);\n"
			     "SPIN_HEADER_HANDLER(ctx, header) {\n"
			     "  spin_attachment_state(ctx)->length = header->length;\n"
			     "  return SPIN_PROCESS_DATA;\n"
			     "}\n"
			     "SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
			     "  spin_add(&spin_attachment_state(ctx)->bytes, payload->length);\n"
			     "  return spin_deposit(ctx, payload->offset, 0, payload->length);\n"
			     "}\n"
			     "SPIN_COMPLETION_HANDLER(ctx, completion) {\n"
			     "  struct totals *totals = spin_attachment_state(ctx);\n"
			     "  spin_add(&totals->messages, totals->bytes == totals->length);\n"
			     "  return SPIN_SUCCESS;\n"
			     "}\n";

struct outcome {
	bool passed;
	char text[sizeof(((struct trial *)0)->text)];
};

static bool write_source(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	return file && fputs(source, file) >= 0 && fflush(file) == 0;
}

static struct spinet_function *compile(struct checkup *checkup)
{
	const char *parent = getenv("TMPDIR");
	struct spinet_function *function = NULL;
	char folder[PATH_MAX];
	char path[sizeof(folder) + sizeof("/trial.c")];

	parent = parent && *parent ? parent : "/tmp";
	snprintf(folder, sizeof(folder), "%s/spinet-XXXXXX", parent);

	const bool has_folder = mkdtemp(folder) != NULL;

	snprintf(path, sizeof(path), "%s/trial.c", folder);
	if (!has_folder || !write_source(path))
		checkup_add(
			checkup, "compiler", FINDING_WARNING, "set TMPDIR to a folder with room",
			"cannot write in %s (%s), so only shipped functions and objects can be attached",
			parent, strerror(errno));
	else if (spinet_function_open(path, NULL, &function) < 0)
		checkup_add(checkup, "compiler", FINDING_WARNING, "install clang 14 or newer",
			    "only shipped functions and objects can be attached: %s",
			    spinet_error());
	else
		checkup_add(checkup, "compiler", FINDING_OK, NULL, "clang builds a function");
	if (has_folder)
		folder_remove(folder);
	return function;
}

static _Noreturn void run_stages(struct trial *trial, int conduit)
{
	struct outcome outcome = { .passed = true };

	for (const struct stage *stage = trial_stages; stage->name && outcome.passed; stage++) {
		outcome.passed = stage->run(trial);
		memcpy(outcome.text, trial->text, sizeof(outcome.text));
		if (send(conduit, &outcome, sizeof(outcome), MSG_NOSIGNAL) < 0)
			break;
	}
	_exit(EXIT_SUCCESS);
}

static struct outcome await_outcome(int conduit)
{
	struct pollfd ready = { .fd = conduit, .events = POLLIN };
	struct outcome outcome = { 0 };

	if (TEMP_FAILURE_RETRY(poll(&ready, 1, STAGE_PATIENCE_S * 1000)) <= 0)
		snprintf(outcome.text, sizeof(outcome.text), "it did not end in %d s",
			 STAGE_PATIENCE_S);
	else if (recv(conduit, &outcome, sizeof(outcome), 0) != sizeof(outcome))
		snprintf(outcome.text, sizeof(outcome.text), "the trial's process died");
	return outcome;
}

/* The socket engine needs no namespace, so a host that denies them to users is not at fault. */
static void note_no_sandbox(struct checkup *checkup, const struct trial *trial, const char *why)
{
	if (trial->is_root)
		checkup_add(checkup, trial_stages->name, FINDING_FAILED, trial_stages->fix, "%s",
			    why);
	else
		checkup_add(checkup, trial_stages->name, FINDING_SKIPPED,
			    "run as root, or allow user namespaces", "%s", why);
}

static void skip_after(struct checkup *checkup, const struct stage *last)
{
	for (const struct stage *stage = last + 1; stage->name; stage++)
		checkup_add(checkup, stage->name, FINDING_SKIPPED, NULL, "the trial ended at `%s`",
			    last->name);
}

static void follow_stages(struct checkup *checkup, const struct trial *trial, int conduit)
{
	for (const struct stage *stage = trial_stages; stage->name; stage++) {
		const struct outcome outcome = await_outcome(conduit);

		if (!outcome.passed && stage == trial_stages)
			note_no_sandbox(checkup, trial, outcome.text);
		else
			checkup_add(checkup, stage->name,
				    outcome.passed ? FINDING_OK : FINDING_FAILED,
				    outcome.passed ? NULL : stage->fix, "%s", outcome.text);
		if (!outcome.passed) {
			skip_after(checkup, stage);
			return;
		}
	}
}

static void run_in_sandbox(struct checkup *checkup, struct trial *trial)
{
	int ends[2] = { -1, -1 };
	const int paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	const pid_t child = paired < 0 ? -1 : sandbox_fork(trial);
	AUTO_CLOSE int conduit = ends[0];

	if (child == 0)
		run_stages(trial, ends[1]);
	cleanup_close(&ends[1]);
	if (child < 0) {
		trial_says(trial, false, "cannot make namespaces: %s", strerror(errno));
		note_no_sandbox(checkup, trial, trial->text);
		skip_after(checkup, trial_stages);
		return;
	}
	follow_stages(checkup, trial, conduit);
	kill(child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

void trial_run(struct checkup *checkup)
{
	AUTO(spinet_function_close) struct spinet_function *function = compile(checkup);

	if (!function && spinet_function_open("count", NULL, &function) < 0) {
		checkup_add(checkup, "attach", FINDING_FAILED, "install spinet again", "%s",
			    spinet_error());
		return;
	}

	struct trial trial = {
		.engine = checkup->has_xdp ? checkup->engine : "socket",
		.mtu = checkup->mtu ? MIN(checkup->mtu, LARGEST_VETH_MTU) : ETH_DATA_LEN,
		.bpffs = checkup->bpffs,
		.is_root = checkup->has_xdp,
		.user = geteuid(),
		.group = getegid(),
		.function = function,
	};

	run_in_sandbox(checkup, &trial);
}
