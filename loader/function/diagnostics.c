/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns clang's output into a few lines about the user's file. */
#include <ctype.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/compile.h"
#include "function/source.h"
#include "function/text.h"

#define MOST_ERRORS   3
#define MOST_WARNINGS 8

/* clang's words for what BPF or the API lacks, and ours. The first rule that matches is taken. */
struct rule {
	const char *clues[12];
	const char *problem; /* NULL keeps clang's */
	const char *advice;
};

static const struct rule rules[] = {
	{ { "needs_SPIN_READS_PAYLOAD" },
	  "the payload is read, but the function does not declare it",
	  "Write SPIN_READS_PAYLOAD; or SPIN_CHANGES_PAYLOAD; above the handlers." },
	{ { "'spin_payload_access'", "a store needs SPIN_CHANGES_PAYLOAD" },
	  "the payload is changed, but the function does not declare it",
	  "Write SPIN_CHANGES_PAYLOAD; above the handlers." },
	{ { "function 'spin_message_state'", "function 'spin_connection_state'",
	    "function 'spin_attachment_state'" },
	  "this state is not declared",
	  "Write SPIN_MESSAGE_STATE(type); SPIN_CONNECTION_STATE(type); or "
	  "SPIN_ATTACHMENT_STATE(type); above the handlers." },
	{ { "signed division" },
	  "BPF has no signed division or remainder",
	  "Cast both operands to an unsigned type, and handle the sign yourself." },
	{ { "function '__multi3'", "function '__udivti3'", "function '__umodti3'",
	    "function '__divti3'", "function '__modti3'" },
	  "BPF has no 128-bit multiplication or division",
	  "Work on 32-bit halves. Checks for overflow in 64-bit products need this too." },
	{ { "df3'", "sf3'", "df2'", "sf2'", "function '__float", "function '__fix" },
	  "BPF has no floating point instructions",
	  "Use spin_double_add(), spin_float_compare() and the other calls of <spinet/handler/float.h>." },
	{ { "built-in function 'mem" },
	  "BPF can copy, fill or compare memory only by a small, constant length",
	  "Use a constant length, a loop, or spin_copy_out() and spin_copy_in() for the payload." },
	{ { "stack limit" },
	  "the variables need more than a handler's 256 bytes of stack",
	  "Keep large variables in state or in a region." },
	{ { "variable length array", "dynamic stack allocation" },
	  "BPF has no arrays of variable length",
	  "Give the array a constant size." },
	{ { "too many args", " too many arguments", "stack arguments are not" },
	  "a BPF function takes five arguments at most",
	  "Pass a pointer to a struct, or make the function SPIN_INLINE." },
	{ { "pass by value not", "only integer returns", "aggregate returns", "StructRet" },
	  "BPF cannot pass or return a struct by value",
	  "Pass a pointer, or make the function SPIN_INLINE." },
	{ { "AtomicFence", "AtomicLoad", "AtomicStore", "unsupported atomic" },
	  "BPF has no fences, and only some atomics, on 32 and 64 bits",
	  "Use spin_add(), spin_swap() and their kin, which also order the accesses around them." },
	{ { "' file not found" },
	  NULL,
	  "A function has no C library: it may include <spinet/handler.h>, clang's own headers "
	  "such as <stdint.h>, and your files, in quotes." },
	{ { "library function" },
	  NULL,
	  "A function has no C library. For a constant length there are __builtin_memcpy() and "
	  "__builtin_memset(); to print, spin_trace()." },
	{ { "implicit declaration of function", "call to undeclared function" },
	  NULL,
	  "Check its spelling, or define it above this line. A function has no C library." },
};

/* One of clang's "FILE:LINE:COLUMN: KIND: MESSAGE" lines. */
struct diagnostic {
	const char *file;
	unsigned long line; /* 0 if clang gave no place */
	const char *message;
	const char *source; /* the line after it, if it is of this place */
};

struct report {
	const char *path;
	const char *kind; /* "error" or "warning" */
	unsigned int most;
	unsigned int count;
	struct diagnostic last;
	const struct rule *last_rule;
	struct text text;
};

static const struct rule *find_rule(const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		for (const char *const *clue = rules[i].clues; *clue; clue++)
			if (strstr(message, *clue))
				return &rules[i];
	return NULL;
}

/* Cuts ":NUMBER" off the end of `text`, and returns the number or 0. */
static unsigned long cut_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || colon[1] == '\0' || colon[1 + strspn(colon + 1, "0123456789")] != '\0')
		return 0;
	*colon = '\0';
	return strtoul(colon + 1, NULL, 10);
}

/* Newer releases put "  12 | " before a line of source. */
static const char *without_margin(const char *line)
{
	const char *bar = line + strspn(line, " 0123456789");

	return bar > line && bar[0] == '|' && bar[-1] == ' ' ? bar + 1 : line;
}

/* The back end has no place for its errors, but may mention one: "..., FILE:LINE:COLUMN". */
static unsigned long mentioned_line(const char *path, const char *message)
{
	const char *mention = strstr(message, path);

	if (!mention || mention[strlen(path)] != ':')
		return 0;
	return strtoul(mention + strlen(path) + 1, NULL, 10);
}

static bool parse_placed(char *line, const char *kind, struct diagnostic *diagnostic)
{
	char marker[32];
	char *at;

	snprintf(marker, sizeof(marker), ": %s: ", kind);
	at = strstr(line, marker);
	if (!at || isspace((unsigned char)line[0]))
		return false;
	*at = '\0';
	cut_number(line);
	*diagnostic = (struct diagnostic){ .file = line, .message = at + strlen(marker) };
	diagnostic->line = cut_number(line);
	return true;
}

static bool parse(const struct report *report, char *line, struct diagnostic *diagnostic)
{
	const bool wants_errors = strcmp(report->kind, "error") == 0;

	if (wants_errors && (text_starts_with(line, "Error at line ") ||
			     text_starts_with(line, "fatal error: error in backend: ") ||
			     text_starts_with(line, "error: "))) {
		*diagnostic = (struct diagnostic){
			.file = report->path,
			.line = mentioned_line(report->path, line),
			.message = strstr(line, ": ") ? strstr(line, ": ") + 2 : line,
		};
		return true;
	}
	return parse_placed(line, report->kind, diagnostic) ||
	       (wants_errors && parse_placed(line, "fatal error", diagnostic));
}

/* One mistake often brings several errors, on its own line or of its own kind. */
static bool is_repeat(const struct report *report, const struct diagnostic *diagnostic,
		      const struct rule *rule)
{
	if (report->count == 0)
		return false;
	if (diagnostic->line == 0 || (rule && rule->problem && rule == report->last_rule))
		return true;
	return diagnostic->line == report->last.line &&
	       strcmp(diagnostic->file, report->last.file) == 0;
}

static void add(struct report *report, const struct diagnostic *diagnostic)
{
	const bool is_error = strcmp(report->kind, "error") == 0;
	const struct rule *rule = is_error ? find_rule(diagnostic->message) : NULL;
	const bool is_placed = diagnostic->line > 0 && !source_is_api_header(diagnostic->file);
	struct text *text = &report->text;

	if (is_repeat(report, diagnostic, rule))
		return;
	report->last = *diagnostic;
	report->last_rule = rule;
	if (++report->count > report->most)
		return;
	text_append(text, "%s", text->length > 0 ? "\n" : "");
	if (is_placed)
		text_append(text, "%s:%lu: ", diagnostic->file, diagnostic->line);
	else
		text_append(text, "%s: ", report->path);
	text_append(text, "%s%.240s", is_error ? "" : "warning: ",
		    rule && rule->problem ? rule->problem : diagnostic->message);
	if (is_placed && diagnostic->source)
		text_append_source(text, diagnostic->source);
	if (rule)
		text_append(text, "\n  %s", rule->advice);
}

/* A line of source is followed by one that points into it. */
static const char *source_at(const char *rest)
{
	const char *start = rest ? rest + strspn(rest, "\n") : NULL;
	const char *next = start ? strchr(start, '\n') : NULL;

	if (!next)
		return NULL;
	next += 1 + strspn(next + 1, " |~");
	return *next == '^' ? without_margin(start) : NULL;
}

static void summarise(struct report *report, const char *output)
{
	AUTO_FREE char *copy = strdup(output);
	char *rest = copy;

	while (rest) {
		struct diagnostic diagnostic;

		if (!parse(report, strsep(&rest, "\n"), &diagnostic))
			continue;
		diagnostic.source = source_at(rest);
		add(report, &diagnostic);
	}
	if (report->count > report->most)
		text_append(&report->text, "\n%s: and %u more", report->path,
			    report->count - report->most);
}

int diagnostics_fail(const char *path, const char *output)
{
	struct report report = { .path = path, .kind = "error", .most = MOST_ERRORS };

	summarise(&report, output);
	if (report.count == 0)
		text_append(&report.text, "%s: the compiler failed, and did not say why", path);
	spinet_fail(EINVAL, "%s", report.text.bytes);
	spinet_keep_log(output);
	return -EINVAL;
}

char *diagnostics_warnings(const char *path, const char *output)
{
	struct report report = { .path = path, .kind = "warning", .most = MOST_WARNINGS };

	summarise(&report, output);
	return report.count > 0 ? strdup(report.text.bytes) : NULL;
}
