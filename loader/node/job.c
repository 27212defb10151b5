/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/job.h>. */
#include <ctype.h>
#include <pwd.h>
#include <sodium.h>
#include <sys/param.h>

#include <spinet/job.h>

#include "base/error.h"
#include "base/options.h"
#include "function/identity.h"
#include "function/load.h"
#include "node/request.h"

#define JOB_VARIABLE "SPINET_JOB"

/* More than any node has, and within what JSON holds. */
#define VAST (UINT64_C(1) << 60)

const char *job_or_own(const char *job)
{
	const char *name = job ? job : secure_getenv(JOB_VARIABLE);

	return name && *name ? name : NULL;
}

static int describe_user(const char *name, json_t *request)
{
	const struct passwd *user = getpwnam(name);
	char *end = NULL;
	const unsigned long long number = strtoull(name, &end, 10);

	if (!user && (!isdigit((unsigned char)name[0]) || *end || number >= UINT32_MAX))
		return spinet_fail(ENOENT, "there is no user %s", name);
	json_object_set_new(request, "user",
			    json_integer(user ? user->pw_uid : (json_int_t)number));
	return 0;
}

int spinet_job_reserve(const char *job, uint32_t slots,
		       const struct spinet_reserve_options *options)
{
	struct spinet_reserve_options how;
	int error = options_copy(&how, options);

	if (error)
		return error;

	AUTO_JSON json_t *request =
		json_pack("{ss so sI sI sI}", "op", "reserve", "job", json_any_text(job), "slots",
			  (json_int_t)slots, "memory", (json_int_t)MIN(how.memory, VAST),
			  "budget_ns", (json_int_t)MIN(how.budget_ns, VAST));

	error = how.user ? describe_user(how.user, request) : 0;
	return error ? error : node_request(take_pointer(&request), NULL);
}

int spinet_job_release(const char *job, char **report)
{
	return node_request(json_pack("{ss so}", "op", "release", "job", json_any_text(job)),
			    report);
}

int spinet_jobs_show(char **report)
{
	return node_request(json_pack("{ss}", "op", "jobs"), report);
}

static int refuse_no_job(void)
{
	return spinet_fail(EINVAL,
			   "this is no job: " JOB_VARIABLE " is not set, and none was named");
}

int spinet_job_state(const char *job, const char *name, char **report)
{
	if (!job_or_own(job))
		return refuse_no_job();
	return node_request(json_pack("{ss so so}", "op", "job-state", "job",
				      json_any_text(job_or_own(job)), "name", json_any_text(name)),
			    report);
}

int spinet_job_stage_in(const char *job, const char *name, const struct spinet_function *function)
{
	uint8_t digest[FUNCTION_DIGEST_SIZE];
	char text[2 * sizeof(digest) + 1];

	if (!job_or_own(job))
		return refuse_no_job();
	if (!function_digest(function, digest))
		return spinet_fail(
			ENOEXEC,
			"%s does not carry its source; build it with 'spinet build', and do not strip it",
			function_name(function));
	return node_request(json_pack("{ss so so so ss so}", "op", "stage-in", "job",
				      json_any_text(job_or_own(job)), "name", json_any_text(name),
				      "function", json_any_text(function_name(function)), "digest",
				      sodium_bin2hex(text, sizeof(text), digest, sizeof(digest)),
				      "values", function_values(function)),
			    NULL);
}
