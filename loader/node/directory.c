/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls on directories. Names of hosts are looked up here, as the service looks up none. */
#include <string.h>

#include <spinet/directory.h>
#include <spinet/node.h>

#include "base/options.h"
#include "endpoint/endpoint.h"
#include "node/remote.h"

static int give_report(const json_t *result, char **report)
{
	if (!report)
		return 0;
	*report = json_dumps(result, JSON_COMPACT);
	return *report ? 0 : spinet_fail(ENOMEM, "out of memory");
}

static int read_directory(const char *host, json_t **result)
{
	return node_request_at(host, json_pack("{ss}", "op", "directory"), result);
}

int spinet_directory_read(const char *host, char **report)
{
	AUTO_JSON json_t *result = NULL;
	const int error = read_directory(host, &result);

	return error ? error : give_report(result, report);
}

/* Many hosts know their own name as a loopback address, which would make `host` its own target. */
static int resolve_target(const char *host, const char *target, struct spin_address *address)
{
	struct spin_address node;
	const int error = address_parse(target, DEFAULT_ENDPOINT, address);

	if (error || !host || !host_is_loopback(address->host) || address_parse(host, "", &node) ||
	    host_is_own(node.host))
		return error;
	return spinet_fail(EINVAL, "%s is a loopback address here; give one that %s can reach",
			   target, host);
}

static int resolve_targets(const char *host, const json_t *entry)
{
	const char *action = json_text_of(entry, "action");
	json_t *targets = json_object_get(entry, "targets");

	for (size_t i = 0; action && strcmp(action, "forward") == 0 && i < json_array_size(targets);
	     i++) {
		struct spin_address address;
		const int error = resolve_target(
			host, json_string_value(json_array_get(targets, i)), &address);

		if (error)
			return error;
		json_array_set_new(targets, i, address_to_json(&address));
	}
	return 0;
}

/* Keeps the failure that is stored. */
static int blame_entry(json_int_t index, int error, char **report)
{
	AUTO_JSON json_t *fault = json_pack("{sI}", "index", index);

	if (report)
		*report = json_dumps(fault, JSON_COMPACT);
	return error;
}

static int change(const char *host, json_t *entries, const struct spinet_change_options *how,
		  char **report)
{
	AUTO_JSON json_t *result = NULL;

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const int error = resolve_targets(host, json_array_get(entries, i));

		if (error)
			return blame_entry((json_int_t)i, error, report);
	}

	const int error = node_request_at(host,
					  json_pack("{ss sO sI sb}", "op", "change-directory",
						    "entries", entries, "revision",
						    (json_int_t)how->revision, "check", how->check),
					  &result);
	const char *refusal = json_text_of(result, "error");

	if (error || !refusal)
		return error ? error : give_report(result, report);
	return blame_entry(json_number_of(result, "index"),
			   spinet_fail(json_number_of(result, "errno") == ENOENT ? ENOENT :
				       json_number_of(result, "errno") == ENOSPC ? ENOSPC :
										   EINVAL,
				       "%s%s%s", host ? host : "", host ? ": " : "", refusal),
			   report);
}

int spinet_directory_change(const char *host, const char *entries,
			    const struct spinet_change_options *options, char **report)
{
	struct spinet_change_options how;
	json_error_t fault = { .line = 1 };
	AUTO_JSON json_t *parsed = json_loads(entries, JSON_REJECT_DUPLICATES, &fault);
	const int error = options_copy(&how, options);

	if (report)
		*report = NULL;
	if (error)
		return error;
	/* jansson's own text would quote the input, which may hold a key. */
	if (!parsed)
		return spinet_fail(EINVAL, "the entries are not JSON, at line %d, column %d",
				   fault.line, fault.column);
	return change(host, parsed, &how, report);
}

int spinet_directory_undo(const char *host, uint64_t revision)
{
	AUTO_JSON json_t *result = NULL;

	return node_request_at(
		host,
		json_pack("{ss sI}", "op", "undo-directory", "revision", (json_int_t)revision),
		&result);
}

static int set_entry(const char *host, uint32_t entry, const char *action, json_t *targets)
{
	AUTO_JSON json_t *entries = json_pack("[{sI ss so}]", "entry", (json_int_t)entry, "action",
					      action, "targets", targets);

	return change(host, entries, &(struct spinet_change_options){ 0 }, NULL);
}

int spinet_directory_store(const char *host, uint32_t entry)
{
	return set_entry(host, entry, "store", json_array());
}

int spinet_directory_recycle(const char *host, uint32_t entry, const char *name)
{
	return set_entry(host, entry, "recycle", json_pack("[o]", json_any_text(name)));
}

int spinet_directory_forward(const char *host, uint32_t entry, const char *const *targets,
			     size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_any_text(targets[i]));
	return set_entry(host, entry, "forward", list);
}

int spinet_directory_clear(const char *host, uint32_t entry)
{
	return set_entry(host, entry, "clear", json_array());
}

static const json_t *stage_named(const json_t *entries, const char *name)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *own = json_text_of(json_array_get(entries, i), "name");

		if (own && strcmp(own, name) == 0)
			return json_array_get(entries, i);
	}
	return NULL;
}

/* Moves *stage on to the one of its targets that the lowest digit of *branch names. */
static int follow_branch(struct spin_address *stage, uint64_t *branch)
{
	struct spin_address node = *stage;
	AUTO_JSON json_t *directory = NULL;

	memset(node.endpoint, 0, sizeof(node.endpoint));

	int error = read_directory(address_format(&node, 0).text, &directory);
	const json_t *entry = stage_named(json_object_get(directory, "entries"), stage->endpoint);
	const json_t *targets = json_object_get(entry, "targets");
	const char *action = json_text_of(entry, "action");
	const size_t count = json_array_size(targets);

	if (error || !count || !action)
		return error ? error :
			       spinet_fail(ENOENT, "%s is no stage that passes messages on",
					   address_format(stage, 0).text);

	const json_t *target = json_array_get(targets, *branch % count);

	*branch /= count;
	if (strcmp(action, "recycle") == 0) {
		error = name_check("a stage", json_string_value(target));
		*stage = node;
		if (!error)
			memcpy(stage->endpoint, json_string_value(target),
			       json_string_length(target));
		return error;
	}
	error = address_from_json(target, stage);
	if (!error && host_is_loopback(stage->host))
		memcpy(stage->host, node.host, sizeof(node.host));
	if (!error && !stage->port)
		stage->port = node.port;
	return error;
}

int spinet_stage_name(struct spinet_endpoint *endpoint, const struct spinet_event *failure,
		      char *name, size_t size)
{
	if (failure->kind != SPINET_EVENT_DELIVERED || !failure->stage ||
	    failure->offset >= UINT32_MAX)
		return spinet_fail(EINVAL, "the event does not say at which stage a send failed");

	const struct spin_address *first = peer_address(endpoint, failure->peer);

	if (!first)
		return -ENOENT;

	struct spin_address stage = *first;
	uint64_t branch = failure->offset;

	for (uint32_t i = 1; i < failure->stage; i++) {
		const int error = follow_branch(&stage, &branch);

		if (error)
			return error;
	}
	return write_address(endpoint, &stage, name, size);
}
