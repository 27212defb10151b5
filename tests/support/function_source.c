#include "support/function_source.h"

#include <ftw.h>
#include <string.h>

const char *const tested_compilers[] = { "clang-14", "clang-19", NULL };

static char folder[] = "/tmp/spinet-test-XXXXXX";

int enter_source_folder(void **state)
{
	(void)state;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int leave_source_folder(void **state)
{
	(void)state;
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void write_source_file(const char *path, const void *bytes, size_t size)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
}

int open_handler(const char *compiler, const char *declarations, const char *body,
		 struct spinet_function **function)
{
	SPINET_OPTIONS(spinet_function_options, options, .compiler = compiler);
	char text[4096];
	const int length = snprintf(text, sizeof(text),
				    "#include <spinet/handler.h>\n%s\n"
				    "SPIN_PAYLOAD_HANDLER(ctx, payload)\n{\n\t%s\n}\n",
				    declarations, body);

	assert_in_range(length, 1, sizeof(text) - 1);
	write_source_file("f.c", text, (size_t)length);
	return spinet_function_open("f.c", &options, function);
}

struct spinet_function *must_open_handler(const char *declarations, const char *body)
{
	struct spinet_function *function = NULL;

	if (open_handler(NULL, declarations, body, &function) < 0)
		fail_msg("%s", spinet_error());
	return function;
}

void expect_function_error(int result, const char *start, const char *words)
{
	const char *message = spinet_error();

	if (result >= 0)
		fail_msg("expected \"%s ... %s\", but it succeeded", start, words);
	if (strncmp(message, start, strlen(start)) != 0 || !strstr(message, words))
		fail_msg("expected \"%s ... %s\", but got:\n%s", start, words, message);
}

void expect_json(json_t *actual, const char *expected)
{
	AUTO_FREE char *text = json_dumps(actual, JSON_ENCODE_ANY);

	json_decref(actual);
	assert_non_null(text);
	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(text, expected);
}
