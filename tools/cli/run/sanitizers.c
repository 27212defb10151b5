#include "cli/run/sanitizers.h"

#include <argz.h>
#include <string.h>
#include <sys/personality.h>

#include <spinet/run.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

/* Nothing that a handler does can leak, and addr2line comes with the linker. */
#define ASAN_DEFAULTS  "detect_leaks=0:allow_addr2line=1:print_legend=0"
#define UBSAN_DEFAULTS "print_stacktrace=1"

#define RUNTIME_NAME "libclang_rt.asan"

/* What the user has set comes later, and so wins. */
static bool put_first(const char *variable, const char *value)
{
	const char *old = getenv(variable);
	AUTO_FREE char *joined = NULL;

	return asprintf(&joined, "%s:%s", value, old ? old : "") >= 0 &&
	       setenv(variable, joined, 1) == 0;
}

/* What follows the runtime in LD_PRELOAD, or NULL if it does not begin with that. */
static const char *other_preloads(void)
{
	const char *list = getenv("LD_PRELOAD");
	const size_t length = list ? strcspn(list, ":") : 0;

	if (!list || !memmem(list, length, RUNTIME_NAME, strlen(RUNTIME_NAME)))
		return NULL;
	return list + length + (list[length] == ':');
}

/* Returns only if it fails, with the cause in errno. */
static void start_again(void)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/self/cmdline", "re");
	AUTO_FREE char *line = NULL;
	size_t length = 0;
	int byte;

	while (file && (byte = fgetc(file)) != EOF)
		if (argz_append(&line, &length, &(char){ (char)byte }, 1))
			return;

	AUTO_FREE char **words = calloc(argz_count(line, length) + 1, sizeof(*words));

	if (!line || !words)
		return;
	argz_extract(line, length, words);
	/* Before clang 17, the runtime's fixed addresses may collide with a random layout. */
	personality((unsigned long)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
	execv("/proc/self/exe", words);
}

int run_with_sanitizers(const char *compiler)
{
	AUTO_FREE char *runtime = NULL;
	const char *others = other_preloads();

	if (spinet_sanitizer_runtime(compiler, &runtime) < 0)
		return cli_fail("--sanitize: %s", spinet_error());
	if (!runtime) {
		/* The compiler and the symbolizer must not inherit it. */
		if (others)
			setenv("LD_PRELOAD", others, 1);
		return CLI_SUCCESS;
	}
	if (others)
		return cli_fail("--sanitize: cannot preload %s", runtime);
	if (put_first("LD_PRELOAD", runtime) && put_first("ASAN_OPTIONS", ASAN_DEFAULTS) &&
	    put_first("UBSAN_OPTIONS", UBSAN_DEFAULTS))
		start_again();
	return cli_fail("--sanitize: cannot start again with %s: %s", runtime, strerror(errno));
}
