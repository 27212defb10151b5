#include "bench/pktgen/table.h"

#include "cli/print.h"

static void round_member(json_t *line, const char *key, const json_t *value, int decimals)
{
	if (json_is_number(value))
		json_object_set_new(line, key,
				    json_sprintf("%.*f", decimals, json_number_value(value)));
}

static json_t *line_of(const json_t *row)
{
	json_t *line = json_copy(json_object_get(row, "packets"));

	round_member(line, "mpps", json_object_get(line, "mpps"), 3);
	round_member(line, "gbps", json_object_get(line, "gbps"), 2);
	round_member(line, "ns_per_packet", json_object_get(line, "ns_per_packet"), 0);
	round_member(line, "sink", json_object_get(json_object_get(row, "references"), "xdp-drop"),
		     3);
	return line;
}

void pktgen_print_rows(json_t *rows)
{
	struct cli_column columns[] = {
		{ "traffic", "traffic" },
		{ "function", "function" },
		{ "bytes", "size" },
		{ "offered", "offered" },
		{ "handled", "handled" },
		{ "dropped", "dropped" },
		{ "Mpps", "mpps" },
		{ "Gb/s", "gbps" },
		{ "ns/packet", "ns_per_packet" },
		{ "xdp-drop Mpps", "sink" },
		{},
	};
	const json_t *first = json_object_get(json_array_get(rows, 0), "packets");
	const char *interface = json_text_of(first, "interface");
	AUTO_JSON json_t *lines = json_array();
	bool all_are_known = true;
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_t *line = line_of(row);

		all_are_known &= !json_is_null(json_object_get(line, "handled"));
		json_array_append_new(lines, line);
	}
	/* Only a lab has the last column. */
	if (interface)
		columns[ARRAY_SIZE(columns) - 2] = (struct cli_column){};
	printf("pktgen: one core sends by %s, %s %s\n", cli_member_text(first, "sender"),
	       interface ? "through" : "on", interface ? interface : "a lab");
	cli_print_table("  ", columns, lines);
	if (!all_are_known)
		puts("  -: nothing was answered, so the rates are of what was offered; 'spinet status'"
		     " on the peer counts its datagrams");
	putchar('\n');
}
