/* spinet save, spinet restore and spinet upgrade */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include <spinet/node.h>

#include "cli/print.h"
#include "cli/transfer/io.h"

/* Only its owner can read it, as it holds secrets. `path` ends in XXXXXX, which is filled in. */
static int write_new(char *path, const char *snapshot)
{
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (write_fully(fd, snapshot, strlen(snapshot)) && write_fully(fd, "\n", 1) &&
	    fsync(fd) == 0)
		return 0;

	const int error = -errno;

	unlink(path);
	return error;
}

static int save(const void *parsed, const struct cli_list *operands)
{
	const char *path = operands->items[0];
	AUTO_FREE char *snapshot = NULL;
	char draft[PATH_MAX];
	struct stat status;

	(void)parsed;
	if (spinet_node_save(&snapshot) < 0)
		return cli_fail("%s", spinet_error());
	if (strcmp(path, "-") == 0) {
		puts(snapshot);
		return CLI_SUCCESS;
	}
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return cli_fail("%s is not a regular file; - is standard output", path);
	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);

	int error = write_new(draft, snapshot);

	if (!error && rename(draft, path) < 0) {
		error = -errno;
		unlink(draft);
	}
	return error ? cli_fail("cannot write %s: %s", path, strerror(-error)) : CLI_SUCCESS;
}

const struct cli_command save_command = {
	.name = "save",
	.operands = "FILE",
	.summary = "Write a snapshot of the node's set-up",
	.details =
		"It has the options of load, the interfaces, the added functions, the attachments\n"
		"with their state, the directory and the grants; and so any secret among them.\n"
		"- is standard output. It is for the user who loaded the node.",
	.min_operands = 1,
	.max_operands = 1,
	.run = save,
};

static int restore(const void *parsed, const struct cli_list *operands)
{
	const char *path = operands->items[0];
	AUTO_FCLOSE FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	AUTO_FREE char *snapshot = NULL;
	size_t room = 0;

	(void)parsed;
	if (!file || getdelim(&snapshot, &room, '\0', file) < 0)
		return cli_fail("cannot read %s: %s", path,
				file && !ferror(file) ? "it is empty" : strerror(errno));
	return spinet_node_restore(snapshot, NULL) < 0 ? cli_fail("%s: %s", path, spinet_error()) :
							 CLI_SUCCESS;
}

const struct cli_command restore_command = {
	.name = "restore",
	.operands = "FILE",
	.summary = "Load a node from a snapshot",
	.details = "The snapshot may be of any earlier release; - is standard input. What can be\n"
		   "restored is, even if something else cannot, and it is safe to run again.",
	.min_operands = 1,
	.max_operands = 1,
	.run = restore,
};

struct settings {
	bool force;
};

static const struct cli_option options[] = {
	CLI_FLAG(struct settings, force, "force",
		 "even though applications, jobs or held memory end with the node"),
	{},
};

static bool is_occupied(const char *snapshot)
{
	AUTO_JSON json_t *whole = json_loads(snapshot, 0, NULL);
	const json_t *occupants = json_object_get(whole, "occupants");

	for (size_t i = 0; i < json_array_size(occupants); i++)
		cli_note("an upgrade would end %s",
			 json_string_value(json_array_get(occupants, i)));
	return json_array_size(occupants) > 0;
}

static int upgrade(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_restore_options, only_check, .check = true);
	AUTO_FREE char *snapshot = NULL;
	const char *variable = getenv("TMPDIR");
	const char *folder = variable && *variable ? variable : "/var/tmp";
	char kept[PATH_MAX];

	(void)operands;
	if (spinet_node_save(&snapshot) < 0 || spinet_node_restore(snapshot, &only_check) < 0)
		return cli_fail("%s", spinet_error());
	if (!settings->force && is_occupied(snapshot))
		return cli_fail("the node is in use, and stays as it is; wait, or use --force");
	snprintf(kept, sizeof(kept), "%s/spinet-snapshot-XXXXXX", folder);

	const int error = write_new(kept, snapshot);

	if (error)
		return cli_fail("cannot keep a snapshot in %s: %s; set TMPDIR to another folder",
				folder, strerror(-error));
	if (spinet_node_unload(NULL, 0) < 0 || spinet_node_restore(snapshot, NULL) < 0)
		return cli_fail("%s; mend that, and run `spinet restore %s`", spinet_error(), kept);
	unlink(kept);
	return CLI_SUCCESS;
}

const struct cli_command upgrade_command = {
	.name = "upgrade",
	.summary = "Replace the running node with one of this release",
	.details = "Saves the node, unloads it and restores it. Connections close, and what is in\n"
		   "flight fails. It is for the user who loaded the node.",
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = upgrade,
};
