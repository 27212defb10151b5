/* A pipeline as its file describes it: docs/apply.md. Its values are nodes of the document. */
#ifndef SPINET_CLI_APPLY_PIPELINE_H
#define SPINET_CLI_APPLY_PIPELINE_H

#include "cli/document.h"
#include "internal/json.h"

#define PIPELINE_MOST_STAGES  4096
#define PIPELINE_MOST_TARGETS 16
#define PIPELINE_MOST_DEPTH   17 /* the first, and as many as a message has forwards */

struct target {
	const yaml_node_t *name;
	struct stage *stage; /* NULL for HOST/ENDPOINT */
};

struct stage {
	const yaml_node_t *name;
	const yaml_node_t *host;
	const yaml_node_t *function; /* or NULL */
	const yaml_node_t *set;	     /* a mapping of text, or NULL */
	json_t *operands;	     /* "operation", "b" and "c", as in an entry of the directory */
	struct target targets[PIPELINE_MOST_TARGETS];
	size_t target_count;
	bool replies;
	int32_t depth; /* the most stages that a message passes from here, with this one and a last
			  receive */
};

struct pipeline {
	struct document document;
	const char *name;
	struct stage *stages;
	size_t count;
};

/* Says what is wrong with the file, if it returns false. Close the pipeline in either case. */
bool pipeline_open(struct pipeline *pipeline, const char *path);
void pipeline_close(struct pipeline *pipeline);

/* The stage of that name, or NULL. */
struct stage *pipeline_stage(const struct pipeline *pipeline, const char *name);

/* Draws it for Graphviz, without its parameters, on standard output. */
void pipeline_draw(const struct pipeline *pipeline);

#endif
