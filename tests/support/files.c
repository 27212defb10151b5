#include "support/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/pattern.h"
#include "support/report.h"

DEFINE_CLEANUP(DIR *, closedir)

struct mapping {
	uint8_t *bytes;
	uint64_t size;
};

static void cleanup_mapping(const struct mapping *mapping)
{
	if (mapping->size > 0)
		munmap(mapping->bytes, mapping->size);
}

/* The file must have this size. */
static struct mapping map_file(const char *path, uint64_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	struct mapping mapping = { .size = size };
	struct stat file = {};

	if (fd < 0 || fstat(fd, &file) < 0)
		fail_msg("%s: %s", path, strerror(errno));
	assert_int_equal(file.st_size, size);
	if (size > 0)
		mapping.bytes =
			mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	assert_ptr_not_equal(mapping.bytes, MAP_FAILED);
	return mapping;
}

const char *make_file(uint64_t size)
{
	const char *path = word("sent-%" PRIu64, size);
	AUTO(mapping) struct mapping file = {};

	if (file_exists(path))
		return path;
	write_text(path, "");
	assert_int_equal(truncate(path, (off_t)size), 0);
	file = map_file(path, size);
	pattern_fill(file.bytes, size, size);
	return path;
}

void assert_arrived(const char *path, uint64_t size)
{
	AUTO(mapping) const struct mapping file = map_file(path, size);

	assert_pattern(file.bytes, size, size);
	assert_int_equal(unlink(path), 0);
}

void assert_unpacked(const char *path, uint64_t blocks, uint64_t block, uint64_t stride)
{
	AUTO(mapping) const struct mapping file = map_file(path, (blocks - 1) * stride + block);

	for (uint64_t at = 0; at < file.size; at++) {
		const uint64_t source = at / stride * block + at % stride;
		const uint8_t wanted =
			at % stride < block ? pattern_byte(blocks * block, source) : 0;

		if (file.bytes[at] != wanted)
			fail_msg("%s differs at byte %" PRIu64, path, at);
	}
}

void write_text(const char *path, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_true(fputs(text, file) >= 0 && fflush(file) == 0);
}

bool file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

size_t count_entries(const char *folder)
{
	AUTO(closedir) DIR *entries = opendir(folder);
	const struct dirent *entry;
	size_t count = 0;

	while (entries && (entry = readdir(entries)))
		count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
	return count;
}

struct command *start_receiver(uint32_t host, const char *path)
{
	struct command *receiver = start_spinet(host, "recv", path);

	await_receives(host, "default", 1);
	return receiver;
}

void assert_file_travels(uint32_t from, uint32_t to, const char *address, uint64_t size)
{
	struct command *receiver = start_spinet(to, "recv", "received");

	spinet_ok(from, "send", address, make_file(size));
	command_expect(receiver, 0);
	assert_arrived("received", size);
}
