/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "node/trust.h"

#include <ctype.h>
#include <grp.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/error.h"
#include "internal/text.h"

#define SHORTEST_SECRET 16
#define LONGEST_SECRET	4096

/* Gives the length, which is over LONGEST_SECRET if the file's is. */
static ssize_t read_secret(const char *path, uint8_t *bytes)
{
	AUTO_FCLOSE FILE *file = fopen(path, "rbe");
	struct stat status;

	if (!file || fstat(fileno(file), &status) < 0)
		return spinet_fail_errno("cannot open the secret %s", path);
	if (S_ISREG(status.st_mode) && (status.st_mode & S_IRWXO))
		return spinet_fail(EACCES,
				   "%s: every user may read or change this secret; chmod it to 600",
				   path);

	const size_t length = fread(bytes, 1, LONGEST_SECRET + 1, file);

	return ferror(file) ? spinet_fail_errno("cannot read the secret %s", path) :
			      (ssize_t)length;
}

/* What an editor adds around a line is no part of it. */
static const uint8_t *trim(const uint8_t *bytes, size_t *length)
{
	const uint8_t *end = bytes + *length;

	bytes += byte_order_mark_size((const char *)bytes);
	while (bytes < end && isascii(*bytes) && isspace(*bytes))
		bytes++;
	while (bytes < end && isascii(end[-1]) && isspace(end[-1]))
		end--;
	*length = (size_t)(end - bytes);
	return bytes;
}

static int describe_secret(const char *path, json_t *request)
{
	uint8_t bytes[LONGEST_SECRET + 1] = { 0 };
	uint8_t digest[crypto_generichash_BYTES];
	char text[2 * sizeof(digest) + 1];
	const ssize_t size = read_secret(path, bytes);

	if (size < 0)
		return (int)size;

	size_t length = (size_t)size;
	const uint8_t *secret = trim(bytes, &length);

	if (length < SHORTEST_SECRET || size > LONGEST_SECRET)
		return spinet_fail(
			EINVAL,
			"%s: a secret has %d to %d bytes; `head -c 32 /dev/urandom | base64` makes one",
			path, SHORTEST_SECRET, LONGEST_SECRET);
	if (sodium_init() < 0)
		return spinet_fail(EIO, "cannot start libsodium");
	crypto_generichash(digest, sizeof(digest), secret, length, NULL, 0);
	sodium_memzero(bytes, sizeof(bytes));
	json_object_set_new(
		request, "secret",
		json_string(sodium_bin2hex(text, sizeof(text), digest, sizeof(digest))));
	return 0;
}

static int describe_group(const char *name, json_t *request)
{
	const struct group *group = getgrnam(name);
	char *end = NULL;
	const unsigned long long number = strtoull(name, &end, 10);

	if (!group && (!isdigit((unsigned char)name[0]) || *end || number >= UINT32_MAX))
		return spinet_fail(ENOENT, "there is no group %s", name);
	json_object_set_new(request, "admin_group",
			    json_integer(group ? group->gr_gid : (json_int_t)number));
	return 0;
}

int trust_describe(const struct spinet_load_options *options, json_t *request)
{
	const int error = options->secret_file ? describe_secret(options->secret_file, request) : 0;

	json_object_set_new(request, "quota",
			    json_integer((json_int_t)MIN(options->quota, INT64_MAX)));
	return !error && options->admin_group ? describe_group(options->admin_group, request) :
						error;
}
