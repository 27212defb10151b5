#include "support/report.h"

#include <signal.h>

#include "support/command.h"

json_t *parse_json(const char *text)
{
	json_error_t error;
	json_t *value = json_loads(text, 0, &error);

	if (!value)
		fail_msg("%s in:\n%s", error.text, text);
	return value;
}

json_t *node_status(uint32_t host)
{
	ENTER_HOST(host);
	AUTO_FREE char *text = NULL;

	assert_succeeds(spinet_node_status(&text));
	return parse_json(text);
}

json_t *attachment_state(uint32_t host, const char *name)
{
	ENTER_HOST(host);
	AUTO_FREE char *text = NULL;

	assert_succeeds(spinet_attachment_state(name, &text));
	return parse_json(text);
}

json_t *member_at(json_t *root, const char *path)
{
	AUTO_FREE char *keys = strdup(path);
	json_t *value = root;

	for (char *rest = keys; rest && value;) {
		const char *key = strsep(&rest, " ");

		value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10)) :
					       json_object_get(value, key);
	}
	if (!value)
		fail_msg("no \"%s\" in %s", path, json_dumps(root, JSON_ENCODE_ANY));
	return value;
}

uint64_t number_at(json_t *root, const char *path)
{
	const json_t *value = member_at(root, path);

	/* That is how a value over 2^63 - 1 is reported. */
	if (json_is_string(value))
		return strtoull(json_string_value(value), NULL, 10);
	assert_true(json_is_integer(value));
	return json_integer_value(value);
}

const char *text_at(json_t *root, const char *path)
{
	const json_t *value = member_at(root, path);

	assert_true(json_is_string(value));
	return json_string_value(value);
}

uint64_t status_number(uint32_t host, const char *path)
{
	AUTO_JSON json_t *status = node_status(host);

	return number_at(status, path);
}

size_t status_list_length(uint32_t host, const char *path)
{
	AUTO_JSON json_t *status = node_status(host);

	return json_array_size(member_at(status, path));
}

uint64_t state_number(uint32_t host, const char *name, const char *path)
{
	AUTO_JSON json_t *report = attachment_state(host, name);

	return number_at(member_at(report, "state"), path);
}

uint64_t endpoint_number(uint32_t host, const char *endpoint, const char *key)
{
	AUTO_JSON json_t *status = node_status(host);
	json_t *row;
	size_t index;

	json_array_foreach(member_at(status, "endpoints"), index, row)
		if (strcmp(text_at(row, "name"), endpoint) == 0)
			return number_at(row, key);
	return 0;
}

pid_t service_pid(uint32_t host)
{
	const pid_t pid = (pid_t)status_number(host, "service pid");

	assert_true(pid > 1);
	return pid;
}

static void wake(void *pid)
{
	kill((pid_t)(intptr_t)pid, SIGCONT);
}

void stop_service(uint32_t host)
{
	const pid_t service = service_pid(host);

	bed_defer(wake, (void *)(intptr_t)service);
	stop_process(service);
}

void kill_service(uint32_t host)
{
	const pid_t service = service_pid(host);

	assert_int_equal(kill(service, SIGKILL), 0);
	assert_eventually(process_has_ended(service));
}

void kill_node(uint32_t host)
{
	const pid_t pids[] = { service_pid(host),
			       (pid_t)status_number(host, "service standby_pid") };

	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		stop_process(pids[i]);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		assert_int_equal(kill(pids[i], SIGKILL), 0);
	assert_eventually(process_has_ended(pids[0]) && process_has_ended(pids[1]));
}

void assert_engine(uint32_t host, const char *engine)
{
	AUTO_JSON json_t *status = node_status(host);

	assert_string_equal(text_at(status, "interfaces 0 engine"), engine);
}

void await_receives(uint32_t host, const char *endpoint, uint64_t count)
{
	assert_eventually(endpoint_number(host, endpoint, "receives") == count);
}

void await_pending(uint32_t host, const char *endpoint, uint64_t count)
{
	assert_eventually(endpoint_number(host, endpoint, "pending") == count);
}

void await_nothing_in_flight(uint32_t host)
{
	assert_eventually(status_number(host, "in_flight sends") == 0);
	assert_eventually(status_number(host, "in_flight messages") == 0);
}

void await_empty_tables(uint32_t host)
{
	await_nothing_in_flight(host);
	assert_eventually(status_number(host, "in_flight receives") == 0);
	assert_eventually(status_number(host, "in_flight buffers") == 0);
}
