/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An entry of the directory, from and to JSON. */
#include <inttypes.h>
#include <string.h>

#include "base/bytes.h"
#include "service/service.h"

static const char *const actions[] = {
	"clear",
	[DIRECTORY_STORE] = "store",
	[DIRECTORY_RECYCLE] = "recycle",
	[DIRECTORY_FORWARD] = "forward",
	[DIRECTORY_REPLY] = "reply",
};

static const struct {
	const char *name;
	json_type type;
	const char *what;
} keys[] = {
	{ "entry", JSON_INTEGER, "a number" }, { "name", JSON_STRING, "text" },
	{ "pipeline", JSON_STRING, "text" },   { "function", JSON_STRING, "text" },
	{ "set", JSON_ARRAY, "a list" },       { "operation", JSON_INTEGER, "a number" },
	{ "b", JSON_OBJECT, "an object" },     { "c", JSON_OBJECT, "an object" },
	{ "action", JSON_STRING, "text" },     { "targets", JSON_ARRAY, "a list" },
	{ "packed", JSON_STRING, "text" },
};

static int check_key(const char *name, const json_t *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (strcmp(name, keys[i].name) == 0)
			return json_typeof(value) == keys[i].type ?
				       0 :
				       spinet_fail(EINVAL, "an entry's \"%s\" is %s", name,
						   keys[i].what);
	}
	return spinet_fail(EINVAL, "an entry has no key \"%.64s\"", name);
}

static int check_keys(json_t *entry)
{
	const char *name;
	json_t *value;

	if (!json_is_object(entry))
		return spinet_fail(EINVAL, "an entry is a JSON object");
	json_object_foreach(entry, name, value) {
		if (check_key(name, value))
			return -EINVAL;
	}
	return 0;
}

/* Leaves `name` empty if the key is absent. */
static int read_name(const json_t *entry, const char *key, const char *what, char name[NAME_SIZE])
{
	const char *text = json_text_of(entry, key);

	if (text && name_check(what, text))
		return -EINVAL;
	snprintf(name, NAME_SIZE, "%s", text ? text : "");
	return 0;
}

static int read_action(const json_t *entry, struct directory_record *record)
{
	const char *action = json_text_of(entry, "action");

	for (uint16_t i = 0; action && i < ARRAY_SIZE(actions); i++) {
		record->entry.action = i;
		if (strcmp(action, actions[i]) == 0)
			return 0;
	}
	return spinet_fail(EINVAL, "an entry's action is store, recycle, forward, reply or clear");
}

/* What it names need not exist yet, so that stages can be set up in any order. */
static int read_recycle(const struct service *service, const json_t *targets,
			struct directory_record *record)
{
	const char *name = json_string_value(json_array_get(targets, 0));

	if (json_array_size(targets) != 1)
		return spinet_fail(EINVAL, "an entry recycles into one stage or attachment");
	if (name_check("a stage or an attachment", name))
		return -EINVAL;
	if (service->attachments[attachment_named(service, name)].rule.udp_port)
		return spinet_fail(
			EINVAL,
			"%s is attached to a flow; recycle into one that is attached to an endpoint",
			name);
	snprintf(record->recycles_into, NAME_SIZE, "%s", name);
	return 0;
}

static int read_forward(const json_t *targets, struct directory_entry *entry)
{
	int error = 0;

	if (json_array_size(targets) == 0 || json_array_size(targets) > SPIN_MAX_SENDS)
		return spinet_fail(EINVAL, "an entry forwards to 1 to %d endpoints, not %zu",
				   SPIN_MAX_SENDS, json_array_size(targets));
	for (; entry->count < json_array_size(targets) && !error; entry->count++)
		error = address_from_json(json_array_get(targets, entry->count),
					  &entry->targets[entry->count]);
	return error;
}

static int read_targets(const struct service *service, const json_t *entry,
			struct directory_record *record)
{
	const json_t *targets = json_object_get(entry, "targets");

	if (record->entry.action == DIRECTORY_RECYCLE)
		return read_recycle(service, targets, record);
	if (record->entry.action == DIRECTORY_FORWARD)
		return read_forward(targets, &record->entry);
	return json_array_size(targets) ? spinet_fail(EINVAL, "the action %s has no targets",
						      actions[record->entry.action]) :
					  0;
}

static int read_vector(const struct service *service, const json_t *entry, const char *name,
		       struct wire_vector *vector)
{
	const uint32_t size = service->settings.scratchpad;
	json_t *given = json_object_get(entry, name);
	json_int_t offset = 0;
	json_int_t length = 0;

	if (given && json_unpack(given, "{s?I sI!}", "offset", &offset, "length", &length) < 0)
		return spinet_fail(EINVAL, "vector %s is two numbers, an offset and a length",
				   name);
	if (given && (offset < 0 || length <= 0 || offset > size || length > size - offset))
		return spinet_fail(
			EINVAL,
			"vector %s must have bytes, within the scratchpad's %u; `spinet load "
			"--scratchpad` sets that",
			name, size);
	*vector = (struct wire_vector){ (uint32_t)offset, (uint32_t)length };
	return 0;
}

static int read_call(const struct service *service, const json_t *entry,
		     struct directory_record *record)
{
	struct wire_call *call = &record->entry.call;
	const int64_t operation = json_number_of(entry, "operation");
	int error = read_vector(service, entry, "b", &call->vectors[VECTOR_B]);

	if (!error)
		error = read_vector(service, entry, "c", &call->vectors[VECTOR_C]);
	if (!error && call->vectors[VECTOR_C].length && record->entry.action != DIRECTORY_STORE)
		error = spinet_fail(EINVAL, "an entry with vector c stores its output there");
	if (!error && (operation < 0 || operation > UINT32_MAX))
		error = spinet_fail(EINVAL, "a sub-operation is from 0 to %u, not %" PRId64,
				    UINT32_MAX, operation);
	call->operation = (uint32_t)operation;
	return error;
}

static int open_function(const struct service *service, const char *name,
			 struct spinet_function **function)
{
	const int slot = library_requested(service, name, 0);

	return slot < 0 ? slot : slot_function(service, (uint32_t)slot, function);
}

static void set_function(struct directory_record *record, const void *parameters, size_t size)
{
	record->entry.function = name_id(record->function);
	record->entry.call.parameters_size = (uint32_t)size;
	if (size)
		memcpy(record->entry.parameters, parameters, size);
}

/* An entry outlasts its function's place in the library, so a saved one is taken as it was. */
static int read_packed(const json_t *packed, struct directory_record *record)
{
	size_t size = 0;
	AUTO_FREE void *bytes = bytes_of_json(packed, &size);

	if (!bytes || size > sizeof(record->entry.parameters))
		return spinet_fail(EINVAL, "the saved parameters are damaged");
	set_function(record, bytes, size);
	return 0;
}

static int read_function(const struct service *service, const json_t *entry,
			 struct directory_record *record)
{
	const json_t *assignments = json_object_get(entry, "set");
	const json_t *packed = json_object_get(entry, "packed");
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	size_t size = 0;

	if (!record->function[0])
		return json_array_size(assignments) || record->entry.call.operation ?
			       spinet_fail(EINVAL,
					   "parameters and a sub-operation need a function") :
			       0;
	if (packed)
		return assignments ?
			       spinet_fail(EINVAL, "an entry has \"set\" or \"packed\", not both") :
			       read_packed(packed, record);

	int error = open_function(service, record->function, &function);

	if (!error)
		error = function_assign(function, assignments);
	if (!error && function_sets_constants(function))
		error = spinet_fail(
			EINVAL,
			"%s: a SPIN_PARAMETER is fixed when its function is loaded; set it "
			"with `spinet library add`, under a name of its own",
			record->function);
	if (error)
		return error;

	const void *parameters = function_call_parameters(function, &size);

	set_function(record, parameters, size);
	return 0;
}

int entry_read(const struct service *service, json_t *entry, struct directory_record *record)
{
	int error = check_keys(entry);

	memset(record, 0, sizeof(*record));
	if (!error)
		error = read_action(entry, record);
	if (!error)
		error = read_name(entry, "name", "a stage", record->name);
	if (error || !record->entry.action)
		return error;
	error = read_name(entry, "pipeline", "a pipeline", record->pipeline);
	if (!error)
		error = read_name(entry, "function", "a function", record->function);
	if (!error)
		error = read_targets(service, entry, record);
	if (!error)
		error = read_call(service, entry, record);
	return error ? error : read_function(service, entry, record);
}

static json_t *describe_targets(const struct directory_record *record)
{
	json_t *targets = json_array();

	if (record->entry.action == DIRECTORY_RECYCLE)
		json_array_append_new(targets, json_string(record->recycles_into));
	for (uint32_t i = 0; record->entry.action == DIRECTORY_FORWARD && i < record->entry.count;
	     i++)
		json_array_append_new(targets, address_to_json(&record->entry.targets[i]));
	return targets;
}

/* NULL if the library's function is no longer the one that they were set for. */
static json_t *describe_parameters(const struct service *service,
				   const struct directory_record *record)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	if (!record->function[0] || open_function(service, record->function, &function) ||
	    !function_take_call_parameters(function, record->entry.parameters,
					   record->entry.call.parameters_size))
		return NULL;
	return function_parameters(function);
}

static json_t *describe_vector(const struct wire_vector *vector)
{
	return vector->length ? json_pack("{sI sI}", "offset", (json_int_t)vector->offset, "length",
					  (json_int_t)vector->length) :
				NULL;
}

static const char *unless_empty(const char *text)
{
	return text[0] ? text : NULL;
}

/* Takes `parameters`, which may be NULL, and puts them under `key`. */
static json_t *describe(const struct service *service, uint32_t number, const char *key,
			json_t *parameters)
{
	const struct directory_record *record = &service->directory[number];
	const struct wire_call *call = &record->entry.call;

	return json_pack("{si ss* ss* ss* so* so* so* so* ss so}", "entry", (int)number, "name",
			 unless_empty(record->name), "pipeline", unless_empty(record->pipeline),
			 "function", unless_empty(record->function), key, parameters, "operation",
			 call->operation ? json_integer(call->operation) : NULL, "b",
			 describe_vector(&call->vectors[VECTOR_B]), "c",
			 describe_vector(&call->vectors[VECTOR_C]), "action",
			 actions[record->entry.action], "targets", describe_targets(record));
}

json_t *entry_describe(const struct service *service, uint32_t number)
{
	return describe(service, number, "parameters",
			describe_parameters(service, &service->directory[number]));
}

/* The call parameters are saved as bytes, since the secret ones are never shown as text. */
json_t *entry_save(const struct service *service, uint32_t number)
{
	const struct directory_entry *entry = &service->directory[number].entry;
	json_t *packed = entry->function ?
				 json_of_bytes(entry->parameters, entry->call.parameters_size) :
				 NULL;

	return entry->function && !packed ? NULL : describe(service, number, "packed", packed);
}
