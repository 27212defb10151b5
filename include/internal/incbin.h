#ifndef SPINET_INTERNAL_INCBIN_H
#define SPINET_INTERNAL_INCBIN_H

#include <stdint.h>

/*
 * Defines `name`, the bytes of a file, and `name_size`. The path is relative to the build folder,
 * where tools/X/NAME.bpf.c becomes tools/X/NAME.bpf.o before anything in tools/X is compiled.
 */
#define INCBIN(name, path)                               \
	__asm__(".pushsection .rodata\n"                 \
		".balign 8\n" #name ":\n"                \
		".incbin \"" path "\"\n" #name "_end:\n" \
		".balign 8\n" #name "_size:\n"           \
		".quad " #name "_end - " #name "\n"      \
		".popsection");                          \
	extern const uint8_t(name)[];                    \
	extern const uint64_t name##_size

#endif
