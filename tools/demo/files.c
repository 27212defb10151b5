/* The demo's file, its copies, and checking them without spinet. */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "demo/demo.h"
#include "internal/folder.h"

#define MIB		(UINT64_C(1) << 20)
#define LARGEST_DEFAULT (200 * MIB)
#define CHUNK		65536

/* nftw() passes nothing on. */
static struct demo *seeker;

static int keep_largest(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	const uint64_t size = (uint64_t)status->st_size;

	(void)place;
	if (kind == FTW_F && S_ISREG(status->st_mode) && size > seeker->size &&
	    size < LARGEST_DEFAULT) {
		snprintf(seeker->file, sizeof(seeker->file), "%s", path);
		seeker->size = size;
	}
	return 0;
}

static int find_large_file(struct demo *demo)
{
	seeker = demo;
	nftw("/usr/lib", keep_largest, 16, FTW_PHYS);
	nftw("/usr/bin", keep_largest, 16, FTW_PHYS);
	seeker = NULL;
	return demo->size ? 0 : demo_fail("there is no file to send; name one");
}

int demo_choose_file(struct demo *demo, const char *path)
{
	struct stat status;

	if (!path)
		return find_large_file(demo);
	if (!realpath(path, demo->file) || stat(demo->file, &status) < 0 ||
	    access(demo->file, R_OK) < 0)
		return demo_fail_errno("cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return demo_fail("%s is not a regular file; name another", path);
	demo->size = (uint64_t)status.st_size;
	return 0;
}

int demo_make_scratch(struct demo *demo)
{
	const char *variable = getenv("TMPDIR");
	const char *parent = variable && *variable ? variable : "/tmp";
	char name[] = "spinet-demo.XXXXXX";
	struct statvfs disk;

	if (chdir(parent) < 0 || statvfs(".", &disk) < 0)
		return demo_fail_errno("cannot use %s (TMPDIR)", parent);
	/* A file system with no limit has no blocks. */
	if (disk.f_blocks && disk.f_bavail * disk.f_frsize < demo_room(demo))
		return demo_fail("the copies need %" PRIu64 " MiB in %s, which has %" PRIu64
				 "; name a smaller file, or set TMPDIR",
				 howmany(demo_room(demo), MIB), parent,
				 disk.f_bavail * disk.f_frsize / MIB);
	if (!mkdtemp(name))
		return demo_fail_errno("cannot make a folder in %s (TMPDIR)", parent);
	if (realpath(name, demo->scratch) && chdir(name) == 0)
		return 0;

	const int error = demo_fail_errno("cannot enter a folder in %s (TMPDIR)", parent);

	rmdir(name);
	return error;
}

int demo_remove_scratch(const struct demo *demo)
{
	return folder_remove(demo->scratch) < 0 ?
		       demo_fail_errno("cannot remove %s", demo->scratch) :
		       0;
}

int demo_write(const char *path, const void *bytes, uint64_t length)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	if (!file || fwrite(bytes, 1, length, file) != length || fflush(file) != 0)
		return demo_fail_errno("cannot write %s", path);
	return 0;
}

int demo_cut(const struct demo *demo, const char *path, uint64_t length)
{
	AUTO_CLOSE int from = open(demo->file, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int to = from < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	ssize_t moved = to < 0 ? -1 : 1;

	for (uint64_t left = length; left && moved > 0; left -= (uint64_t)moved)
		moved = sendfile(to, from, NULL, left);
	if (moved < 0 || ftruncate(to, (off_t)length) < 0)
		return demo_fail_errno("cannot copy %s into %s", demo->file, demo->scratch);
	return 0;
}

/* Reads the next `length` bytes, and says whether they are these. */
static bool continues_with(FILE *file, const uint8_t *expected, size_t length)
{
	static uint8_t found[CHUNK];

	return fread(found, 1, length, file) == length && memcmp(found, expected, length) == 0;
}

int demo_compare(const struct demo *demo, const char *copy, const char *original, uint64_t block,
		 uint64_t gap)
{
	static uint8_t expected[CHUNK], zeros[CHUNK];
	AUTO_FCLOSE FILE *source = fopen(original, "re");
	AUTO_FCLOSE FILE *file = source ? fopen(copy, "re") : NULL;
	uint64_t offset = 0;
	size_t length;

	if (!file)
		return demo_fail_errno("cannot read %s", source ? copy : original);
	for (; (length = fread(expected, 1, MIN(block, CHUNK), source)) > 0; offset += length) {
		if (offset % MIB == 0 && demo_go_on(demo) < 0)
			return -1;
		if ((offset && !continues_with(file, zeros, MIN(gap, CHUNK))) ||
		    !continues_with(file, expected, length))
			break;
	}
	if (ferror(source) || ferror(file))
		return demo_fail_errno("cannot read %s", ferror(file) ? copy : original);
	if (length || fgetc(file) != EOF)
		return demo_fail("what %s received differs from %s after byte %" PRIu64, copy,
				 original, offset);
	return unlink(copy) < 0 ? demo_fail_errno("cannot remove %s", copy) : 0;
}
