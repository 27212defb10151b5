/*
 * A fresh clone, built once, is installed by `make install` and from its package. Both go into
 * overlays that only this program sees, and are used with the clone and the checkout hidden.
 */
#include <sys/mount.h>
#include <sys/stat.h>

#include "install/shell.h"
#include "support/files.h"

#define CLONE	 "/run/clone"
#define SNAPSHOT "/run/snapshot.git"
#define LAYERS	 "/run/test/layers"

/* The build shares the machine with other suites. */
#define BUILD_LIMIT_SECONDS 540

static const char *const overlaid[] = { "/usr", "/etc", "/var" };

/* What a commit of everything would hold, so that changes need not be committed first. */
static void clone_working_tree(void)
{
	run_ok(NO_HOST, "git", "init", "--quiet", "--bare", SNAPSHOT);
	shell("cd \"$SPINET_SOURCE\"; export GIT_DIR=" SNAPSHOT " GIT_WORK_TREE=.; git add --all;"
	      "git -c user.name=test -c user.email=test@example.org commit --quiet -m test");
	run_ok(NO_HOST, "git", "clone", "--quiet", SNAPSHOT, CLONE);
}

static void detach(void *path)
{
	umount2(path, MNT_DETACH);
}

static void cover(const char *folder)
{
	const char *upper = word(LAYERS "%s", folder);
	const char *work = word(LAYERS "%s.work", folder);

	run_ok(NO_HOST, "mkdir", "-p", upper, work);
	assert_int_equal(mount("overlay", folder, "overlay", 0,
			       word("lowerdir=%s,upperdir=%s,workdir=%s", folder, upper, work)),
			 0);
	bed_defer(detach, (void *)folder);
}

static void enter_scratch_system(void)
{
	if (!file_exists(CLONE "/build/spinet"))
		fail_msg("this needs the clone that the first test builds");
	for (size_t i = 0; i < ARRAY_SIZE(overlaid); i++)
		cover(overlaid[i]);
	run_ok(NO_HOST, "cp", "/run/nsswitch.conf", "/etc");
	/* Or dpkg would index every page of the machine. */
	unlink("/var/lib/man-db/auto-update");
	shell("cp " CLONE "/{examples/handlers/upper.c,tests/install/programs/loop.c} .");
}

static void hide(const char *folder)
{
	assert_int_equal(mount("tmpfs", folder, "tmpfs", MS_RDONLY, NULL), 0);
	bed_defer(detach, (void *)folder);
	assert_int_equal(count_entries(folder), 0);
}

static void show_sources_again(void)
{
	detach(CLONE);
	detach(getenv("SPINET_SOURCE"));
}

static void restore_binary(void *binary)
{
	bed.binary = binary;
}

static void use_installed(const char *binary)
{
	hide(CLONE);
	hide(getenv("SPINET_SOURCE"));
	bed_defer(restore_binary, (void *)bed.binary);
	bed.binary = binary;
}

static void assert_program_runs(const char *program, const char *engine)
{
	assert_string_equal(run_ok(0, program, engine, LAB_INTERFACE, "n0", "upper.c"),
			    "INSTALLED\n");
	/* The service that it forked outlives it, and serves the command too. */
	assert_contains(spinet_ok(0, "status"), "mine");
	spinet_ok(0, "unload");
}

/* The unit's own words, in the environment that its own file gives. */
static const char *run_unit(const char *unit, const char *key)
{
	static const char script[] = ". \"$(sed -n 's/^EnvironmentFile=//p' \"$0\")\";"
				     "eval \"$(sed -n \"s/^$1=-*//p\" \"$0\")\"";

	return run_ok(1, "sh", "-ec", script, unit, key);
}

static void assert_unit_works(const char *prefix)
{
	const char *unit = word("%s/lib/systemd/system/spinet.service", prefix);

	assert_string_equal(run_ok(NO_HOST, "systemd-analyze", "verify", "spinet.service"), "");
	write_text("/etc/default/spinet",
		   "SPINET_INTERFACES=eth0\nSPINET_LOAD_OPTIONS=\"--port 7000\"\n");
	assert_contains(run_unit(unit, "ExecStart"), "port 7000");
	spinet_ok(1, "status");
	run_unit(unit, "ExecStop");
	spinet_fails(1, "not loaded", "status");
}

static void assert_installation_works(const char *prefix)
{
	use_installed(word("%s/bin/spinet", prefix));
	spinet_ok(NO_HOST, "build", "upper.c");
	spinet_ok(NO_HOST, "check", "upper.o");
	assert_contains(spinet_ok(NO_HOST, "demo", make_file(3 * MIB + 1)), "Every byte arrived");
	assert_contains(shell("man -w spinet-lab-up"), prefix);
	assert_contains(shell("man spinet_receive"), "spinet_receive_options");

	shell("cc loop.c $(pkg-config --cflags --libs spinet) -o shared");
	shell("cc loop.c $(pkg-config --cflags --libs spinet-static) -o static");
	assert_contains(shell("ldd shared"), "libspinet.so.0 => /");
	assert_null(strstr(shell("ldd static"), "libspinet"));

	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	assert_program_runs("./shared", "native");
	assert_program_runs("./shared", "socket");
	assert_program_runs("./static", "native");
	assert_unit_works(prefix);
	assert_int_equal(lab_down(&bed), 0);
	show_sources_again();
}

static void assert_all_removed(void)
{
	assert_string_equal(shell("find " LAYERS "/usr ! -type d -o -name '*spinet*'"), "");
}

TEST(test_a_fresh_clone_builds)
{
	struct command *make;

	alarm(BUILD_LIMIT_SECONDS);
	clone_working_tree();
	make = command_start(NO_HOST, WORDS("make", "-C", CLONE, "-j2", "all", "deb"));
	while (command_is_running(make))
		let_things_settle();
	command_expect(make, 0);
	assert_string_equal(run_ok(NO_HOST, "git", "-C", CLONE, "status", "--porcelain"), "");
}

TEST(test_make_install)
{
	enter_scratch_system();
	/* After `make`, root has nothing to build. */
	assert_string_equal(shell("cd " CLONE "; make install"), "");
	assert_installation_works("/usr/local");
	run_ok(NO_HOST, "make", "-C", CLONE, "uninstall");
	assert_all_removed();
}

/* Prints each library that the programs ask for and whose package is not in Depends. */
#define UNDECLARED_LIBRARIES                                                                \
	"depends=$(dpkg-query -W -f ' ${Depends} ' spinet);"                                \
	"objdump -p /usr/bin/spinet /usr/lib/*/libspinet.so.0 |"                            \
	"awk '$1 == \"NEEDED\" { print $2 }' | sort -u | while read -r library; do"         \
	"  package=$(dpkg-query -S \"*/$(cc -print-multiarch)/$library\" | cut -d : -f 1);" \
	"  [[ $depends == *\" $package\"[\\ ,]* ]] || echo \"$library\";"                   \
	"done"

TEST(test_the_package)
{
	enter_scratch_system();
	shell("dpkg --install " CLONE "/build/spinet_*.deb");
	assert_string_equal(shell("dpkg --verify spinet"), "");
	assert_string_equal(shell(UNDECLARED_LIBRARIES), "");

	const char *depends = shell("dpkg-query -W -f '${Depends}' spinet");

	assert_contains(depends, "clang (>= 1:14)");
	assert_null(strstr(depends, "mpi"));
	assert_null(strstr(depends, "-dev"));
	assert_installation_works("/usr");
	run_ok(NO_HOST, "dpkg", "--purge", "spinet");
	assert_all_removed();
}

TEST(test_other_places)
{
	static const char places[] = "DESTDIR=/run/test/a stage;",
			  prefix[] = "PREFIX=/opt/R&D tools",
			  libraries[] = "LIBDIR=/opt/R&D tools/lib64";

	enter_scratch_system();
	run_ok(NO_HOST, "sh", "-c", "umask 077; exec \"$@\"", "sh", "make", "-C", CLONE, "install",
	       places, prefix, libraries);
	assert_string_equal(shell("find 'a stage;' -mindepth 1 ! -perm -o=r"), "");
	assert_string_equal(shell("! grep -rl 'test/a stage' 'a stage;'"), "");
	assert_string_equal(shell("export PKG_CONFIG_PATH=$(echo a*/opt/*/lib64/pkgconfig);"
				  "eval \"printf '%s\\n' $(pkg-config --cflags --libs spinet)\""),
			    "-I/opt/R&D tools/include\n-L/opt/R&D tools/lib64\n-lspinet\n");
	assert_contains(shell("cat a*/opt/*/lib/systemd/system/spinet.service"),
			"ExecStart=\"/opt/R&D tools/bin/spinet\" load");
	assert_string_equal(shell("find " LAYERS "/usr -mindepth 1"), "");

	/* What is not spinet's stays. */
	write_text("a stage;/opt/R&D tools/include/spinet/mine.h", "");
	run_ok(NO_HOST, "make", "-C", CLONE, "uninstall", places, prefix, libraries);
	assert_string_equal(shell("find a* ! -type d -printf %f"), "mine.h");

	assert_contains(shell("! make -C " CLONE " install DESTDIR=$PWD/b PREFIX=usr"),
			"absolute path");
	assert_contains(shell("! make -C " CLONE " install DESTDIR=$PWD/b PREFIX=/100%"),
			"misread");
	assert_false(file_exists("b"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_fresh_clone_builds),
		BED_TEST(test_make_install),
		BED_TEST(test_the_package),
		BED_TEST(test_other_places),
	};
	/* A user's shell has none of the make that runs this, and git is to have its defaults. */
	static const char *const inherited[] = { "MAKEFLAGS",	  "MFLAGS",  "MAKELEVEL",
						 "BUILD",	  "DESTDIR", "PREFIX",
						 "LIBDIR",	  "MANPATH", "GIT_DIR",
						 "GIT_INDEX_FILE" };

	for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
		unsetenv(inherited[i]);
	setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
	bed_begin("fresh", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("fresh", tests, NULL, NULL);
}
