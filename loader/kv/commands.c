/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/kv.h>, as commands of memcached's text protocol. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "kv/exchange.h"

#define ROOM_FOR_LINE (ROOM_FOR_TEXT - LONGEST_VALUE - 2)

struct verb {
	const char *name;
	bool is_for_handlers;
	int not_stored; /* what that reply means */
};

/* Sends "VERB KEY" with what the format adds to the line, and then any item's value. */
__attribute__((format(printf, 5, 6))) static int ask(struct spinet_kv *kv, struct verb verb,
						     const char *key,
						     const struct spinet_kv_item *item,
						     const char *format, ...)
{
	const size_t key_length = key ? strcspn(key, " \r\n") : 0;
	va_list arguments;

	if (!key_length || key_length > KV_MAX_KEY || key[key_length])
		return spinet_fail(EINVAL, "a key is 1 to %d bytes, with no space, CR or LF",
				   KV_MAX_KEY);
	if (item && item->length > LONGEST_VALUE)
		return spinet_fail(E2BIG, "a value is less than 1 MiB");

	const int error = exchange_begin(kv);

	if (error)
		return error;

	char *pen = stpcpy(stpcpy(stpcpy(kv->request, verb.name), " "), key);

	va_start(arguments, format);
	pen += vsnprintf(pen, ROOM_FOR_LINE - (size_t)(pen - kv->request), format, arguments);
	va_end(arguments);
	if (item && item->length)
		pen = mempcpy(pen, item->value, item->length);
	if (item)
		pen = mempcpy(pen, "\r\n", 2);
	return exchange(kv, (uint64_t)(pen - kv->request), verb.is_for_handlers);
}

static bool reply_begins(const struct spinet_kv *kv, const char *text)
{
	return strncmp(kv->reply, text, strlen(text)) == 0;
}

/* For a reply that is not the one of success. */
static int explain(const struct spinet_kv *kv, struct verb verb, const char *key)
{
	const int not_stored = reply_begins(kv, "NOT_STORED\r\n") ? verb.not_stored : 0;

	if (not_stored == ENOENT || reply_begins(kv, "END\r\n") ||
	    reply_begins(kv, "NOT_FOUND\r\n"))
		return spinet_fail(ENOENT, "the key %s has no item", key);
	if (not_stored == EEXIST || reply_begins(kv, "EXISTS\r\n"))
		return spinet_fail(EEXIST, "the key %s has another item", key);
	if (reply_begins(kv, "CLIENT_ERROR cannot increment"))
		return spinet_fail(EDOM, "the value of %s is not a number", key);
	if (reply_begins(kv, "SERVER_ERROR object too large"))
		return spinet_fail(E2BIG, "the value of %s is too large for the cache", key);
	return spinet_fail(EPROTO, "%s replied '%.80s' to %s", kv->address,
			   strsep(&(char *){ kv->reply }, "\r\n"), verb.name);
}

static int expect(const struct spinet_kv *kv, int error, const char *reply, struct verb verb,
		  const char *key)
{
	return error || reply_begins(kv, reply) ? error : explain(kv, verb, key);
}

static int retrieve(struct spinet_kv *kv, struct verb verb, const char *key,
		    struct spinet_kv_item *item)
{
	static const char ending[] = "\r\nEND\r\n";
	const int error = expect(kv, ask(kv, verb, key, NULL, "\r\n"), "VALUE ", verb, key);

	if (error)
		return error;

	char *at = strchrnul(kv->reply + strlen("VALUE "), ' ');

	*item = (struct spinet_kv_item){ .flags = (uint32_t)strtoul(at, &at, 10) };
	item->length = strtoull(at, &at, 10);
	if (*at == ' ')
		item->unique = strtoull(at, &at, 10);
	item->value = at + 2;
	if (item->length > LONGEST_VALUE ||
	    (uint64_t)(at + 2 - kv->reply) + item->length + strlen(ending) != kv->reply_length)
		return explain(kv, verb, key);
	return 0;
}

int spinet_kv_get(struct spinet_kv *kv, const char *key, struct spinet_kv_item *item)
{
	return retrieve(kv, (struct verb){ "get", true, 0 }, key, item);
}

int spinet_kv_gets(struct spinet_kv *kv, const char *key, struct spinet_kv_item *item)
{
	return retrieve(kv, (struct verb){ "gets", false, 0 }, key, item);
}

#define STORAGE " %" PRIu32 " %" PRId32 " %" PRIu64

static int store(struct spinet_kv *kv, struct verb verb, const char *key,
		 const struct spinet_kv_item *item)
{
	const int error =
		ask(kv, verb, key, item, STORAGE "\r\n", item->flags, item->expiry, item->length);

	return expect(kv, error, "STORED\r\n", verb, key);
}

int spinet_kv_set(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item)
{
	return store(kv, (struct verb){ "set", true, 0 }, key, item);
}

int spinet_kv_add(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item)
{
	return store(kv, (struct verb){ "add", true, EEXIST }, key, item);
}

int spinet_kv_replace(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item)
{
	return store(kv, (struct verb){ "replace", false, ENOENT }, key, item);
}

int spinet_kv_append(struct spinet_kv *kv, const char *key, const void *bytes, uint64_t length)
{
	return store(kv, (struct verb){ "append", false, ENOENT }, key,
		     &(struct spinet_kv_item){ .value = bytes, .length = length });
}

int spinet_kv_prepend(struct spinet_kv *kv, const char *key, const void *bytes, uint64_t length)
{
	return store(kv, (struct verb){ "prepend", false, ENOENT }, key,
		     &(struct spinet_kv_item){ .value = bytes, .length = length });
}

int spinet_kv_cas(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item)
{
	const struct verb verb = { "cas", false, 0 };
	const int error = ask(kv, verb, key, item, STORAGE " %" PRIu64 "\r\n", item->flags,
			      item->expiry, item->length, item->unique);

	return expect(kv, error, "STORED\r\n", verb, key);
}

int spinet_kv_touch(struct spinet_kv *kv, const char *key, int32_t expiry)
{
	const struct verb verb = { "touch", false, 0 };

	return expect(kv, ask(kv, verb, key, NULL, " %" PRId32 "\r\n", expiry), "TOUCHED\r\n", verb,
		      key);
}

int spinet_kv_delete(struct spinet_kv *kv, const char *key)
{
	const struct verb verb = { "delete", true, 0 };

	return expect(kv, ask(kv, verb, key, NULL, "\r\n"), "DELETED\r\n", verb, key);
}

static int count(struct spinet_kv *kv, struct verb verb, const char *key, uint64_t amount,
		 uint64_t *number)
{
	const int error = ask(kv, verb, key, NULL, " %" PRIu64 "\r\n", amount);

	if (error)
		return error;
	if (kv->reply[0] < '0' || kv->reply[0] > '9')
		return explain(kv, verb, key);
	if (number)
		*number = strtoull(kv->reply, NULL, 10);
	return 0;
}

int spinet_kv_incr(struct spinet_kv *kv, const char *key, uint64_t amount, uint64_t *number)
{
	return count(kv, (struct verb){ "incr", true, 0 }, key, amount, number);
}

int spinet_kv_decr(struct spinet_kv *kv, const char *key, uint64_t amount, uint64_t *number)
{
	return count(kv, (struct verb){ "decr", true, 0 }, key, amount, number);
}
