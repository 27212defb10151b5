#include "function/compile.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include <internal/cleanup.h>
#include <spinet/base.h>

#include "base/error.h"
#include "embed/embed.h"
#include "function/file.h"
#include "function/process.h"

#define OLDEST_CLANG	14
#define NEWEST_CLANG	40 /* only bounds the search for names like clang-19 */
#define COMPILE_SECONDS 60

struct compiler_name {
	char text[16];
};

/* Gives the major version. gcc answers too, but fails at -target. */
static int ask_version(const char *compiler)
{
	const char *const arguments[] = { compiler, "-target", "bpf", "-dumpversion", NULL };
	struct process_result result = {};
	const int error = process_run(arguments, COMPILE_SECONDS, &result);
	AUTO_FREE char *output = result.output;

	if (error)
		return error;
	return result.succeeded ? (int)(strtoul(output, NULL, 10) % 1000) : 0;
}

/* Tries the name that it is given, then those with a version, from the newest down. */
static int find_compiler(struct compiler_name *name)
{
	for (int version = NEWEST_CLANG; ask_version(name->text) < OLDEST_CLANG; version--) {
		if (version < OLDEST_CLANG)
			return spinet_fail(ENOENT,
					   "no clang %d or newer is on the PATH; install one (apt "
					   "install clang), or use an object built elsewhere",
					   OLDEST_CLANG);
		snprintf(name->text, sizeof(name->text), "clang-%d", version);
	}
	return 0;
}

static int check_compiler(const char *compiler)
{
	const int version = ask_version(compiler);

	if (version >= 0 && version < OLDEST_CLANG)
		return spinet_fail(EINVAL, "%s is not clang %d or newer; name another compiler",
				   compiler, OLDEST_CLANG);
	return version < 0 ? version : 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

static void remove_folder(char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(path);
}

DEFINE_CLEANUP(char *, remove_folder)

static char *join(const char *first, const char *second, const char *third)
{
	char *joined;

	return asprintf(&joined, "%s%s%s", first, second, third) < 0 ? NULL : joined;
}

static int make_folder(char **folder)
{
	const char *variable = secure_getenv("TMPDIR");
	const char *parent = variable && variable[0] == '/' ? variable : "/tmp";
	AUTO_FREE char *path = join(parent, "/", "spinet-XXXXXX");

	if (!path || !mkdtemp(path))
		return spinet_fail_errno("cannot make a folder in %s (TMPDIR)", parent);
	*folder = take_pointer(&path);
	return 0;
}

static int write_header(const char *folder, const struct spinet_blob *header)
{
	AUTO_FREE char *path = join(folder, "/", header->name);
	AUTO_CLOSE int fd = -1;

	if (!path)
		return spinet_fail_errno("cannot write to %s", folder);
	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		/* Whatever makes this fail, but for the folder being there, fails the open too. */
		mkdir(path, 0700);
		*slash = '/';
	}
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, header->data, header->size) < 0)
		return spinet_fail_errno("cannot write %s", path);
	return 0;
}

static int write_headers(const char *folder)
{
	size_t count;
	const struct spinet_blob *headers = spinet_embedded_headers(&count);
	int error = 0;

	for (size_t i = 0; !error && i < count; i++)
		error = write_header(folder, &headers[i]);
	return error;
}

static int run_compiler(const char *compiler, const char *path, const char *folder,
			const char *object, struct process_result *result)
{
	/* clang takes "-x" for an option and "@x" for a file of options, even after "--". */
	AUTO_FREE char *source = join(path[0] == '-' || path[0] == '@' ? "./" : "", path, "");
	/* The folder's random name stays out of the object, so that builds are reproducible. */
	AUTO_FREE char *prefix_map = join("-fdebug-prefix-map=", folder, "=/include");
	/* clang-format off */
	const char *const arguments[] = {
		compiler, "-target", "bpf", "-mcpu=v3", "-O2", "-g", "-std=gnu11",
		"-ffreestanding", "-nostdlibinc", "-fno-stack-protector", "-fvisibility=hidden",
		"-Wall", "-Werror=implicit-function-declaration", "-Werror=implicit-int",
		"-Werror=return-type", "-Werror=int-conversion", "-Werror=vla",
		"-fno-color-diagnostics", "-fno-crash-diagnostics", "-fmessage-length=0",
		prefix_map, "-I", folder, "-o", object, "-x", "c", "-c", source, NULL,
	};
	/* clang-format on */
	int error;

	if (!source || !prefix_map)
		return spinet_fail_errno("cannot compile %s", path);
	error = process_run(arguments, COMPILE_SECONDS, result);
	return error ? spinet_fail(error, "cannot compile %s: %s", path, spinet_error()) : 0;
}

static int compile_in(const char *folder, const char *path, const char *compiler,
		      struct compilation *result)
{
	AUTO_FREE char *object = join(folder, "/", "function.o");
	AUTO_FREE char *output = NULL;
	struct process_result run = {};
	int error;

	if (!object)
		return spinet_fail_errno("cannot compile %s", path);
	error = run_compiler(compiler, path, folder, object, &run);
	if (error)
		return error;
	output = run.output;
	if (!run.succeeded || access(object, F_OK) < 0)
		return diagnostics_fail(path, output);
	error = file_read_whole(object, &result->object, &result->size);
	if (!error)
		result->warnings = diagnostics_warnings(path, output);
	return error;
}

int compile_function(const char *path, const char *compiler, struct compilation *result)
{
	AUTO(remove_folder) char *folder = NULL;
	struct compiler_name found = { "clang" };
	int error = compiler ? check_compiler(compiler) : find_compiler(&found);

	if (!error)
		error = make_folder(&folder);
	if (error || !folder)
		return spinet_fail(error, "cannot compile %s: %s", path, spinet_error());
	error = write_headers(folder);
	return error ? error : compile_in(folder, path, compiler ? compiler : found.text, result);
}
