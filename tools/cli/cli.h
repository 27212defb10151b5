/*
 * The command line as data. A command is a file like this one, and a line in commands.c:
 *
 *	struct settings {
 *		uint64_t timeout_ns;
 *		bool json;
 *	};
 *
 *	static const struct cli_option options[] = {
 *		CLI_OPTION(struct settings, timeout_ns, time, "timeout", "T", "give up after T"),
 *		CLI_FLAG(struct settings, json, "json", "report in JSON"),
 *		{},
 *	};
 *
 *	static int run(const void *parsed, const struct cli_list *operands)
 *	{
 *		const struct settings *settings = parsed;
 *
 *		if (greet(operands->items[0], settings->timeout_ns) < 0)
 *			return cli_fail("%s", spinet_error());
 *		return CLI_SUCCESS;
 *	}
 *
 *	const struct cli_command greet_command = {
 *		.name = "greet",
 *		.operands = "HOST",
 *		.summary = "Greet a host",
 *		.min_operands = 1,
 *		.max_operands = 1,
 *		.options = options,
 *		CLI_SETTINGS(struct settings, .timeout_ns = 1000000000),
 *		.run = run,
 *	};
 *
 * Options may follow operands, as `--name VALUE` or `--name=VALUE`; `--` ends them. Every command
 * gets --help, its manual page and its completion from its tables.
 */
#ifndef SPINET_CLI_CLI_H
#define SPINET_CLI_CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cli_status {
	CLI_SUCCESS = 0,
	CLI_FAILURE = 1,
	CLI_WRONG_CALL = 2,
	CLI_TRY_LATER = 75, /* sysexits.h's EX_TEMPFAIL */
};

/* Words of the command line. items[count] is NULL, so that they can be handed to exec. */
struct cli_list {
	const char **items;
	size_t count;
};

/* Stores the value of `text` in `field` and returns NULL, or returns what it expected instead. */
typedef const char *cli_parser(const char *text, void *field);

/* The kinds of value, by the last word of their names, and the type of field that each fills. */
cli_parser cli_parse_text;    /* const char * */
cli_parser cli_parse_list;    /* struct cli_list: the option may be repeated */
cli_parser cli_parse_u32;     /* uint32_t: decimal, or hexadecimal after 0x */
cli_parser cli_parse_u64;     /* uint64_t: the same */
cli_parser cli_parse_count;   /* uint64_t: the same, but not 0 */
cli_parser cli_parse_size;    /* uint64_t, in bytes: 512, 64K, 3M, 1G */
cli_parser cli_parse_time;    /* uint64_t, in nanoseconds: 50us, 10ms, 1.5s */
cli_parser cli_parse_percent; /* double, from 0 to 1: 0.5% gives 0.005 */
cli_parser cli_parse_port;    /* uint16_t, from 1 to 65535 */
cli_parser cli_parse_rate;    /* uint64_t, in bits a second: 100Mb/s, 2.5Gbit */
cli_parser cli_parse_real;    /* double */

/* For where the library would take 0 as "the default". */
cli_parser cli_parse_nonzero_size;
cli_parser cli_parse_nonzero_time;

struct cli_option {
	const char *name;	/* without the dashes */
	const char *value_name; /* for --help */
	const char *help;
	cli_parser *parse; /* NULL for a flag, which sets a bool */
	size_t offset;	   /* of the field in the command's settings */
	char letter;	   /* an optional short form: .letter = 'o' after the help text */
};

/* `kind` picks cli_parse_KIND, which may also be a function of the command's own. */
#define CLI_OPTION(type, field, kind, option_name, value, ...)                           \
	{                                                                                \
		.name = (option_name), .value_name = (value), .parse = cli_parse_##kind, \
		.offset = offsetof(type, field), .help = __VA_ARGS__                     \
	}

#define CLI_FLAG(type, field, option_name, ...)                                             \
	{                                                                                   \
		.name = (option_name), .offset = offsetof(type, field), .help = __VA_ARGS__ \
	}

/* Names the type of a command's settings, then any defaults other than zero. */
#define CLI_SETTINGS(type, ...)                                  \
	.settings_size = sizeof(type), .defaults = &(const type) \
	{                                                        \
		__VA_ARGS__                                      \
	}

#define CLI_UNLIMITED SIZE_MAX

struct cli_command {
	const char *name;
	const char *operands; /* for --help: "HOST FILE..." */
	const char *summary;  /* one line, with no full stop */
	const char *details;  /* optional paragraphs for --help, with no final newline */
	const char *choices;  /* optional words that an operand may be, for completion: "a b" */
	size_t min_operands;
	size_t max_operands;
	/* If not 0, all that follows this many operands is an operand too: another program's words.
	 */
	size_t verbatim_after;
	const struct cli_option *options; /* ends with {}; may be NULL */
	const void *defaults;
	size_t settings_size;
	/* Returns the exit status. */
	int (*run)(const void *settings, const struct cli_list *operands);
	/* In place of `run`: a list that ends with NULL. */
	const struct cli_command *const *subcommands;
};

extern const struct cli_command cli_spinet;

/* Runs what argv asks of `root`, and returns the exit status. */
int cli_dispatch(const struct cli_command *root, int argc, const char *const *argv);

/* Flushes standard output, and returns the exit status. */
int cli_flush(void);

/* Each prints "spinet: MESSAGE" and a newline on standard error. */
#define CLI_PRINTF __attribute__((format(printf, 1, 2)))
void cli_note(const char *format, ...) CLI_PRINTF;
int cli_fail(const char *format, ...) CLI_PRINTF;	/* returns CLI_FAILURE */
int cli_wrong_call(const char *format, ...) CLI_PRINTF; /* returns CLI_WRONG_CALL */

/*
 * The exit status for what a call of the library has returned, after printing any error. It is for
 * calls whose -EINVAL can only be about the user's words.
 */
int cli_outcome(int result);

#endif
