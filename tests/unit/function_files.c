/* Opening and saving: odd names, odd files, compilers that misbehave, and damaged objects. */
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "function/private.h"
#include "function/process.h"
#include "support/function_source.h"
#include "support/rounds.h"

#define HANDLER "SPIN_HEADER_HANDLER(ctx, header) { return SPIN_DROP; }"
#define SOURCE	"#include <spinet/handler.h>\n" HANDLER "\n"

static int try_open(const char *path, const char *compiler)
{
	SPINET_OPTIONS(spinet_function_options, options, .compiler = compiler);
	AUTO_OPENED struct spinet_function *function = NULL;

	return spinet_function_open(path, &options, &function);
}

static int try_text(const char *path, const char *text)
{
	write_source_file(path, text, strlen(text));
	return try_open(path, NULL);
}

static int try_object(const void *bytes, size_t size)
{
	AUTO_OPENED struct spinet_function *function = NULL;

	return function_from_object("f.o", bytes, size, &function);
}

static void test_odd_names(void **state)
{
	static const char *const names[] = { "-o.c", "@x.c", "a b;$(c)'\"*.c", "\xff:1:.c",
					     "bare" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (try_text(names[i], SOURCE) < 0)
			fail_msg("%s", spinet_error());
}

static void test_windows_text(void **state)
{
	(void)state;
	assert_int_equal(
		try_text("w.c", "\xef\xbb\xbf#include <spinet/handler.h>\r\n" HANDLER "\r\n"), 0);
	expect_function_error(try_text("w.c", "\xef\xbb\xbf\r\nint x = y;\r\n"), "w.c:2: ", "y;");
	assert_null(strchr(spinet_error(), '\r'));
}

static void test_not_functions(void **state)
{
	(void)state;
	expect_function_error(try_open("cuont", NULL), "'cuont' is neither", "count");
	expect_function_error(try_open("absent.c", NULL), "cannot read absent.c", "No such file");
	expect_function_error(try_open("/tmp", NULL), "/tmp: ", "not a regular file");
	assert_int_equal(mkfifo("pipe.c", 0600), 0);
	expect_function_error(try_open("pipe.c", NULL), "pipe.c: ", "not a regular file");
	expect_function_error(try_open("/proc/self/exe", NULL), "/proc", "not a BPF object");
	expect_function_error(try_text("e.o", ""), "e.o: ", "not an object");
	expect_function_error(try_text("e.c", ""), "e.c: ", "include <spinet/handler.h>");
	expect_function_error(try_text("e.c", "#include <spinet/handler.h>\n"),
			      "e.c: ", "no handler");
	write_source_file("wide.c", "\xff\xfe#\0i\0", 6);
	expect_function_error(try_open("wide.c", NULL), "wide.c: ", "UTF-8");
}

static void test_wrong_compilers(void **state)
{
	(void)state;
	write_source_file("f.c", SOURCE, strlen(SOURCE));
	expect_function_error(try_open("f.c", "./absent"), "cannot compile f.c", "./absent");
	expect_function_error(try_open("f.c", "false"), "cannot compile f.c", "not clang 14");
}

static void test_slow_program_is_ended(void **state)
{
	const char *const arguments[] = { "sleep", "30", NULL };
	struct process_result result = {};

	(void)state;
	assert_int_equal(process_run(arguments, 1, &result), -ETIMEDOUT);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void test_nothing_is_left_behind(void **state)
{
	AUTO_FREE char *folder = mkdir("scratch", 0700) == 0 ? realpath("scratch", NULL) : NULL;

	(void)state;
	assert_non_null(folder);
	setenv("TMPDIR", folder, 1);
	assert_int_equal(try_text("f.c", SOURCE), 0);
	assert_true(try_text("f.c", "wrong") < 0);
	assert_int_equal(rmdir(folder), 0);
	expect_function_error(try_text("f.c", SOURCE), "cannot compile f.c", "TMPDIR");
	unsetenv("TMPDIR");
}

static void test_save(void **state)
{
	AUTO_OPENED struct spinet_function *function =
		must_open_handler("SPIN_PARAMETER(int, level, 1);", "return level;");
	AUTO_OPENED struct spinet_function *saved = NULL;

	(void)state;
	assert_int_equal(spinet_function_set(function, "level=7"), 0);
	assert_int_equal(spinet_function_save(function, "saved"), 0);
	assert_int_equal(spinet_function_open("saved", NULL, &saved), 0);
	expect_json(function_parameters(saved), "{'level': 7}");
	expect_function_error(spinet_function_save(function, "absent/f.o"), "cannot write absent/",
			      "No such file");
	expect_function_error(spinet_function_save(function, "/dev/full"), "cannot", "No space");
}

static void test_builds_are_reproducible(void **state)
{
	AUTO_OPENED struct spinet_function *first =
		must_open_handler("", "return spin_clock(ctx);");
	AUTO_OPENED struct spinet_function *again =
		must_open_handler("", "return spin_clock(ctx);");

	(void)state;
	assert_int_equal(first->object.size, again->object.size);
	assert_memory_equal(first->object.bytes, again->object.bytes, first->object.size);
}

static void test_later_api(void **state)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler("", "return 0;");
	const struct object *object = &function->object;
	const struct object_symbol *api = object_symbol(object, "spin_declared_api");
	const uint32_t later = 99;

	(void)state;
	memcpy(api->section->data + api->offset, &later, sizeof(later));
	expect_function_error(try_object(object->bytes, object->size), "f.o: ", "API 99");
}

static void test_shipped_functions_open(void **state)
{
	size_t count = 0;

	(void)state;
	for (; spinet_shipped_function(count); count++)
		if (try_open(spinet_shipped_function(count), NULL) < 0)
			fail_msg("%s", spinet_error());
	assert_true(count >= 8);
}

static void test_truncated_objects(void **state)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler("", "return 0;");

	(void)state;
	for (size_t size = 0; size < function->object.size; size++)
		expect_function_error(try_object(function->object.bytes, size), "f.o: ", "build");
}

/* As far as a function gets without privilege. */
static bool survives(const uint8_t *bytes, size_t size)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	AUTO_FREE char *description = NULL;
	AUTO_FREE char *linked = NULL;

	if (function_from_object("f.o", bytes, size, &function) < 0)
		return false;
	spinet_function_describe(function, &description);
	if (function_link(function, &linked, &size) < 0)
		return false;
	libbpf_set_print(NULL);
	bpf_object__close(bpf_object__open_mem(linked, size, NULL));
	return true;
}

static void test_damaged_objects(void **state)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler(
		"enum e { A, B }; struct s { uint64_t n[2]; enum e e : 3; }; "
		"SPIN_ATTACHMENT_STATE(struct s); SPIN_PARAMETER(enum e, mode, B); "
		"SPIN_LOOP_BODY(step, ctx, i, void *, data) { return spin_count(ctx, i, mode); }",
		"return spin_loop(ctx, spin_attachment_state(ctx)->n[1], step, NULL);");
	const size_t size = function->object.size;
	AUTO_FREE uint8_t *copy = malloc(size);
	unsigned int seed = 1;
	size_t refused = 0;

	(void)state;
	assert_true(survives(function->object.bytes, size));
	for (int round = 0; round < ROUNDS(2000); round++) {
		memcpy(copy, function->object.bytes, size);
		for (int change = 0; change < 4; change++)
			copy[(size_t)rand_r(&seed) % size] = (uint8_t)rand_r(&seed);
		refused += !survives(copy, size);
	}
	assert_in_range(refused, ROUNDS(200), ROUNDS(1990));
}

typedef void damage(struct object *object);

static Elf64_Shdr *header_of(struct object *object, const char *name)
{
	const Elf64_Ehdr *file = (const Elf64_Ehdr *)object->bytes;

	assert_non_null(object_section(object, name));
	return (Elf64_Shdr *)(object->bytes + file->e_shoff) +
	       (object_section(object, name) - object->sections);
}

static Elf64_Sym *entry_of(struct object *object, const char *name)
{
	assert_non_null(object_symbol(object, name));
	return (Elf64_Sym *)object_section(object, ".symtab")->data +
	       (object_symbol(object, name) - object->symbols);
}

static Elf64_Rel *first_relocation(struct object *object)
{
	return (Elf64_Rel *)object_section(object, ".rel.text")->data;
}

static void retype_dwarf(struct object *object)
{
	header_of(object, ".debug_info")->sh_type = SHT_HASH;
}

static void relocate_code_twice(struct object *object)
{
	header_of(object, ".rel.BTF")->sh_info = header_of(object, ".rel.text")->sh_info;
}

static void lay_dwarf_over_code(struct object *object)
{
	header_of(object, ".debug_abbrev")->sh_offset = header_of(object, ".text")->sh_offset;
}

static void define_in_dwarf(struct object *object)
{
	entry_of(object, "spin_parameter_one")->st_shndx =
		(uint16_t)header_of(object, ".rel.debug_info")->sh_info;
}

static void relocate_within_instruction(struct object *object)
{
	first_relocation(object)->r_offset++;
}

static void repeat_relocation(struct object *object)
{
	first_relocation(object)[1] = first_relocation(object)[0];
}

static void repeat_parameter(struct object *object)
{
	*entry_of(object, "spin_parameter_two") = *entry_of(object, "spin_parameter_one");
}

static void misencode_parameter(struct object *object)
{
	for (uint8_t *at; (at = memmem(object->bytes, object->size, "two", sizeof("two")));)
		*at = 0xff;
}

static void test_inconsistent_objects(void **state)
{
	static const struct {
		damage *apply;
		const char *words;
	} cases[] = {
		{ retype_dwarf, "bad section" },
		{ relocate_code_twice, "bad section" },
		{ lay_dwarf_over_code, "bad section" },
		{ define_in_dwarf, "bad symbol" },
		{ relocate_within_instruction, "bad relocation" },
		{ repeat_relocation, "bad relocation" },
		{ repeat_parameter, "bad parameter" },
		{ misencode_parameter, "bad parameter" },
	};
	AUTO_OPENED struct spinet_function *function = must_open_handler(
		"SPIN_PARAMETER(int, one, 1); SPIN_PARAMETER(int, two, 2);", "return one + two;");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__attribute__((cleanup(object_close))) struct object copy;

		assert_int_equal(
			object_open(&copy, "f.o", function->object.bytes, function->object.size),
			0);
		cases[i].apply(&copy);
		expect_function_error(try_object(copy.bytes, copy.size), "f.o: ", cases[i].words);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_odd_names),
		cmocka_unit_test(test_windows_text),
		cmocka_unit_test(test_not_functions),
		cmocka_unit_test(test_wrong_compilers),
		cmocka_unit_test(test_slow_program_is_ended),
		cmocka_unit_test(test_nothing_is_left_behind),
		cmocka_unit_test(test_save),
		cmocka_unit_test(test_builds_are_reproducible),
		cmocka_unit_test(test_later_api),
		cmocka_unit_test(test_shipped_functions_open),
		cmocka_unit_test(test_truncated_objects),
		cmocka_unit_test(test_damaged_objects),
		cmocka_unit_test(test_inconsistent_objects),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
