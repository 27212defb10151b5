/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel, and what it lets the caller do. */
#include <bpf/bpf.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "checkup/parts.h"
#include "service/hook.h"

#define ENOUGH_BUFFER (1UL << 20)

static void check_kernel(struct checkup *checkup)
{
	struct utsname system = { 0 };
	char *end;

	uname(&system);

	const unsigned long major = strtoul(system.release, &end, 10);
	const unsigned long minor = *end ? strtoul(end + 1, NULL, 10) : 0;

	/* A vendor may have added what is missing, and then the trial passes. */
	if (major < 6 || (major == 6 && minor < 1))
		checkup_add(checkup, "kernel", FINDING_WARNING, "run Linux 6.1 or newer",
			    "Linux %s is older than spinet is made for", system.release);
	else
		checkup_add(checkup, "kernel", FINDING_OK, NULL, "Linux %s", system.release);
}

/* The kernel's answer to the smallest program is worth more than a list of capabilities. */
static void check_xdp(struct checkup *checkup)
{
	static const struct bpf_insn pass[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = XDP_PASS },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_XDP, "spinet_doctor", "Dual BSD/GPL",
					       pass, ARRAY_SIZE(pass), NULL);
	struct bpf_prog_info info = { 0 };

	if (program < 0) {
		checkup_add(checkup, "xdp", FINDING_WARNING,
			    program == -EPERM ? "run as the machine's root" :
						"run a kernel with CONFIG_BPF_SYSCALL",
			    "cannot load XDP (%s), so a node gets the slower socket engine",
			    strerror(-program));
		return;
	}
	checkup->has_xdp = true;
	bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) });
	if (info.jited_prog_len)
		checkup_add(checkup, "xdp", FINDING_OK, NULL, "programs load, and are compiled");
	else
		checkup_add(checkup, "xdp", FINDING_FAILED, "sysctl net.core.bpf_jit_enable=1",
			    "the kernel's BPF compiler is off, and the runtime needs it");
}

/* Being alone costs nothing until another program wants the hook, so it is no warning. */
static void check_sharing(struct checkup *checkup)
{
	AUTO_STUB struct stub stub;

	if (stub_load(&stub) < 0) {
		checkup_add(checkup, "sharing", FINDING_OK, NULL, "spinet attaches alone: %s",
			    spinet_error());
		return;
	}
	checkup->bpffs = hook_bpffs();
	checkup_add(checkup, "sharing", FINDING_OK, NULL,
		    "spinet shares interfaces through libxdp's dispatcher");
}

void checkup_host(struct checkup *checkup)
{
	check_kernel(checkup);
	check_xdp(checkup);
	if (checkup->has_xdp)
		check_sharing(checkup);
	checkup->engine = checkup->has_xdp ? "native" : "socket";
}

/* What a socket gets when it asks for enough. The kernel reports twice that. */
static unsigned long buffer_granted(int option)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int size = (int)ENOUGH_BUFFER;

	if (setsockopt(fd, SOL_SOCKET, option, &size, sizeof(size)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, option, &size, &(socklen_t){ sizeof(size) }) < 0)
		return 0;
	return (unsigned long)size / 2;
}

void checkup_socket_buffers(struct checkup *checkup)
{
	const unsigned long receiving = buffer_granted(SO_RCVBUF);
	const unsigned long sending = buffer_granted(SO_SNDBUF);

	if (MIN(receiving, sending) < ENOUGH_BUFFER)
		checkup_add(checkup, "buffers", FINDING_WARNING,
			    "sysctl net.core.rmem_max=8388608 net.core.wmem_max=8388608",
			    "a socket gets %lu KiB, so bursts are lost and repeated",
			    MIN(receiving, sending) >> 10);
	else
		checkup_add(checkup, "buffers", FINDING_OK, NULL, "a socket gets 1 MiB or more");
}
