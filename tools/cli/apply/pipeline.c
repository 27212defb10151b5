#include "cli/apply/pipeline.h"

#include <string.h>
#include <strings.h>

#include "cli/words.h"

#define BEING_MEASURED	(-1)
#define MOST_PARAMETERS 256

static const char *parse_truth(const char *text, void *field)
{
	const bool yes = strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0;

	*(bool *)field = yes;
	return yes || strcasecmp(text, "false") == 0 || strcasecmp(text, "no") == 0 ?
		       NULL :
		       "true or false";
}

static bool read_vector(const struct document *document, const yaml_node_t *body, const char *key,
			json_t *operands)
{
	const yaml_node_t *vector = document_find(document, body, key);
	uint64_t offset = 0;
	uint64_t length = 0;

	if (!vector)
		return true;
	if (!document_is_mapping(document, vector, key, KEYS("offset", "length")))
		return false;

	const yaml_node_t *size = document_require(document, vector, key, "length");

	if (!size || !document_parse(document, size, "length", cli_parse_size, &length) ||
	    !document_read(document, vector, "offset", cli_parse_size, &offset))
		return false;
	json_object_set_new(operands, key,
			    json_pack("{so so}", "offset", json_any_u64(offset), "length",
				      json_any_u64(length)));
	return true;
}

static bool read_operands(const struct document *document, const yaml_node_t *body,
			  struct stage *stage)
{
	const yaml_node_t *node = document_find(document, body, "operation");
	uint32_t operation = 0;

	stage->operands = json_object();
	if (node && !document_parse(document, node, "operation", cli_parse_u32, &operation))
		return false;
	if (node)
		json_object_set_new(stage->operands, "operation", json_integer(operation));
	return read_vector(document, body, "b", stage->operands) &&
	       read_vector(document, body, "c", stage->operands);
}

/* `key=0a1b`, or `key:0a1b` in braces, is a name to YAML. No message may quote such a one. */
static bool names_are_plain(const struct document *document, const yaml_node_t *set)
{
	size_t count = 0;

	EACH_PAIR(pair, set) {
		const yaml_node_t *name = document_node(document, pair->key);

		if (++count > MOST_PARAMETERS)
			return document_fail(document, name, "set: over the limit of %d parameters",
					     MOST_PARAMETERS);
		if (name->type == YAML_SCALAR_NODE && strpbrk(scalar_of(name), "=: "))
			return document_fail(document, name,
					     "set: write KEY: VALUE, with a space after the colon");
	}
	return true;
}

static bool read_function(const struct document *document, const yaml_node_t *body,
			  struct stage *stage)
{
	stage->function = document_find(document, body, "function");
	stage->set = document_find(document, body, "set");
	if (stage->function && !document_text(document, stage->function, "function"))
		return false;
	if (!stage->set)
		return true;
	if (!stage->function)
		return document_fail(document, stage->set, "set: the stage has no function");
	if ((stage->set->type == YAML_MAPPING_NODE && !names_are_plain(document, stage->set)) ||
	    !document_is_mapping(document, stage->set, "set", NULL))
		return false;
	EACH_PAIR(pair, stage->set) {
		if (!document_text(document, document_node(document, pair->value),
				   scalar_of(document_node(document, pair->key))))
			return false;
	}
	return true;
}

static bool add_target(const struct document *document, const yaml_node_t *name,
		       struct stage *stage)
{
	if (!document_text(document, name, "next"))
		return false;
	if (stage->target_count == PIPELINE_MOST_TARGETS)
		return document_fail(document, name, "next: over the limit of %d targets",
				     PIPELINE_MOST_TARGETS);
	for (size_t i = 0; i < stage->target_count; i++) {
		if (strcmp(scalar_of(stage->targets[i].name), scalar_of(name)) == 0)
			return document_fail(document, name, "next: '%s' is named twice",
					     scalar_of(name));
	}
	stage->targets[stage->target_count++].name = name;
	return true;
}

static bool read_output(const struct document *document, const yaml_node_t *body,
			struct stage *stage)
{
	const yaml_node_t *next = document_find(document, body, "next");

	if (!document_read(document, body, "reply", parse_truth, &stage->replies))
		return false;
	if (!next)
		return true;
	if (stage->replies)
		return document_fail(document, next, "next: the stage replies; it cannot do both");
	if (next->type != YAML_SEQUENCE_NODE)
		return add_target(document, next, stage);
	EACH_ITEM(item, next) {
		if (!add_target(document, document_node(document, *item), stage))
			return false;
	}
	return true;
}

static bool read_stage(const struct document *document, const yaml_node_pair_t *pair,
		       struct stage *stage)
{
	const yaml_node_t *body = document_node(document, pair->value);
	const char *name = NULL;

	stage->name = document_node(document, pair->key);
	if (!document_parse(document, stage->name, "a stage's name", cli_parse_endpoint, &name) ||
	    !document_is_mapping(
		    document, body, name,
		    KEYS("host", "function", "set", "operation", "b", "c", "next", "reply")))
		return false;
	stage->host = document_require(document, body, name, "host");
	if (!stage->host || !document_text(document, stage->host, "host"))
		return false;
	if (strchr(scalar_of(stage->host), '/'))
		return document_fail(
			document, stage->host,
			"host: expected HOST[:PORT]; the endpoint is the stage's name");
	return read_function(document, body, stage) && read_operands(document, body, stage) &&
	       read_output(document, body, stage);
}

struct stage *pipeline_stage(const struct pipeline *pipeline, const char *name)
{
	for (size_t i = 0; name && i < pipeline->count; i++) {
		if (strcmp(scalar_of(pipeline->stages[i].name), name) == 0)
			return &pipeline->stages[i];
	}
	return NULL;
}

static bool find_stage(const struct pipeline *pipeline, struct target *target)
{
	const char *name = scalar_of(target->name);

	target->stage = pipeline_stage(pipeline, name);
	return target->stage || strchr(name, '/') ||
	       document_fail(&pipeline->document, target->name,
			     "next: no stage is named '%s'; an application is HOST/ENDPOINT", name);
}

/* Links a stage and those after it, and finds their depths. */
static bool follow(const struct pipeline *pipeline, struct stage *stage)
{
	int32_t deepest = stage->replies || stage->target_count;

	stage->depth = BEING_MEASURED;
	for (size_t i = 0; i < stage->target_count; i++) {
		struct target *target = &stage->targets[i];

		if (!find_stage(pipeline, target))
			return false;
		if (!target->stage)
			continue;
		if (target->stage->depth == BEING_MEASURED)
			return document_fail(&pipeline->document, target->name,
					     "next: a cycle: '%s' leads back to '%s'",
					     scalar_of(stage->name), scalar_of(target->name));
		if (!target->stage->depth && !follow(pipeline, target->stage))
			return false;
		if (target->stage->depth > deepest)
			deepest = target->stage->depth;
	}
	stage->depth = deepest + 1;
	return stage->depth <= PIPELINE_MOST_DEPTH ||
	       document_fail(&pipeline->document, stage->name,
			     "%s: over the limit of %d stages in a row, with the last receive",
			     scalar_of(stage->name), PIPELINE_MOST_DEPTH);
}

static bool read_stages(struct pipeline *pipeline, const yaml_node_t *stages)
{
	const struct document *document = &pipeline->document;
	const size_t count = stages->type == YAML_MAPPING_NODE ?
				     (size_t)(stages->data.mapping.pairs.top -
					      stages->data.mapping.pairs.start) :
				     1;

	if (count < 1 || count > PIPELINE_MOST_STAGES)
		return document_fail(document, stages, "stages: expected 1 to %d of them",
				     PIPELINE_MOST_STAGES);
	if (!document_is_mapping(document, stages, "stages", NULL))
		return false;
	pipeline->stages = calloc(count, sizeof(*pipeline->stages));
	if (!pipeline->stages)
		return document_fail(document, stages, "out of memory");
	EACH_PAIR(pair, stages) {
		if (!read_stage(document, pair, &pipeline->stages[pipeline->count++]))
			return false;
	}
	for (size_t i = 0; i < count; i++) {
		if (!pipeline->stages[i].depth && !follow(pipeline, &pipeline->stages[i]))
			return false;
	}
	return true;
}

bool pipeline_open(struct pipeline *pipeline, const char *path)
{
	*pipeline = (struct pipeline){ 0 };

	const struct document *document = &pipeline->document;
	const yaml_node_t *root = document_open(&pipeline->document, path);

	if (!root || !document_is_mapping(document, root, "the file", KEYS("pipeline", "stages")))
		return false;

	const yaml_node_t *name = document_require(document, root, "the file", "pipeline");
	const yaml_node_t *stages =
		name ? document_require(document, root, "the file", "stages") : NULL;

	return stages &&
	       document_parse(document, name, "pipeline", cli_parse_endpoint, &pipeline->name) &&
	       read_stages(pipeline, stages);
}

void pipeline_close(struct pipeline *pipeline)
{
	for (size_t i = 0; i < pipeline->count; i++)
		json_decref(pipeline->stages[i].operands);
	free(pipeline->stages);
	document_close(&pipeline->document);
}
