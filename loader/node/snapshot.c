/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Saving a node, and making one again from its snapshot. */
#include <string.h>
#include <sys/socket.h>

#include <internal/snapshot.h>
#include <internal/text.h>
#include <spinet/directory.h>
#include <spinet/node.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/options.h"
#include "function/load.h"
#include "internal/function_cleanup.h"
#include "node/request.h"

struct snapshot {
	json_t *settings;
	json_t *interfaces;
	json_t *library;
	json_t *attachments;
	json_t *directory;
	json_t *grants;
};

/* One thing that cannot be restored does not keep the others from it. */
struct outcome {
	int error; /* the first */
	char text[512];
	size_t failures;
};

int spinet_node_save(char **snapshot)
{
	AUTO_LETTER struct letter request = { .body = json_pack("{ss}", "op", "save") };
	AUTO_CLOSE int conduit = conduit_connect();

	if (conduit < 0)
		return conduit;

	const uid_t owner = conduit_credentials(conduit).uid;

	/* Restored by root, a user's functions, admin group and grants would become root's. */
	if (owner != 0 && owner != geteuid())
		return spinet_fail(EPERM, "the node here belongs to user %u; run this as that user",
				   owner);
	return node_request_on(conduit, &request, snapshot);
}

static void note(struct outcome *outcome, int error, const char *kind, const char *name)
{
	if (!error || outcome->failures++)
		return;
	outcome->error = error;
	snprintf(outcome->text, sizeof(outcome->text), "%s %s: %s", kind, name ? name : "?",
		 spinet_error());
}

static int conclude(const struct outcome *outcome)
{
	if (outcome->failures > 1)
		return spinet_fail(outcome->error, "%s; and %zu more have failed", outcome->text,
				   outcome->failures - 1);
	return outcome->error ? spinet_fail(outcome->error, "%s", outcome->text) : 0;
}

static int read_parts(json_t *whole, struct snapshot *parts)
{
	const int64_t format = json_number_of(whole, "format");

	if (format > SNAPSHOT_FORMAT)
		return spinet_fail(EPROTO,
				   "the snapshot has format %lld, of a later release than this one",
				   (long long)format);
	if (format < 1 ||
	    json_unpack(whole, "{so so so so so so}", "settings", &parts->settings, "interfaces",
			&parts->interfaces, "library", &parts->library, "attachments",
			&parts->attachments, "directory", &parts->directory, "grants",
			&parts->grants) < 0 ||
	    !json_is_object(parts->settings) || !json_array_size(parts->interfaces) ||
	    !json_is_array(parts->library) || !json_is_array(parts->attachments) ||
	    !json_is_array(parts->directory) || !json_is_object(parts->grants))
		return spinet_fail(EINVAL,
				   "this is not a node's snapshot; `spinet save` writes one");
	return 0;
}

static int open_function(const json_t *saved, struct spinet_function **function)
{
	const char *name =
		json_text_of(saved, json_text_of(saved, "function") ? "function" : "name");
	size_t size = 0;
	AUTO_FREE void *object = bytes_of_json(json_object_get(saved, "object"), &size);

	if (!object || !json_text_of(saved, "name"))
		return spinet_fail(EINVAL, "its name or its object is missing or damaged");
	return function_from_object(name, object, size, function);
}

static int send_function(const char *op, const struct spinet_function *function, json_t *saved)
{
	const json_t *text = json_object_get(saved, "code");
	size_t size = 0;
	AUTO_FREE void *bytes = bytes_of_json(text, &size);
	const int code = bytes ? file_of_bytes(bytes, size) : -1;

	if (text && code < 0)
		return spinet_fail(EINVAL, "its code is damaged");
	json_object_del(saved, "object");
	json_object_del(saved, "code");
	json_object_set_new(saved, "restoring", json_true());
	return node_request_with_code(-1, op, json_text_of(saved, "name"), function, saved, code);
}

/* With no `op`, they are only opened. The other members of each are the request's. */
static void send_functions(const json_t *list, const char *op, const char *kind,
			   struct outcome *outcome)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		AUTO_JSON json_t *saved = json_copy(json_array_get(list, i));
		AUTO(spinet_function_close) struct spinet_function *function = NULL;
		const char *name = json_text_of(saved, "name");
		int error = open_function(saved, &function);

		if (!error && op)
			error = send_function(op, function, saved);
		note(outcome, error, kind, name);
	}
}

static void load_interfaces(const struct snapshot *parts, struct outcome *outcome)
{
	for (size_t i = 0; i < json_array_size(parts->interfaces); i++) {
		const json_t *interface = json_array_get(parts->interfaces, i);
		const char *name = json_text_of(interface, "name");
		AUTO_JSON json_t *request =
			json_pack("{ss s[s?] ss*}", "op", "load", "interfaces", name, "engine",
				  json_text_of(interface, "engine"));

		json_object_update_missing(request, parts->settings);
		json_object_set_new(request, "restoring", json_true());
		note(outcome, node_request_load(request, NULL), "the interface", name);
	}
}

static void set_entries(const json_t *directory, struct outcome *outcome)
{
	for (size_t i = 0; i < json_array_size(directory); i++) {
		json_t *entry = json_array_get(directory, i);
		AUTO_JSON json_t *alone = json_pack("[O]", entry);
		AUTO_FREE char *text = json_dumps(alone, 0);
		char number[24];

		snprintf(number, sizeof(number), "%lld", (long long)json_number_of(entry, "entry"));
		note(outcome, spinet_directory_change(NULL, text ? text : "", NULL, NULL), "entry",
		     number);
	}
}

static void give_grants(json_t *grants, struct outcome *outcome)
{
	const char *right;
	json_t *hosts;

	json_object_foreach(grants, right, hosts) {
		for (size_t i = 0; i < json_array_size(hosts); i++) {
			const char *host = json_string_value(json_array_get(hosts, i));

			note(outcome, spinet_grant(right, (const char *[]){ host ? host : "" }, 1),
			     "the grant to", host);
		}
	}
}

int spinet_node_restore(const char *snapshot, const struct spinet_restore_options *options)
{
	struct spinet_restore_options how;
	struct outcome outcome = { 0 };
	struct snapshot parts = { 0 };
	json_error_t fault = { .line = 1 };
	AUTO_JSON json_t *whole = json_loads(snapshot + byte_order_mark_size(snapshot),
					     JSON_REJECT_DUPLICATES, &fault);
	int error = options_copy(&how, options);

	/* jansson's own text would quote the input, which holds keys. */
	if (!error && !whole)
		error = spinet_fail(EINVAL, "the snapshot is not JSON, at line %d, column %d",
				    fault.line, fault.column);
	if (!error)
		error = read_parts(whole, &parts);
	if (error)
		return error;
	send_functions(parts.library, NULL, "the function", &outcome);
	send_functions(parts.attachments, NULL, "the attachment", &outcome);
	if (outcome.error || how.check)
		return conclude(&outcome);

	load_interfaces(&parts, &outcome);
	if (outcome.failures == json_array_size(parts.interfaces))
		return conclude(&outcome);
	send_functions(parts.library, "add-function", "the function", &outcome);
	set_entries(parts.directory, &outcome);
	send_functions(parts.attachments, "attach", "the attachment", &outcome);
	give_grants(parts.grants, &outcome);
	note(&outcome, node_request(json_pack("{ss}", "op", "restored"), NULL), "the", "node");
	return conclude(&outcome);
}
