/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Host files, as Open MPI, MPICH and batch systems write them. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "hosts/hosts.h"
#include "internal/text.h"

#define BLANKS	     " \t\v\f"
#define LARGEST_FILE (16U << 20)

struct line {
	char *host;
	unsigned long slots; /* these two are 0 if it does not say */
	unsigned long most_slots;
};

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcasecmp(word, *words) != 0)
		words++;
	return *words != NULL;
}

static int read_count(const char *text, unsigned long *count)
{
	char *end;
	const unsigned long value = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value == 0 || value > SPINET_MAX_HOSTS)
		return spinet_fail(EINVAL, "\"%.64s\" is no number of slots from 1 to %d", text,
				   SPINET_MAX_HOSTS);
	if (*count && *count != value)
		return spinet_fail(EINVAL, "it gives both %lu and %lu slots", *count, value);
	*count = value;
	return 0;
}

/* Cuts the next word off `*rest`, and says whether '=' follows. It is empty at the end. */
static char *next_word(char **rest, bool *is_key)
{
	char *word = *rest + strspn(*rest, BLANKS);
	char *end = word + strcspn(word, BLANKS "=");

	*rest = end + strspn(end, BLANKS);
	*is_key = **rest == '=';
	*rest += *is_key;
	*end = '\0';
	return word;
}

static int read_setting(struct line *line, const char *key, const char *value)
{
	static const char *const slots[] = { "slots", "count", "cpu", NULL };
	static const char *const most[] = { "max_slots", "max-slots", "slots_max", "slots-max",
					    NULL };
	/* How a launcher logs in and places its processes. */
	static const char *const unused[] = { "user",  "username", "port",    "ifhn",
					      "cores", "sockets",  "binding", NULL };

	if (is_among(key, slots))
		return read_count(value, &line->slots);
	if (is_among(key, most))
		return read_count(value, &line->most_slots);
	return is_among(key, unused) ?
		       0 :
		       spinet_fail(EINVAL, "\"%.64s\" is no known setting; write slots=N", key);
}

/* "[USER@]HOST[:N]". An IPv6 address has several colons, and needs brackets before a count. */
static int read_host(struct line *line, char *word)
{
	char *at = strchr(word, '@');
	char *colon = strrchr(word, ':');

	line->host = at ? at + 1 : word;
	if (!colon || colon <= line->host || (colon != strchr(line->host, ':') && colon[-1] != ']'))
		return 0;
	*colon = '\0';
	return read_count(colon + 1, &line->slots);
}

static int read_line(struct spinet_hosts *hosts, char *text)
{
	struct line line = { 0 };
	bool is_key;

	text[strcspn(text, "#")] = '\0';

	char *word = next_word(&text, &is_key);

	if (is_key)
		return spinet_fail(EINVAL, "it begins with a setting, not with a host");
	if (!*word)
		return 0;

	int error = read_host(&line, word);

	while (!error && *text) {
		const char *key = next_word(&text, &is_key);

		error = is_key ? read_setting(&line, key, next_word(&text, &is_key)) :
				 spinet_fail(EINVAL,
					     "\"%.64s\" follows the host; write one host on a "
					     "line, and slots=N for its slots",
					     key);
	}
	if (!error && line.most_slots && line.slots > line.most_slots)
		error = spinet_fail(EINVAL, "its %lu slots are more than its max_slots of %lu",
				    line.slots, line.most_slots);

	const unsigned long slots = line.slots ? line.slots : line.most_slots ? line.most_slots : 1;

	for (unsigned long slot = 0; slot < slots && !error; slot++)
		error = hosts_add(hosts, line.host, NULL);
	return error;
}

static int read_lines(struct spinet_hosts *hosts, const char *path, char *text)
{
	text += byte_order_mark_size(text);
	for (size_t number = 1; *text; number++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');

		*end = '\0';

		const int error = read_line(hosts, text);

		if (error)
			return spinet_fail(error, "%s:%zu: %s", path, number, spinet_error());
		text = next;
	}
	return spinet_hosts_count(hosts) ? 0 : spinet_fail(EINVAL, "%s names no host", path);
}

int spinet_hosts_read(const char *path, const char *endpoint, struct spinet_hosts **hosts)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	if (!file)
		return spinet_fail_errno("cannot open the host file %s", path);

	AUTO_FREE char *text = calloc(1, LARGEST_FILE + 1);

	if (!text)
		return spinet_fail(ENOMEM, "out of memory");

	const size_t size = fread(text, 1, LARGEST_FILE + 1, file);

	if (ferror(file))
		return spinet_fail_errno("cannot read the host file %s", path);
	if (memchr(text, '\0', size))
		return spinet_fail(EINVAL, "%s has zero bytes; save it as UTF-8 text, not UTF-16",
				   path);
	if (size > LARGEST_FILE)
		return spinet_fail(EFBIG, "%s: a host file has at most 16 MiB", path);

	AUTO(spinet_hosts_free) struct spinet_hosts *made = NULL;
	int error = hosts_create(endpoint, &made);

	if (!error)
		error = read_lines(made, path, text);
	if (!error)
		*hosts = take_pointer(&made);
	return error;
}
