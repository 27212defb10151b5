#include "support/jobs.h"

#include <string.h>

#include "support/command.h"

uint64_t jobs_number(uint32_t host, const char *path)
{
	AUTO_JSON json_t *report = parse_json(spinet_ok(host, "jobs", "--json"));

	return number_at(report, path);
}

void await_no_job(uint32_t host)
{
	const uint64_t slots = jobs_number(host, "slots");

	assert_eventually(jobs_number(host, "free_slots") == slots);
	assert_null(strstr(spinet_ok(host, "library", "show"), "staged"));
	assert_int_equal(status_list_length(host, "attachments"), 0);

	AUTO_JSON json_t *status = node_status(host);
	json_t *endpoint;
	size_t i;

	json_array_foreach(member_at(status, "endpoints"), i, endpoint)
		assert_int_equal(number_at(endpoint, "pid"), 0);
	await_empty_tables(host);
}
