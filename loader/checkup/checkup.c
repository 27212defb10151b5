/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>

#include "checkup/parts.h"

void checkup_add(struct checkup *checkup, const char *name, enum finding finding, const char *fix,
		 const char *format, ...)
{
	static const char *const results[] = { "ok", "skipped", "warning", "failed" };
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_array_append_new(checkup->checks,
			      json_pack("{ss so ss so so}", "name", name, "interface",
					json_any_text(checkup->interface), "result",
					results[finding], "text", json_any_text(text), "fix",
					json_any_text(fix)));
	checkup->has_failed |= finding == FINDING_FAILED;
}

/* The name of an interface has no space in it. */
void checkup_add_error(struct checkup *checkup, const char *name)
{
	const char *after_name = strstr(spinet_error(), ": ");
	const char *what = after_name ? after_name + 2 : spinet_error();
	const char *end = strstr(what, "; ");

	checkup_add(checkup, name, FINDING_FAILED, end ? end + 2 : NULL, "%.*s",
		    (int)(end ? (size_t)(end - what) : strlen(what)), what);
}

void checkup_look(struct checkup *checkup, const char *interface)
{
	checkup_host(checkup);

	AUTO_JSON json_t *status = checkup_node(checkup);
	const json_t *loaded = json_object_get(status, "interfaces");

	if (interface)
		checkup_interface(checkup, interface, status);
	for (size_t i = 0; i < json_array_size(loaded) && !interface; i++)
		checkup_interface(checkup, json_text_of(json_array_get(loaded, i), "name"), status);
	checkup->interface = NULL;
	if (!checkup->has_xdp && checkup_expects(checkup, "socket"))
		checkup_socket_buffers(checkup);
}
