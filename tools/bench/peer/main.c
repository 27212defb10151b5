/*
 * Usage: PROGRAM FUNCTION KEY REPEATS <FILE. The key is text. It writes the nanoseconds of each
 * repeat, as 64-bit words, and then the result. The build defines COMPUTE.
 */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/peer/peer.h"
#include "internal/cleanup.h"
#include "internal/clock.h"

static int fail(const char *program, const char *reason)
{
	fprintf(stderr, "%s: %s\n", program, reason);
	return EXIT_FAILURE;
}

int main(int count, char **words)
{
	struct computation what = {};
	struct stat file;

	if (count != 4 || strlen(words[2]) > sizeof(what.key) || fstat(STDIN_FILENO, &file) < 0)
		return fail(words[0], "this is a part of `spinet bench pipeline`");
	what.function = words[1];
	what.key_length = strlen(words[2]);
	memcpy(what.key, words[2], what.key_length);

	const size_t length = (size_t)file.st_size;
	AUTO_FREE uint8_t *input = malloc(length + 1);
	AUTO_FREE uint8_t *output = malloc(length + PEER_LONGEST_DIGEST);

	if (!input || !output || fread(input, 1, length, stdin) != length)
		return fail(words[0], "cannot read the input");

	int64_t made = COMPUTE(&what, input, length, output); /* to warm up */

	for (unsigned long left = strtoul(words[3], NULL, 10); left > 0 && made >= 0; left--) {
		const uint64_t start_ns = now_ns();

		made = COMPUTE(&what, input, length, output);
		fwrite(&(uint64_t){ now_ns() - start_ns }, sizeof(uint64_t), 1, stdout);
	}
	if (made < 0)
		return fail(words[0], "the library cannot compute that");
	fwrite(output, 1, (size_t)made, stdout);
	return fflush(stdout) || ferror(stdout) ? fail(words[0], "cannot write") : EXIT_SUCCESS;
}
