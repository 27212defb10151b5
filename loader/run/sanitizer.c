/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/sanitizer.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/utsname.h>

#include <internal/cleanup.h>
#include <spinet/run.h>

#include "base/error.h"
#include "function/compiler.h"

bool sanitizer_is_present(void)
{
	return dlsym(RTLD_DEFAULT, "__asan_init") &&
	       dlsym(RTLD_DEFAULT, "__ubsan_handle_out_of_bounds_abort");
}

/* Leaves `path` NULL if clang has no such file, for it then prints the bare name. */
static int ask_for_file(const struct compiler *compiler, const char *suffix, char **path)
{
	AUTO_FREE char *option = join_text("-print-file-name=libclang_rt.asan", suffix, ".so");
	struct process_result run = {};
	const int error = option ? compiler_run(compiler, ARGUMENT_LISTS(ARGUMENTS(option)), &run) :
				   spinet_fail(ENOMEM, "out of memory");
	AUTO_FREE char *output = run.output;

	if (error)
		return error;
	output[strcspn(output, "\n")] = '\0';
	if (run.succeeded && output[0] == '/' && access(output, R_OK) == 0)
		*path = take_pointer(&output);
	return 0;
}

int spinet_sanitizer_runtime(const char *compiler, char **path)
{
	AUTO_COMPILER struct compiler opened = {};
	struct utsname system = {};
	char suffix[sizeof(system.machine) + 1];

	*path = NULL;
	if (sanitizer_is_present())
		return 0;
	uname(&system);
	snprintf(suffix, sizeof(suffix), "-%s", system.machine);

	int error = compiler_open(&opened, compiler);

	/* The processor is named by the file or by its folder, as clang was built. */
	if (!error)
		error = ask_for_file(&opened, suffix, path);
	if (!error && !*path)
		error = ask_for_file(&opened, "", path);
	if (!error && !*path)
		return spinet_fail(ENOENT,
				   "%s lacks the sanitizers' runtime; install it (apt install "
				   "libclang-rt-dev, or libclang-rt-N-dev for clang-N)",
				   opened.program);
	return error;
}
