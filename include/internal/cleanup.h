/*
 * Resources are released when their variable leaves scope:
 *
 *	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
 *	...
 *	return take_fd(&fd);	// keeps it open for the caller
 *
 * Such a variable must be initialised where it is declared. No cleanup changes errno.
 */
#ifndef SPINET_INTERNAL_CLEANUP_H
#define SPINET_INTERNAL_CLEANUP_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * DEFINE_CLEANUP(struct bpf_object *, bpf_object__close) lets a variable be declared as
 * AUTO(bpf_object__close) struct bpf_object *object = ...; NULL is not released.
 */
#define DEFINE_CLEANUP(type, release)                                                            \
	static inline __attribute__((unused)) void cleanup_##release(__typeof__(type) *variable) \
	{                                                                                        \
		const int saved_errno = errno;                                                   \
                                                                                                 \
		if (*variable)                                                                   \
			release(*variable);                                                      \
		errno = saved_errno;                                                             \
	}

#define AUTO(release) __attribute__((cleanup(cleanup_##release), unused))

#define AUTO_FREE   AUTO(free)
#define AUTO_CLOSE  AUTO(close)
#define AUTO_FCLOSE AUTO(fclose)

DEFINE_CLEANUP(FILE *, fclose)

/* Takes the address of a pointer of any type. */
static inline void cleanup_free(void *variable)
{
	free(*(void **)variable);
}

static inline void cleanup_close(const int *fd)
{
	const int saved_errno = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved_errno;
}

/* take_fd(&fd) and take_pointer(&pointer) move a resource out of its variable. */
static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

#define take_pointer(variable)                                \
	({                                                    \
		__typeof__(*(variable)) taken_ = *(variable); \
		*(variable) = NULL;                           \
		taken_;                                       \
	})

#endif
