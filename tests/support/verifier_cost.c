#include "support/verifier_cost.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/utsname.h>

#include "support/bed.h"

#define VERIFIER_LIMIT 1000000U
#define MOST_PROGRAMS  256

static struct bpf_prog_info info_of(int program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	assert_int_equal(bpf_obj_get_info_by_fd(program, &info, &size), 0);
	return info;
}

bool verifier_cost_is_modest(int program, const char *name)
{
	const uint32_t cost = info_of(program).verified_insns;
	const bool is_modest = cost <= VERIFIER_LIMIT / 2;
	struct utsname system;

	assert_int_equal(uname(&system), 0);
	assert_true(cost > 0);
	print_message("verifier: %s %7u %3u%%  %s%s\n", system.release, cost,
		      cost / (VERIFIER_LIMIT / 100), name,
		      is_modest ? "" : ": OVER HALF OF THE LIMIT");
	return is_modest;
}

/* Each host of a lab has a copy of the same programs. */
static bool is_new(struct bpf_prog_info *seen, size_t *count, const struct bpf_prog_info *info)
{
	for (size_t i = 0; i < *count; i++)
		if (strcmp(seen[i].name, info->name) == 0 &&
		    seen[i].verified_insns == info->verified_insns)
			return false;
	assert_true(*count < MOST_PROGRAMS);
	seen[(*count)++] = *info;
	return true;
}

void assert_verifier_costs(const char *origin, const char *expected)
{
	struct bpf_prog_info seen[MOST_PROGRAMS];
	bool all_are_modest = true;
	bool is_found = false;
	size_t count = 0;

	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);
		char name[128];

		if (program < 0)
			continue;

		const struct bpf_prog_info info = info_of(program);

		snprintf(name, sizeof(name), "%s (%s)", info.name, origin);
		is_found |= strcmp(info.name, expected) == 0;
		if (is_new(seen, &count, &info))
			all_are_modest &= verifier_cost_is_modest(program, name);
	}
	assert_true(is_found);
	assert_true(all_are_modest);
}
