/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/bytes.h"

#include <sodium.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LARGEST_FILE (1LL << 30)
#define VARIANT	     sodium_base64_VARIANT_ORIGINAL

json_t *json_of_bytes(const void *bytes, size_t size)
{
	const size_t room = sodium_base64_encoded_len(size, VARIANT);
	AUTO_FREE char *text = malloc(room);

	return text ? json_string_nocheck(sodium_bin2base64(text, room, bytes, size, VARIANT)) :
		      NULL;
}

void *bytes_of_json(const json_t *text, size_t *size)
{
	const size_t length = json_string_length(text);
	AUTO_FREE uint8_t *bytes = json_is_string(text) ? malloc(length + 1) : NULL;

	if (!bytes || sodium_base642bin(bytes, length, json_string_value(text), length, NULL, size,
					NULL, VARIANT) < 0)
		return NULL;
	return take_pointer(&bytes);
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (count < 0)
			return -1;
		done += (size_t)count;
	}
	return 0;
}

int file_of_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("spinet", MFD_CLOEXEC);

	return fd < 0 || file_write_all(fd, bytes, size) < 0 ? -errno : take_fd(&fd);
}

char *bytes_of_file(int fd, size_t *size)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
		return NULL;
	*size = (size_t)status.st_size;

	AUTO_FREE char *bytes = calloc(*size + 1, 1);

	return bytes && pread(fd, bytes, *size, 0) == status.st_size ? take_pointer(&bytes) : NULL;
}
