/*
 * ASan's realloc() always moves, and libbpf's linker grows its tables one record at a time, so a
 * link would copy a gigabyte. Here a large block grows in place, and its spare bytes are poisoned.
 */
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>

#define STEP 4096

void *asan_realloc(void *block, size_t size) __asm__("__interceptor_realloc");
void *realloc(void *block, size_t size);

void *realloc(void *block, size_t size)
{
	const size_t room = (size + STEP - 1) / STEP * STEP;

	if (size < STEP || room < size)
		return asan_realloc(block, size);
	if (!block || __sanitizer_get_allocated_size(block) != room)
		block = asan_realloc(block, room);
	if (block) {
		__asan_unpoison_memory_region(block, size);
		__asan_poison_memory_region((uint8_t *)block + size, room - size);
	}
	return block;
}
