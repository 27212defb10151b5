/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/bell.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <internal/queues.h>

#define LARGEST_BELL 4096U

/* More than the smallest buffer of a socket holds. */
#define MOST_SOUNDS 16

int bell_ring(int bell, uint32_t heap, uint32_t size)
{
	static _Thread_local union {
		struct bell header;
		uint8_t padded[LARGEST_BELL];
	} datagram;

	datagram.header.ethertype = htons(BELL_ETHERTYPE);
	datagram.header.heap = (uint16_t)heap;
	if (send(bell, &datagram, size < LARGEST_BELL ? size : LARGEST_BELL, MSG_DONTWAIT) >= 0)
		return 0;
	return errno == ENOTSOCK && eventfd_write(bell, 1) == 0 ? 0 : -errno;
}

static int map_ring_buffer(int fd, struct alarm *alarm)
{
	const size_t page = (size_t)getpagesize();
	void *consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	const void *produced = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, (off_t)page);
	const int error = errno;

	alarm->consumed = consumed == MAP_FAILED ? NULL : consumed;
	alarm->produced = produced == MAP_FAILED ? NULL : produced;
	if (alarm->consumed && alarm->produced)
		return 0;
	alarm_unmap(alarm);
	return -error;
}

int alarm_map(int fd, struct alarm *alarm)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;
	*alarm = (struct alarm){ .socket = fd };
	return S_ISSOCK(status.st_mode) ? 0 : map_ring_buffer(fd, alarm);
}

void alarm_unmap(struct alarm *alarm)
{
	if (alarm->consumed)
		munmap(alarm->consumed, (size_t)getpagesize());
	if (alarm->produced)
		munmap((void *)alarm->produced, (size_t)getpagesize());
	*alarm = (struct alarm){ 0 };
}

void alarm_silence(const struct alarm *alarm)
{
	if (alarm->consumed) {
		__atomic_store_n(alarm->consumed,
				 __atomic_load_n(alarm->produced, __ATOMIC_ACQUIRE),
				 __ATOMIC_SEQ_CST);
		return;
	}

	struct mmsghdr sounds[MOST_SOUNDS] = { 0 };

	recvmmsg(alarm->socket, sounds, MOST_SOUNDS, MSG_DONTWAIT, NULL);
}

int alarm_create(int *hearing, int *sounding)
{
	const int smallest = 0;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	*hearing = ends[0];
	*sounding = ends[1];
	if (setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof(smallest)) < 0 ||
	    shutdown(ends[1], SHUT_RD) < 0)
		return -errno;
	return 0;
}

void alarm_sound(int sounding)
{
	send(sounding, NULL, 0, MSG_DONTWAIT | MSG_NOSIGNAL);
}
