/* A YAML file as a tree. Each call that fails has said why, with the file and the line. */
#ifndef SPINET_CLI_DOCUMENT_H
#define SPINET_CLI_DOCUMENT_H

#include <stdbool.h>
#include <yaml.h>

#include "cli/cli.h"

struct document {
	const char *path;
	yaml_document_t tree;
};

/* Gives the root, or NULL. "-" is standard input. Close the document in either case. */
const yaml_node_t *document_open(struct document *document, const char *path);
void document_close(struct document *document);
#define AUTO_DOCUMENT __attribute__((cleanup(document_close)))

const yaml_node_t *document_node(const struct document *document, int index);

/* Prints "PATH:LINE: MESSAGE" for a node, and returns false. */
__attribute__((format(printf, 3, 4))) bool
document_fail(const struct document *document, const yaml_node_t *node, const char *format, ...);

/* The text of a scalar, as it is written: 007 stays 007. NULL if `node` is anything else. */
const char *document_text(const struct document *document, const yaml_node_t *node,
			  const char *what);

/* Whether `node` is a mapping whose keys are text, each once, and among `keys` if that is given. */
bool document_is_mapping(const struct document *document, const yaml_node_t *node, const char *what,
			 const char *const *keys);

/* In a mapping that has passed that test: a key's value, or NULL. It prints nothing. */
const yaml_node_t *document_find(const struct document *document, const yaml_node_t *mapping,
				 const char *key);

/* The same for a key that must be there. */
const yaml_node_t *document_require(const struct document *document, const yaml_node_t *mapping,
				    const char *what, const char *key);

/* Reads a value as the command line would. The second leaves *value alone if the key is absent. */
bool document_parse(const struct document *document, const yaml_node_t *node, const char *what,
		    cli_parser *parser, void *value);
bool document_read(const struct document *document, const yaml_node_t *mapping, const char *key,
		   cli_parser *parser, void *value);

static inline const char *scalar_of(const yaml_node_t *node)
{
	return (const char *)node->data.scalar.value;
}

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define EACH_ITEM(item, node)                                                  \
	for (const yaml_node_item_t *item = (node)->data.sequence.items.start; \
	     item < (node)->data.sequence.items.top; item++)

#define EACH_PAIR(pair, node)                                                 \
	for (const yaml_node_pair_t *pair = (node)->data.mapping.pairs.start; \
	     pair < (node)->data.mapping.pairs.top; pair++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
