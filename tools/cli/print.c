#include "cli/print.h"

#include <string.h>

#define COLUMN_GAP 2

const struct cli_option cli_report_options[] = {
	CLI_FLAG(struct cli_report_settings, json, "json", "report in JSON"),
	{},
};

int cli_print_report(const char *text, bool json, cli_printer *printer)
{
	json_error_t error;
	AUTO_JSON json_t *report = json_loads(text, JSON_ALLOW_NUL, &error);

	if (!report)
		return cli_fail("cannot read the node's report: %s", error.text);
	if (json)
		return cli_print_json(take_pointer(&report));
	printer(report);
	return CLI_SUCCESS;
}

static void write_value(FILE *stream, json_t *value)
{
	const char *separator = "";
	const char *key;
	json_t *member;
	size_t index;

	if (json_is_string(value)) {
		fputs(json_string_value(value), stream);
	} else if (json_array_size(value) > 0) {
		json_array_foreach(value, index, member) {
			fputs(index ? ", " : "", stream);
			write_value(stream, member);
		}
	} else if (json_object_size(value) > 0) {
		json_object_foreach(value, key, member) {
			fprintf(stream, "%s%s=", separator, key);
			write_value(stream, member);
			separator = ", ";
		}
	} else if (json_is_number(value) || json_is_boolean(value)) {
		json_dumpf(value, stream, JSON_ENCODE_ANY);
	} else {
		fputc('-', stream);
	}
}

char *cli_value_text(json_t *value)
{
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);

	if (!stream)
		return NULL;
	write_value(stream, value);
	fclose(stream);
	return text;
}

const char *cli_member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

double cli_member_real(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static size_t column_width(const struct cli_column *column, json_t *rows)
{
	size_t width = strlen(column->heading);
	size_t index;
	json_t *row;

	json_array_foreach(rows, index, row) {
		AUTO_FREE char *text = cli_value_text(json_object_get(row, column->key));

		if (text && strlen(text) > width)
			width = strlen(text);
	}
	return width;
}

/* Prints the headings if `row` is NULL. */
static void print_row(const struct cli_column *columns, const size_t *widths, json_t *row)
{
	for (size_t i = 0; columns[i].key; i++) {
		AUTO_FREE char *text = row ? cli_value_text(json_object_get(row, columns[i].key)) :
					     strdup(columns[i].heading);

		printf("%-*s", columns[i + 1].key ? (int)widths[i] + COLUMN_GAP : 0,
		       text ? text : "?");
	}
	putchar('\n');
}

void cli_print_table(const char *indent, const struct cli_column *columns, json_t *rows)
{
	size_t widths[CLI_MOST_COLUMNS] = {};
	size_t index;
	json_t *row;

	for (size_t i = 0; columns[i].key; i++)
		widths[i] = column_width(&columns[i], rows);
	fputs(indent, stdout);
	print_row(columns, widths, NULL);
	json_array_foreach(rows, index, row) {
		fputs(indent, stdout);
		print_row(columns, widths, row);
	}
}
