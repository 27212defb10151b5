/* The installed headers, libraries, manual and completion, each against the others. */
#include <dlfcn.h>

#include "cli/cli.h"
#include "install/shell.h"
#include "support/files.h"

#define STAGE	 "\"$SPINET_STAGE\""
#define PROGRAMS "\"$SPINET_SOURCE\"/tests/install/programs"
#define STRICT	 " -Wall -Wextra -Wconversion -Werror -I" STAGE "/include "

/* What the compiler finds in the headers for applications: one name a line. */
#define DECLARED_CALLS                                                                        \
	"echo '#include <spinet/spinet.h>' | gcc" STRICT "-xc - -fsyntax-only -aux-info aux;" \
	"grep 'include/spinet/.* extern ' aux | grep -o 'spinet_\\w* (' | tr -d ' (' | sort -u"

static const char *staged(const char *path)
{
	return word("%s/%s", getenv("SPINET_STAGE"), path);
}

static bool is_for_handlers(const char *header)
{
	return strstr(header, "spinet/handler") || strstr(header, "spinet/layout.h");
}

/* walk.h asks for two functions. */
#define WALKERS                                                                                       \
	"SPIN_INLINE int spin_walk_blocks(const struct spin_context *c, const struct spin_blocks *b)" \
	"{ return spin_scatter(c, SPIN_RECEIVE, b); }"                                                \
	"SPIN_INLINE int spin_walk_list(const struct spin_context *c, const struct spin_list *l)"     \
	"{ return spin_scatter_list(c, SPIN_RECEIVE, l); }"

static void assert_compiles(const char *header, const char *compiler)
{
	write_text("alone", word("#include <%s>\n#include <%s>\n%s\n", header, header,
				 strstr(header, "walk.h") ? WALKERS : ""));
	shell(word("%s" STRICT "-fsyntax-only alone", compiler));
}

TEST(test_each_header_compiles_alone)
{
	char *headers = (char *)shell("cd " STAGE "/include; find spinet -name '*.h'");
	const char *umbrella = shell("echo '#include <spinet/spinet.h>' | cc" STRICT "-xc -M -");

	assert_true(count_lines(headers) >= 17);
	for (const char *header = strtok(headers, "\n"); header; header = strtok(NULL, "\n")) {
		if (is_for_handlers(header)) {
			assert_compiles(header, "clang -xc -std=gnu11 -target bpf -ffreestanding");
			assert_compiles(header,
					"g++ -xc++ -std=gnu++20 -Wno-missing-field-initializers");
			continue;
		}
		assert_contains(umbrella, header);
		assert_compiles(header, "gcc -xc -std=c99 -pedantic");
		assert_compiles(header, "g++ -xc++ -std=c++11 -pedantic");
	}
}

TEST(test_script_headers_and_exports_agree)
{
	shell(DECLARED_CALLS " >headers");
	assert_contains(shell("cat headers"), "spinet_send\n");
	shell("sed -n 's/^\\s*\\(\\w*\\);$/\\1/p' \"$SPINET_SOURCE\"/loader/libspinet.map |"
	      "sort >libspinet.map; diff -U 0 headers libspinet.map");
	shell("nm -Dj --defined-only " STAGE "/lib/libspinet.so | grep -v '^SPINET_' |"
	      "sed 's/@@SPINET_[0-9.]*$/ versioned/' | sort >shared;"
	      "sed 's/$/ versioned/' headers | sort | diff -U 0 - shared");
	shell("nm -gj --defined-only " STAGE "/lib/libspinet.a | sort >static;"
	      "diff -U 0 headers static");
}

/* A call that lacks extern "C" would not link. */
TEST(test_cxx_reaches_every_call)
{
	shell("{ echo '#include <spinet/spinet.h>'; echo 'void (*calls[])() = {';"
	      "{ " DECLARED_CALLS "; } | sed 's/.*/reinterpret_cast<void (*)()>(&),/';"
	      "echo '}; int main() {"
	      "  SPINET_OPTIONS(spinet_endpoint_options, options, .name = \"not one\");"
	      "  spinet_endpoint *endpoint;"
	      "  return spinet_endpoint_open(&options, &endpoint) != -22; }'; } >all.cc");
	shell("for compiler in g++ clang++; do"
	      "  $compiler -std=c++20" STRICT "all.cc -L" STAGE "/lib -lspinet;"
	      "  LD_LIBRARY_PATH=" STAGE "/lib ./a.out;"
	      "done");
}

/* As a plug-in or a language binding would. */
TEST(test_the_library_loads_late)
{
	void *library = dlopen(staged("lib/libspinet.so.0"), RTLD_NOW | RTLD_LOCAL);

	if (!library)
		fail_msg("%s", dlerror());

	int (*parse)(const char *, struct spinet_datatype **) =
		dlsym(library, "spinet_datatype_parse");
	const char *(*error)(void) = dlsym(library, "spinet_error");
	const char *(*version)(void) = dlsym(library, "spinet_version");
	struct spinet_datatype *type;

	assert_string_equal(word("%s\n", version()),
			    shell("pkg-config --modversion " STAGE "/lib/pkgconfig/spinet.pc"));
	assert_true(parse("nonsense", &type) < 0);
	assert_contains(error(), "nonsense");
	assert_int_equal(dlclose(library), 0);
}

TEST(test_pkg_config_lists_what_the_archive_uses)
{
	shell("cc " PROGRAMS "/loop.c " STAGE "/lib/libspinet.a -Wl,--as-needed "
	      "$(pkg-config --define-prefix --static --cflags --libs " STAGE
	      "/lib/pkgconfig/spinet.pc)");
	command_expect(command_start(NO_HOST, WORDS("./a.out")), 2);
}

#define FACTS	   PROGRAMS "/facts"
#define LOST_FACTS " | comm -13 - \"$SPINET_SOURCE\"/tests/frozen/facts.txt"

TEST(test_what_programs_have_compiled_in_stays_true)
{
	assert_string_equal(shell(FACTS " " STAGE "/include" LOST_FACTS), "");

	shell("cp -r " STAGE "/include .; cd include/spinet;"
	      "sed -i 's/uint32_t stage;/uint64_t stage;/; s/REGIONS\\s*64/REGIONS 65/' endpoint.h;"
	      "mkdir ../internal; sed 's/WIRE_PLACES\\s*64/WIRE_PLACES 32/' \"$SPINET_SOURCE\"/include/internal/wire.h >../internal/wire.h;"
	      "sed -i 's/SPINET_LOOP = 16/SPINET_LOOP = 99/' status.h;"
	      "sed -i 's/status_text(uint32_t/status_text(uint64_t/' base.h");
	assert_string_equal(shell(FACTS " include" LOST_FACTS),
			    "call const char *spinet_status_text (uint32_t)\n"
			    "constant SPINET_REGIONS 64\n"
			    "constant WIRE_PLACES 64\n"
			    "offset spinet_event.offset 56\n"
			    "offset spinet_event.stage 52\n"
			    "size spinet_event 64\n"
			    "value SPINET_LOOP 16\n");
}

/* An initialiser leaves such bytes undefined, and a library of another release would read them. */
TEST(test_options_have_no_unnamed_bytes)
{
	const char *padded = shell(
		"echo '#include <spinet/spinet.h>\nstruct mine_options { long a; char b; };' |"
		"clang -xc -I" STAGE
		"/include -Wpadded -Xclang -fdump-record-layouts-complete -fsyntax-only - "
		"2>&1 >/dev/null | grep \"warning: padding.*_options'\"");

	assert_contains(padded, "mine_options");
	if (count_lines(padded) != 1)
		fail_msg("reorder the fields, and end them with `uint8_t padding[N]`:\n%s", padded);
}

TEST(test_options_of_other_releases)
{
	struct {
		struct spinet_function_options known;
		uint64_t later;
	} options = { .known = { .size = sizeof(size_t), .compiler = "beyond its size" } };
	struct spinet_function *function;

	write_text("empty.c",
		   "#include <spinet/handler.h>\nSPIN_HEADER_HANDLER(c, h) { return 0; }\n");
	assert_succeeds(spinet_function_open("empty.c", &options.known, &function));
	spinet_function_close(function);

	options.known = (struct spinet_function_options){ .size = sizeof(options) };
	assert_succeeds(spinet_function_open("echo", &options.known, &function));
	spinet_function_close(function);

	options.later = 1;
	assert_int_equal(spinet_function_open("echo", &options.known, &function), -EINVAL);
	assert_contains(spinet_error(), "does not know");
}

static const char *complete(const char *line)
{
	return run_ok(NO_HOST, word("%s/tests/install/programs/complete", getenv("SPINET_SOURCE")),
		      staged("share/bash-completion/completions/spinet"), line);
}

static void assert_described(const struct cli_command *command, const char *path, const char *name)
{
	const char *page = run_ok(NO_HOST, "groff", "-man", "-ww", "-Tascii", "-P-cbou",
				  "-rLL=2000n", staged(word("share/man/man1/%s.1", name)));
	const char *offers = complete(word("%s %s", path, command->subcommands ? "" : "--"));

	assert_null(strstr(page, "warning:"));
	assert_contains(page, command->summary);
	if (command->subcommands && command->options)
		offers = word("%s%s", offers, complete(word("%s --", path)));
	for (const struct cli_option *option = command->options; option && option->name; option++) {
		assert_contains(page, word("--%s", option->name));
		assert_contains(page, option->help);
		assert_contains(offers, word("--%s", option->name));
	}
	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++) {
		const char *sub_name = word("%s-%s", name, (*sub)->name);

		assert_contains(page, word("%s(1)", sub_name));
		assert_contains(offers, (*sub)->name);
		assert_described(*sub, word("%s %s", path, (*sub)->name), sub_name);
	}
}

TEST(test_every_command_has_a_page_and_completes)
{
	assert_described(&cli_spinet, "spinet", "spinet");
}

TEST(test_every_call_has_a_page)
{
	shell(DECLARED_CALLS " >calls");
	shell("cat " STAGE "/include/spinet/{base,element,handler,handler/float}.h |"
	      "sed -n 's/^\\(#define\\|SPIN\\w*_INLINE [^(]*\\) \\**\\(\\w*\\)(.*/\\2/p' >>calls");
	assert_contains(shell("cat calls"), "\nspin_double_add\n");
	assert_contains(shell("cat calls"), "\nSPIN_PAYLOAD_HANDLER\n");
	/* `man` finds each, on a page that declares and describes it. */
	assert_string_equal(
		shell("while read -r call; do"
		      "  page=$(man -M " STAGE "/share/man -w \"$call\");"
		      "  grep -q \"[ *]$call(\" \"$page\" && grep -qF \"fB$call\\\\fR()\" \"$page\" ||"
		      "    echo \"$call\";"
		      "done <calls"),
		"");
	assert_string_equal(shell("cd " STAGE "/share/man; for page in $(grep -L '^.so' man3/*); do"
				  "  groff -man -ww -z \"$page\"; lexgrog \"$page\" >/dev/null;"
				  "done"),
			    "");
}

TEST(test_a_page_says_what_its_header_does)
{
	const char *page = shell("MANWIDTH=2000 man -M " STAGE "/share/man spinet_cancel");

	assert_contains(page, "#include <spinet/endpoint.h>");
	assert_contains(page, "int spinet_cancel(struct spinet_endpoint *endpoint,");
	assert_contains(page, "spinet_cancel()\n           Asks for an early end.");
	assert_contains(page, "void *context;\n               comes back in its events\n");
	assert_null(strstr(page, "/*"));
}

TEST(test_completion_of_values)
{
	static const char *const cases[][2] = {
		{ "spinet la", "lab" },
		{ "spinet lab u", "up" },
		{ "spinet load --engine g", "generic" },
		{ "spinet load --engine=n", "native" },
		{ "spinet load --port ", "" },
		{ "spinet load --port 7 eth0 l", "lo" },
		{ "spinet load --admin-group roo", "root" },
		{ "spinet expose x --rights ", "r rw w" },
		{ "spinet build e", "early.c" },
		{ "spinet build early.c -o e", "early.c even.txt" },
		{ "spinet attach e", "" },
		{ "spinet attach --set=a=b name e", "early.c echo" },
		{ "spinet send n1:7000 e", "early.c even.txt" },
		{ "spinet send n1 even.txt ", "" },
		{ "spinet recv -- -", "" },
		{ "spinet directory set 1 ", "forward recycle reply store" },
		{ "spinet lab exec --lab=x n0 spinet sta", "stage-in state status" },
		{ "spinet lab exec n0 -- spinet send --ta", "--tag" },
	};

	write_text("early.c", "");
	write_text("even.txt", "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(word("%s: %s", cases[i][0], complete(cases[i][0])),
				    word("%s: %s\n", cases[i][0], cases[i][1]));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_each_header_compiles_alone),
		BED_TEST(test_script_headers_and_exports_agree),
		BED_TEST(test_cxx_reaches_every_call),
		BED_TEST(test_the_library_loads_late),
		BED_TEST(test_pkg_config_lists_what_the_archive_uses),
		BED_TEST(test_what_programs_have_compiled_in_stays_true),
		BED_TEST(test_options_have_no_unnamed_bytes),
		BED_TEST(test_options_of_other_releases),
		BED_TEST(test_every_command_has_a_page_and_completes),
		BED_TEST(test_every_call_has_a_page),
		BED_TEST(test_a_page_says_what_its_header_does),
		BED_TEST(test_completion_of_values),
	};

	if (!getenv("SPINET_STAGE")) {
		fputs("SPINET_STAGE is not set; use make run-install/parts\n", stderr);
		return EXIT_FAILURE;
	}
	setenv("LC_ALL", "C", 1);
	bed_begin("parts", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("parts", tests, NULL, NULL);
}
