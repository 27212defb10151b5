#include "cli/document.h"

#include <stdarg.h>
#include <string.h>

#include "internal/cleanup.h"

#define LARGEST_FILE ((size_t)1 << 20)

/* libyaml's time grows with the square of the depth. */
#define DEEPEST 16

static bool fail_at(const struct document *document, size_t line, const char *message)
{
	cli_fail("%s:%zu: %s", document->path, line + 1, message);
	return false;
}

bool document_fail(const struct document *document, const yaml_node_t *node, const char *format,
		   ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	return fail_at(document, node->start_mark.line, message);
}

/* A wrong encoding is found before lines are counted. */
static bool fail_to_parse(const struct document *document, const yaml_parser_t *parser,
			  const unsigned char *text)
{
	size_t line = parser->problem_mark.line;
	char message[256];

	for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
		line += text[i] == '\n';
	snprintf(message, sizeof(message), "%s%s%s%s",
		 parser->error == YAML_READER_ERROR ? "save it as UTF-8: " : "",
		 parser->problem ? parser->problem : "out of memory", parser->context ? ", " : "",
		 parser->context ? parser->context : "");
	return fail_at(document, line, message);
}

static void cleanup_parser(yaml_parser_t *parser)
{
	yaml_parser_delete(parser);
}

/* Whether it is YAML, with no more than one document, and of a modest depth. */
static bool is_sound(const struct document *document, const unsigned char *text, size_t size)
{
	AUTO(parser) yaml_parser_t parser = { 0 };
	yaml_event_type_t type = YAML_NO_EVENT;
	int documents = 0;
	int depth = 0;

	if (!yaml_parser_initialize(&parser))
		return fail_to_parse(document, &parser, text);
	yaml_parser_set_input_string(&parser, text, size);
	while (type != YAML_STREAM_END_EVENT) {
		yaml_event_t event;

		if (!yaml_parser_parse(&parser, &event))
			return fail_to_parse(document, &parser, text);

		const size_t line = event.start_mark.line;

		type = event.type;
		yaml_event_delete(&event);
		documents += type == YAML_DOCUMENT_START_EVENT;
		depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
		depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		if (documents > 1)
			return fail_at(document, line,
				       "a second document; give it a file of its own");
		if (depth > DEEPEST)
			return fail_at(document, line, "nested too deeply");
	}
	return documents || fail_at(document, 0, "the file is empty");
}

static unsigned char *read_text(const char *path, size_t *size)
{
	AUTO_FCLOSE FILE *file = strcmp(path, "-") ? fopen(path, "re") : fdopen(dup(0), "r");
	AUTO_FREE unsigned char *text = file ? malloc(LARGEST_FILE + 1) : NULL;

	*size = text ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
	if (!text || ferror(file))
		cli_fail("%s: %s", path, strerror(errno));
	else if (*size > LARGEST_FILE)
		cli_fail("%s: over the limit of 1 MiB", path);
	else
		return take_pointer(&text);
	return NULL;
}

const yaml_node_t *document_open(struct document *document, const char *path)
{
	AUTO(parser) yaml_parser_t parser = { 0 };
	size_t size = 0;
	AUTO_FREE unsigned char *text = read_text(path, &size);

	*document = (struct document){ .path = path };
	if (!text || !is_sound(document, text, size))
		return NULL;
	if (yaml_parser_initialize(&parser)) {
		yaml_parser_set_input_string(&parser, text, size);
		if (yaml_parser_load(&parser, &document->tree))
			return yaml_document_get_root_node(&document->tree);
	}
	fail_to_parse(document, &parser, text);
	return NULL;
}

void document_close(struct document *document)
{
	yaml_document_delete(&document->tree);
}

const yaml_node_t *document_node(const struct document *document, int index)
{
	return &document->tree.nodes.start[index - 1];
}

static const char *kind_of(const yaml_node_t *node)
{
	if (node->type == YAML_SCALAR_NODE)
		return node->data.scalar.length ? "a single value" : "nothing";
	return node->type == YAML_SEQUENCE_NODE ? "a list" : "a mapping";
}

const char *document_text(const struct document *document, const yaml_node_t *node,
			  const char *what)
{
	if (node->type != YAML_SCALAR_NODE || !node->data.scalar.length)
		document_fail(document, node, "%s: expected a single value, and found %s", what,
			      kind_of(node));
	else if (strlen(scalar_of(node)) != node->data.scalar.length)
		document_fail(document, node, "%s: holds a NUL", what);
	else
		return scalar_of(node);
	return NULL;
}

static bool is_known(const struct document *document, const yaml_node_t *key, const char *what,
		     const char *const *keys)
{
	char known[256] = "";

	for (size_t i = 0, used = 0; keys[i]; i++) {
		if (strcmp(keys[i], scalar_of(key)) == 0)
			return true;
		used += (size_t)snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "",
					 keys[i]);
	}
	return document_fail(document, key, "%s: unknown key '%s'; the keys are %s", what,
			     scalar_of(key), known);
}

bool document_is_mapping(const struct document *document, const yaml_node_t *node, const char *what,
			 const char *const *keys)
{
	if (node->type != YAML_MAPPING_NODE)
		return document_fail(document, node, "%s: expected KEY: VALUE pairs, and found %s",
				     what, kind_of(node));
	EACH_PAIR(pair, node) {
		const yaml_node_t *key = document_node(document, pair->key);

		if (!document_text(document, key, "a key") ||
		    (keys && !is_known(document, key, what, keys)))
			return false;
		for (const yaml_node_pair_t *earlier = node->data.mapping.pairs.start;
		     earlier < pair; earlier++) {
			const yaml_node_t *other = document_node(document, earlier->key);

			if (strcmp(scalar_of(other), scalar_of(key)) == 0)
				return document_fail(document, key,
						     "%s: '%s' is on line %zu already", what,
						     scalar_of(key), other->start_mark.line + 1);
		}
	}
	return true;
}

const yaml_node_t *document_find(const struct document *document, const yaml_node_t *mapping,
				 const char *key)
{
	EACH_PAIR(pair, mapping) {
		if (strcmp(scalar_of(document_node(document, pair->key)), key) == 0)
			return document_node(document, pair->value);
	}
	return NULL;
}

const yaml_node_t *document_require(const struct document *document, const yaml_node_t *mapping,
				    const char *what, const char *key)
{
	const yaml_node_t *value = document_find(document, mapping, key);

	if (!value)
		document_fail(document, mapping, "%s: '%s' is missing", what, key);
	return value;
}

bool document_parse(const struct document *document, const yaml_node_t *node, const char *what,
		    cli_parser *parser, void *value)
{
	const char *text = document_text(document, node, what);
	const char *expected = text ? parser(text, value) : NULL;

	if (expected)
		return document_fail(document, node, "%s: '%s': expected %s", what, text, expected);
	return text != NULL;
}

bool document_read(const struct document *document, const yaml_node_t *mapping, const char *key,
		   cli_parser *parser, void *value)
{
	const yaml_node_t *node = document_find(document, mapping, key);

	return !node || document_parse(document, node, key, parser, value);
}
