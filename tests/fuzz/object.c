/* The checker of objects, and all that is done with an accepted one short of loading it. */
#include <internal/json.h>

#include "function/private.h"
#include "fuzz/support/fuzz.h"
#include "internal/function_cleanup.h"

/* Tables refer to one another by 32-bit numbers, and those of the same section are the likeliest.
 */
static void change_word(uint8_t *part, size_t words, unsigned int *seed)
{
	uint8_t *place = part + rand_r(seed) % words * sizeof(uint32_t);
	uint32_t word;

	memcpy(&word, rand_r(seed) % 2 ? place : part + rand_r(seed) % words * sizeof(word),
	       sizeof(word));
	word += rand_r(seed) % 2 ? 0 : (uint32_t)(rand_r(seed) % 9 - 4) << rand_r(seed) % 4 * 8;
	memcpy(place, &word, sizeof(word));
}

static void change_part(uint8_t *part, size_t length, unsigned int *seed)
{
	AUTO_FREE uint8_t *copy = memcpy(malloc(length), part, length);

	if (length >= sizeof(uint32_t) && rand_r(seed) % 2)
		change_word(part, length / sizeof(uint32_t), seed);
	else if (LLVMFuzzerMutate(copy, length, length) == length)
		memcpy(part, copy, length);
}

static bool fits(uint64_t offset, uint64_t length, size_t size)
{
	return length > 0 && offset <= size && length <= size - offset;
}

/* A byte more or less would displace every section, so most changes stay in one, or in its header.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	Elf64_Ehdr file = {};
	Elf64_Shdr section;
	uint64_t header;

	memcpy(&file, data, size < sizeof(file) ? 0 : sizeof(file));
	header = file.e_shoff + rand_r(&seed) % (file.e_shnum + 1U) * sizeof(section);
	if (!fits(header, sizeof(section), size))
		return LLVMFuzzerMutate(data, size, room);
	memcpy(&section, data + header, sizeof(section));
	if (rand_r(&seed) % 8 && fits(section.sh_offset, section.sh_size, size))
		change_part(data + section.sh_offset, section.sh_size, &seed);
	else
		change_part(data + header, sizeof(section), &seed);
	return size;
}

static void describe(const struct spinet_function *function)
{
	AUTO_FREE char *text = NULL;

	require(spinet_function_describe(function, &text) == 0);

	AUTO_JSON json_t *description = json_loads(text, 0, NULL);
	AUTO_JSON json_t *parameters = function_parameters(function);

	require(json_object_size(json_object_get(description, "handlers")) > 0);
	require(parameters && json_object_size(parameters) == function->parameter_count);
}

static void show_state(const struct spinet_function *function, size_t scope)
{
	AUTO(shape_free)
	struct shape *shape = shape_from_btf(function->object.btf, function->state_types[scope]);
	const size_t size = function->traits.state_size[scope];
	AUTO_FREE uint8_t *bytes = memset(malloc(size), 0xfe, size);
	AUTO_JSON json_t *value = shape_value(shape, bytes);

	require(value && shape_equal(shape, shape));
}

static void link_with_runtime(const struct spinet_function *function)
{
	AUTO_FREE char *bytes = NULL;
	size_t size;

	if (!refused(function_link(function, &bytes, &size)))
		bpf_object__close(bpf_object__open_mem(bytes, size, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	libbpf_set_print(NULL);
	forget_error();
	if (refused(function_from_object("f.o", data, size, &function)))
		return 0;
	describe(function);
	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		if (function->state_types[scope])
			show_state(function, scope);
	link_with_runtime(function);
	return 0;
}
