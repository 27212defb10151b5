#include "cli/watch/capture.h"

#include <fcntl.h>
#include <net/if.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/transfer/io.h"
#include "internal/cleanup.h"
#include "internal/clock.h"

/* ---- The format. Numbers are in this host's order, which the first block shows. ---- */

enum block_type {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
};

enum option_code {
	OPTION_END = 0,
	INTERFACE_NAME = 2,
	INTERFACE_RESOLUTION = 9,
	PACKET_FLAGS = 2,
	PACKET_DROPS = 4,
};

#define BYTE_ORDER_MARK	  0x1a2b3c4d
#define LINKTYPE_ETHERNET 1
#define FLAG_INBOUND	  1U
#define FLAG_OUTBOUND	  2U
#define LONGEST_PACKET	  4096U

struct block {
	uint32_t length;
	uint8_t bytes[LONGEST_PACKET + 64];
};

/* Every part is padded to 4 bytes. */
static void put(struct block *block, const void *bytes, size_t size)
{
	memcpy(block->bytes + block->length, bytes, size);
	block->length += (uint32_t)size;
	while (block->length % 4)
		block->bytes[block->length++] = 0;
}

static void put_word(struct block *block, uint32_t word)
{
	put(block, &word, sizeof(word));
}

static void put_halves(struct block *block, uint16_t first, uint16_t second)
{
	put(block, (const uint16_t[]){ first, second }, 2 * sizeof(uint16_t));
}

static void put_option(struct block *block, enum option_code code, const void *value, size_t size)
{
	put_halves(block, (uint16_t)code, (uint16_t)size);
	put(block, value, size);
}

static void write_block(FILE *file, enum block_type type, struct block *block)
{
	put_halves(block, OPTION_END, 0);

	const uint32_t head[] = { type, block->length + 3 * (uint32_t)sizeof(uint32_t) };

	put_word(block, head[1]);
	fwrite(head, sizeof(head), 1, file);
	fwrite(block->bytes, block->length, 1, file);
}

static void write_section(FILE *file)
{
	struct block block = { 0 };

	put_word(&block, BYTE_ORDER_MARK);
	put_halves(&block, 1, 0);			/* the version */
	put(&block, &(int64_t){ -1 }, sizeof(int64_t)); /* its length is not known */
	write_block(file, BLOCK_SECTION, &block);
}

/* Gives the interface's number in the file, and describes it there when it is first met. */
static uint32_t interface_number(struct capture *capture, uint32_t ifindex)
{
	for (uint32_t i = 0; i < capture->interface_count; i++)
		if (capture->ifindices[i] == ifindex)
			return i;
	if (capture->interface_count == CAPTURE_INTERFACES)
		return 0;

	struct block block = { 0 };
	char name[IF_NAMESIZE] = "local";

	if (ifindex && !if_indextoname(ifindex, name))
		snprintf(name, sizeof(name), "%u", ifindex);
	put_halves(&block, LINKTYPE_ETHERNET, 0);
	put_word(&block, LONGEST_PACKET);
	put_option(&block, INTERFACE_NAME, name, strlen(name));
	put_option(&block, INTERFACE_RESOLUTION, &(uint8_t){ 9 }, 1); /* 10^-9 s */
	write_block(capture->file, BLOCK_INTERFACE, &block);
	capture->ifindices[capture->interface_count] = ifindex;
	return capture->interface_count++;
}

void capture_add(struct capture *capture, const struct spinet_trace_record *packet, uint64_t lost)
{
	const uint64_t time = packet->time_ns + capture->epoch_ns;
	const uint32_t captured =
		packet->captured < LONGEST_PACKET ? packet->captured : LONGEST_PACKET;
	const uint32_t flags = packet->outgoing ? FLAG_OUTBOUND : FLAG_INBOUND;
	const uint64_t drops = lost - capture->lost;
	struct block block;

	block.length = 0;
	put_word(&block, interface_number(capture, packet->ifindex));
	put_word(&block, (uint32_t)(time >> 32));
	put_word(&block, (uint32_t)time);
	put_word(&block, captured);
	put_word(&block, (uint32_t)packet->length);
	put(&block, packet->frame, captured);
	put_option(&block, PACKET_FLAGS, &flags, sizeof(flags));
	if (drops)
		put_option(&block, PACKET_DROPS, &drops, sizeof(drops));
	write_block(capture->file, BLOCK_PACKET, &block);
	capture->lost = lost;
}

/* ---- The file ---- */

/* realpath() alone would follow another user's link in /tmp, which fs.protected_symlinks forbids.
 */
static char *resolve(const char *path)
{
	AUTO_CLOSE int found = open(path, O_PATH | O_CLOEXEC);
	char name[32];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", found);
	return found < 0 ? NULL : realpath(name, NULL);
}

/* A file that is there is replaced, not reused: somebody may have it open already. */
static int create_private(const char *path, bool exists)
{
	AUTO_FREE char *target = exists ? resolve(path) : strdup(path);

	if (!target || (exists && (access(target, W_OK) < 0 || unlink(target) < 0)))
		return -1;
	return open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static int open_path(const char *path)
{
	struct stat file;

	if (strcmp(path, "-") == 0)
		return dup(STDOUT_FILENO);
	if (stat(path, &file) < 0)
		return errno == ENOENT ? create_private(path, false) : -1;
	if (is_standard_output(&file))
		return dup(STDOUT_FILENO);
	if (S_ISREG(file.st_mode))
		return create_private(path, true);
	/* With O_CREAT, fs.protected_fifos refuses one that another user has left in /tmp. */
	return open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, S_IRUSR | S_IWUSR);
}

static int cannot_write(const struct capture *capture)
{
	return cli_fail("cannot write %s: %s", capture->name, strerror(errno));
}

static uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

int capture_open(struct capture *capture, const char *path)
{
	AUTO_CLOSE int fd = open_path(path);
	struct stat file;

	*capture = (struct capture){ .name = strcmp(path, "-") ? path : "to standard output",
				     .epoch_ns = wall_clock_ns() - now_ns() };
	if (fd < 0 || fstat(fd, &file) < 0)
		return cannot_write(capture);
	if (isatty(fd))
		return cli_fail("a capture is not text; name a file, or pipe it to tshark");
	if (S_ISREG(file.st_mode) && (file.st_mode & (S_IRGRP | S_IROTH)))
		cli_note("others can read this capture, and it holds the connections' keys");
	capture->file = fdopen(fd, "w");
	if (!capture->file)
		return cannot_write(capture);
	take_fd(&fd);
	signal(SIGXFSZ, SIG_IGN);
	setvbuf(capture->file, NULL, _IOFBF, 1 << 16);
	write_section(capture->file);
	interface_number(capture, 0); /* libpcap refuses a file with none */
	return capture_flush(capture);
}

int capture_flush(const struct capture *capture)
{
	return fflush(capture->file) || ferror(capture->file) ? cannot_write(capture) : CLI_SUCCESS;
}

void cleanup_capture(const struct capture *capture)
{
	if (capture->file)
		fclose(capture->file);
}
