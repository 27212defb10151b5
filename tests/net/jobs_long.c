/* The names that a job keeps count among its user's endpoints. */
#include "support/command.h"
#include "support/jobs.h"

#define USER_ENDPOINTS 768

static int open_and_close(uint32_t number)
{
	char name[16];
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = 1,
		       .job = "hoard");
	struct spinet_endpoint *endpoint = NULL;

	snprintf(name, sizeof(name), "name%u", number);

	const int error = spinet_endpoint_open(&options, &endpoint);

	spinet_endpoint_close(endpoint);
	return error;
}

static void hoard(void)
{
	assert_int_equal(setuid(65534), 0);
	for (uint32_t i = 0; i < USER_ENDPOINTS; i++)
		assert_succeeds(open_and_close(i));
	assert_int_equal(open_and_close(USER_ENDPOINTS), -EDQUOT);
	assert_succeeds(open_and_close(0));
}

TEST(test_a_job_cannot_keep_every_name)
{
	bed_pair();
	spinet_ok(1, "reserve", "hoard", "--slots", "1", "--user", "nobody");
	command_expect(command_fork(1, hoard), 0);
	spinet_ok(1, "release", "hoard");
	await_no_job(1);
	assert_eventually(status_list_length(1, "endpoints") == 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_job_cannot_keep_every_name),
	};

	bed_begin("jobs-long", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
