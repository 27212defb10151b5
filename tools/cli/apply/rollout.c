#include "cli/apply/rollout.h"

#include <spinet/directory.h>
#include <string.h>

static bool same(const char *one, const char *other)
{
	return one && other && strcmp(one, other) == 0;
}

static const json_t *entry_named(const json_t *entries, const char *name)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		if (same(json_text_of(json_array_get(entries, i), "name"), name))
			return json_array_get(entries, i);
	}
	return NULL;
}

static const json_t *old_entries(const struct node_plan *node)
{
	return json_object_get(node->directory, "entries");
}

static bool fail_on(const struct rollout *rollout, const yaml_node_t *where)
{
	return document_fail(&rollout->pipeline->document, where, "%s", spinet_error());
}

/* ---- The nodes ---- */

/* A host may go by several names, and its node says who it is. */
static struct node_plan *node_of(struct rollout *rollout, const yaml_node_t *host)
{
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < rollout->count; i++) {
		if (same(scalar_of(rollout->nodes[i].host), scalar_of(host)))
			return &rollout->nodes[i];
	}
	if (spinet_directory_read(scalar_of(host), &text) < 0) {
		fail_on(rollout, host);
		return NULL;
	}

	AUTO_JSON json_t *directory = json_loads(text, 0, NULL);

	for (size_t i = 0; i < rollout->count; i++) {
		if (same(json_text_of(rollout->nodes[i].directory, "node"),
			 json_text_of(directory, "node")))
			return &rollout->nodes[i];
	}
	rollout->nodes[rollout->count] = (struct node_plan){ .host = host,
							     .directory = take_pointer(&directory),
							     .entries = json_array() };
	return &rollout->nodes[rollout->count++];
}

/* A host whose directory is closed to this one has none of the stages. */
static bool is_node_of(const char *host, const struct node_plan *node)
{
	AUTO_FREE char *text = NULL;
	AUTO_JSON json_t *directory =
		spinet_directory_read(host, &text) < 0 ? NULL : json_loads(text, 0, NULL);

	return same(json_text_of(directory, "node"), json_text_of(node->directory, "node"));
}

/* A stage that is written as HOST/ENDPOINT would hide a cycle, and be set up out of order. */
static bool check_applications(struct rollout *rollout, const struct stage *stage)
{
	for (size_t i = 0; i < stage->target_count; i++) {
		const char *address = scalar_of(stage->targets[i].name);
		const char *slash = strchr(address, '/');
		const struct stage *namesake =
			slash ? pipeline_stage(rollout->pipeline, slash + 1) : NULL;

		if (!namesake)
			continue;

		const struct node_plan *node = node_of(rollout, namesake->host);
		AUTO_FREE char *host = strndup(address, (size_t)(slash - address));

		if (!node)
			return false;
		if (host && is_node_of(host, node))
			return document_fail(&rollout->pipeline->document, stage->targets[i].name,
					     "next: %s is a stage of this file; write '%s'",
					     address, slash + 1);
	}
	return true;
}

/* The last stages come first, so that no message meets a stage whose next one is not there yet. */
static int by_depth(const void *one, const void *other)
{
	const struct node_plan *a = one;
	const struct node_plan *b = other;

	return a->depth != b->depth ? a->depth - b->depth :
				      (a->host > b->host) - (a->host < b->host);
}

/* ---- Their entries ---- */

static json_t *assignment_of(const struct document *document, const yaml_node_pair_t *pair)
{
	return json_sprintf("%s=%s", scalar_of(document_node(document, pair->key)),
			    scalar_of(document_node(document, pair->value)));
}

static json_t *address_of(const struct target *target)
{
	if (!target->stage)
		return json_string(scalar_of(target->name));
	return json_sprintf("%s/%s", scalar_of(target->stage->host), scalar_of(target->name));
}

static void describe_output(json_t *entry, const struct stage *stage)
{
	const struct stage *only = stage->target_count == 1 ? stage->targets[0].stage : NULL;
	const bool recycles = only && same(scalar_of(only->host), scalar_of(stage->host));
	json_t *targets = json_array();

	for (size_t i = 0; i < stage->target_count; i++)
		json_array_append_new(targets, recycles ? json_string(scalar_of(only->name)) :
							  address_of(&stage->targets[i]));
	json_object_set_new(entry, "targets", targets);
	json_object_set_new(entry, "action",
			    json_string(stage->replies	    ? "reply" :
					recycles	    ? "recycle" :
					stage->target_count ? "forward" :
							      "store"));
}

static json_t *entry_of(const struct pipeline *pipeline, const struct stage *stage)
{
	json_t *entry =
		json_pack("{ss ss ss*}", "name", scalar_of(stage->name), "pipeline", pipeline->name,
			  "function", stage->function ? scalar_of(stage->function) : NULL);

	if (stage->set) {
		json_t *set = json_array();

		EACH_PAIR(pair, stage->set)
			json_array_append_new(set, assignment_of(&pipeline->document, pair));
		json_object_set_new(entry, "set", set);
	}
	json_object_update(entry, stage->operands);
	describe_output(entry, stage);
	return entry;
}

static bool add_stage(const struct rollout *rollout, struct node_plan *node,
		      const struct stage *stage)
{
	const json_t *old = entry_named(old_entries(node), scalar_of(stage->name));
	const char *owner = json_text_of(old, "pipeline");

	if (old && !same(owner, rollout->pipeline->name))
		return document_fail(&rollout->pipeline->document, stage->name,
				     "%s has a stage '%s' already, %s%s", scalar_of(stage->host),
				     scalar_of(stage->name),
				     owner && *owner ? "of the pipeline " : "of no pipeline",
				     owner ? owner : "");
	json_array_append_new(node->entries, entry_of(rollout->pipeline, stage));
	return true;
}

/* They go first, to leave their room to the others. */
static void remove_leftovers(const struct rollout *rollout, struct node_plan *node)
{
	for (size_t i = json_array_size(old_entries(node)); i-- > 0;) {
		const json_t *old = json_array_get(old_entries(node), i);
		const char *name = json_text_of(old, "name");

		if (name && same(json_text_of(old, "pipeline"), rollout->pipeline->name) &&
		    !entry_named(node->entries, name))
			json_array_insert_new(
				node->entries, 0,
				json_pack("{ss ss}", "name", name, "action", "clear"));
	}
}

/* ---- Asking a node ---- */

static int change(const struct node_plan *node, const json_t *entries, bool check, json_t **report)
{
	SPINET_OPTIONS(spinet_change_options, options, .check = check,
		       .revision = (uint64_t)json_number_of(node->directory, "revision"));
	AUTO_FREE char *request = json_dumps(entries, JSON_COMPACT);
	AUTO_FREE char *answer = NULL;
	const int error =
		spinet_directory_change(scalar_of(node->host), request, &options, &answer);

	*report = answer ? json_loads(answer, 0, NULL) : NULL;
	return error;
}

/* Whether the node would refuse this entry. Takes it. */
static bool refuses(const struct node_plan *node, json_t *entry)
{
	AUTO_JSON json_t *entries = json_pack("[o]", entry);
	AUTO_JSON json_t *report = NULL;

	return change(node, entries, true, &report) < 0;
}

/* The node names only the entry that it refuses. To find the line, it is asked about each part. */
static const yaml_node_t *part_at_fault(const struct rollout *rollout, const struct node_plan *node,
					const struct stage *stage)
{
	const struct document *document = &rollout->pipeline->document;
	const char *name = scalar_of(stage->name);
	const char *function = stage->function ? scalar_of(stage->function) : NULL;

	if (refuses(node, json_pack("{ss ss}", "name", name, "action", "store")))
		return stage->name;
	if (function && refuses(node, json_pack("{ss ss ss}", "name", name, "action", "store",
						"function", function)))
		return stage->function;
	for (size_t i = 0; i < stage->target_count; i++) {
		if (refuses(node, json_pack("{ss ss s[o]}", "name", name, "action", "forward",
					    "targets", address_of(&stage->targets[i]))))
			return stage->targets[i].name;
	}
	if (!stage->set)
		return NULL;
	EACH_PAIR(pair, stage->set) {
		if (refuses(node,
			    json_pack("{ss ss ss s[o]}", "name", name, "action", "store",
				      "function", function, "set", assignment_of(document, pair))))
			return document_node(document, pair->key);
	}
	return NULL;
}

static bool explain_refusal(const struct rollout *rollout, const struct node_plan *node,
			    const json_t *index)
{
	const json_t *entry = json_array_get(node->entries, (size_t)json_integer_value(index));
	const struct stage *stage = pipeline_stage(rollout->pipeline, json_text_of(entry, "name"));
	AUTO_FREE char *reason = strdup(spinet_error());

	if (!index || !stage || !reason)
		return fail_on(rollout, node->host);

	const yaml_node_t *part = part_at_fault(rollout, node, stage);

	return part ? fail_on(rollout, part) :
		      document_fail(&rollout->pipeline->document, stage->name, "%s", reason);
}

static bool check(const struct rollout *rollout, struct node_plan *node)
{
	AUTO_JSON json_t *report = NULL;

	if (change(node, node->entries, true, &report) < 0)
		return explain_refusal(rollout, node, json_object_get(report, "index"));
	node->differences = json_incref(json_object_get(report, "changed"));
	return true;
}

bool rollout_make(struct rollout *rollout, const struct pipeline *pipeline, bool deletes)
{
	*rollout =
		(struct rollout){ pipeline, calloc(pipeline->count, sizeof(*rollout->nodes)), 0 };
	if (!rollout->nodes)
		return document_fail(&pipeline->document, pipeline->stages->name, "out of memory");
	for (size_t i = 0; i < pipeline->count; i++) {
		const struct stage *stage = &pipeline->stages[i];
		struct node_plan *node = node_of(rollout, stage->host);

		if (!node || (!deletes && (!check_applications(rollout, stage) ||
					   !add_stage(rollout, node, stage))))
			return false;
		if (stage->depth > abs(node->depth))
			node->depth = deletes ? -stage->depth : stage->depth;
	}
	for (size_t i = 0; i < rollout->count; i++) {
		remove_leftovers(rollout, &rollout->nodes[i]);
		if (!check(rollout, &rollout->nodes[i]))
			return false;
	}
	qsort(rollout->nodes, rollout->count, sizeof(*rollout->nodes), by_depth);
	return true;
}

void rollout_close(struct rollout *rollout)
{
	for (size_t i = 0; i < rollout->count; i++) {
		json_decref(rollout->nodes[i].directory);
		json_decref(rollout->nodes[i].entries);
		json_decref(rollout->nodes[i].differences);
	}
	free(rollout->nodes);
}

/* ---- Changing them ---- */

static bool take_back(const struct rollout *rollout, size_t changed)
{
	while (changed-- > 0) {
		const struct node_plan *node = &rollout->nodes[changed];

		if (node->revision &&
		    spinet_directory_undo(scalar_of(node->host), node->revision) < 0)
			document_fail(&rollout->pipeline->document, node->host,
				      "%s may keep its new stages: %s", scalar_of(node->host),
				      spinet_error());
	}
	return false;
}

bool rollout_carry_out(struct rollout *rollout)
{
	for (size_t i = 0; i < rollout->count; i++) {
		struct node_plan *node = &rollout->nodes[i];
		AUTO_JSON json_t *report = NULL;
		const int error = change(node, node->entries, false, &report);
		const int64_t revision = json_number_of(report, "revision");

		if (error == -ETIMEDOUT || error == -ECONNRESET)
			document_fail(&rollout->pipeline->document, node->host,
				      "%s may have its new stages: %s", scalar_of(node->host),
				      spinet_error());
		else if (error < 0)
			fail_on(rollout, node->host);
		if (error < 0)
			return take_back(rollout, i);
		if (revision != json_number_of(node->directory, "revision"))
			node->revision = (uint64_t)revision;
	}
	return true;
}

static const char *change_of(const struct node_plan *node, size_t index)
{
	const json_t *entry = json_array_get(node->entries, index);

	if (same(json_text_of(entry, "action"), "clear"))
		return "removed";
	if (!entry_named(old_entries(node), json_text_of(entry, "name")))
		return "added";
	return json_is_true(json_array_get(node->differences, index)) ? "changed" : "unchanged";
}

json_t *rollout_describe(const struct rollout *rollout)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < rollout->count; i++) {
		const struct node_plan *node = &rollout->nodes[i];

		for (size_t j = 0; j < json_array_size(node->entries); j++)
			json_array_append_new(
				rows,
				json_pack("{ss ss ss}", "host", scalar_of(node->host), "stage",
					  json_text_of(json_array_get(node->entries, j), "name"),
					  "change", change_of(node, j)));
	}
	return rows;
}
