/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/bell.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <internal/queues.h>

#define LARGEST_BELL 4096U

int bell_ring(int bell, uint32_t heap, uint32_t size)
{
	static _Thread_local union {
		struct bell header;
		uint8_t padded[LARGEST_BELL];
	} datagram;

	datagram.header.ethertype = htons(BELL_ETHERTYPE);
	datagram.header.heap = (uint16_t)heap;
	if (send(bell, &datagram, size < LARGEST_BELL ? size : LARGEST_BELL, MSG_DONTWAIT) < 0)
		return -errno;
	return 0;
}

int alarm_map(int fd, struct alarm *alarm)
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

void alarm_unmap(struct alarm *alarm)
{
	if (alarm->consumed)
		munmap(alarm->consumed, (size_t)getpagesize());
	if (alarm->produced)
		munmap((void *)alarm->produced, (size_t)getpagesize());
	*alarm = (struct alarm){ 0 };
}
