/* A pipeline in Graphviz's language: a box for each host, with its stages. */
#include <string.h>

#include "cli/apply/pipeline.h"

/* Labels take entities as well as backslashes. */
static void print_escaped(const char *text)
{
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			putchar('\\');
		if (*text == '&')
			fputs("&amp;", stdout);
		else
			putchar((unsigned char)*text < ' ' ? '?' : *text);
	}
}

static void print_quoted(const char *before, const char *text, const char *after)
{
	printf("%s\"", before);
	print_escaped(text);
	printf("\"%s", after);
}

static bool share_host(const struct stage *one, const struct stage *other)
{
	return strcmp(scalar_of(one->host), scalar_of(other->host)) == 0;
}

static void draw_stage(const struct stage *stage)
{
	printf("\t\t\"%1$s\" [label=\"%1$s", scalar_of(stage->name));
	if (stage->function) {
		fputs("\\n", stdout);
		print_escaped(scalar_of(stage->function));
	}
	printf("\"%s];\n", stage->target_count || stage->replies ? "" : ", shape=cylinder");
}

/* A host is drawn with the first of its stages. */
static void draw_host(const struct pipeline *pipeline, size_t first)
{
	const struct stage *stages = pipeline->stages;

	for (size_t i = 0; i < first; i++) {
		if (share_host(&stages[i], &stages[first]))
			return;
	}
	printf("\tsubgraph cluster_%zu {\n", first);
	print_quoted("\t\tlabel=", scalar_of(stages[first].host), ";\n");
	for (size_t i = first; i < pipeline->count; i++) {
		if (share_host(&stages[i], &stages[first]))
			draw_stage(&stages[i]);
	}
	puts("\t}");
}

static void draw_output(const struct stage *stage)
{
	if (stage->replies)
		printf("\t\"the origin\" [shape=ellipse];\n\t\"%s\" -> \"the origin\";\n",
		       scalar_of(stage->name));
	for (size_t i = 0; i < stage->target_count; i++) {
		const char *target = scalar_of(stage->targets[i].name);

		if (!stage->targets[i].stage)
			print_quoted("\t", target, " [shape=ellipse];\n");
		print_quoted("\t", scalar_of(stage->name), " -> ");
		print_quoted("", target, ";\n");
	}
}

void pipeline_draw(const struct pipeline *pipeline)
{
	printf("digraph \"%s\" {\n\trankdir=LR;\n\tnode [shape=box];\n", pipeline->name);
	for (size_t i = 0; i < pipeline->count; i++)
		draw_host(pipeline, i);
	for (size_t i = 0; i < pipeline->count; i++)
		draw_output(&pipeline->stages[i]);
	puts("}");
}
