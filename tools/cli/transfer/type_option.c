#include "cli/transfer/type_option.h"

#include <fcntl.h>
#include <string.h>

#include "cli/transfer/deadline.h"
#include "cli/transfer/io.h"
#include "internal/cleanup.h"

#define LONGEST_TEXT (16U << 20)

static int parse(const char *source, const char *text, struct spinet_datatype **type)
{
	if (spinet_datatype_parse(text, type) < 0)
		return cli_wrong_call("%s: %s", source, spinet_error());
	return CLI_SUCCESS;
}

static int parse_file(const char *path, struct spinet_datatype **type)
{
	AUTO_FREE char *text = malloc(LONGEST_TEXT + 1);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const int64_t length = text && fd >= 0 ? read_fully(fd, text, LONGEST_TEXT + 1) : -1;

	if (length < 0)
		return cli_fail("cannot read the type in %s: %s", path, deadline_errno_text());
	if (memchr(text, '\0', (size_t)length))
		return cli_wrong_call("%s is not ASCII or UTF-8 text, so it holds no type", path);
	if (length > LONGEST_TEXT)
		return cli_wrong_call("%s is too long for a type: over %u MiB", path,
				      LONGEST_TEXT >> 20);
	text[length] = '\0';
	return parse(path, text, type);
}

int type_option_read(const char *value, struct spinet_datatype **type)
{
	return value[0] == '@' ? parse_file(value + 1, type) : parse("--type", value, type);
}

int type_operand_read(const char *value, struct spinet_datatype **type)
{
	return value[0] == '@' ? parse_file(value + 1, type) : parse("the type", value, type);
}

uint64_t type_option_end(const struct spinet_datatype *type)
{
	return (uint64_t)spinet_datatype_true_lower_bound(type) + spinet_datatype_true_extent(type);
}
