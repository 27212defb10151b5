/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/call.h"

#include <string.h>
#include <sys/socket.h>

#include <internal/cleanup.h>

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int) * CALL_FILES)];
};

void call_files_close(struct call_files *files)
{
	while (files->count)
		cleanup_close(&files->fds[--files->count]);
}

int call_send(int conduit, const struct call *call, const struct call_files *files)
{
	const size_t size = files ? sizeof(int) * files->count : 0;
	union rights rights = { .bytes = { 0 } };
	struct iovec bytes = { (void *)call, sizeof(*call) };
	struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };

	if (size) {
		rights.header.cmsg_len = CMSG_LEN(size);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), files->fds, size);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(conduit, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

int call_receive(int conduit, struct call *call, struct call_files *files)
{
	union rights rights;
	struct iovec bytes = { call, sizeof(*call) };
	struct msghdr message = {
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(sizeof(files->fds)),
	};
	const ssize_t size = recvmsg(conduit, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size != sizeof(*call))
		return size < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	if (header) {
		files->count = (uint32_t)((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(files->fds, CMSG_DATA(header), sizeof(int) * files->count);
	}
	return message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}
