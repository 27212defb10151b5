#include "bench/tcp.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "bench/labs.h"

/* Small buffers stay in the cache; the kernel's own grow to megabytes, and need fewer wake-ups. */
static const struct {
	uint32_t bytes;
	const char *text;
} buffers[] = {
	{ 0, "self-tuned buffers" },
	{ 256 * KIB, "256 KiB buffers" },
};

int tcp_make_labs(const struct bench *bench, uint32_t hosts, struct tcp_labs *labs)
{
	labs->wire = labs_make(bench, NETWORK_WIRE, hosts);
	labs->tso = labs->wire ? labs_make(bench, NETWORK_TSO, hosts) : NULL;
	return labs->tso ? 0 : -1;
}

void tcp_add_contenders(struct contest *contest, const struct tcp_labs *labs,
			const struct contender *model, const char *note)
{
	struct contender contender = *model;

	/* With no GRO, the reference has no NAPI to put in a thread. */
	for (int tso = 0; tso <= (model->placement != THREADED); tso++) {
		contender.name = tso ? TCP_REFERENCE : TCP_PEER;
		contender.role = tso ? ROLE_REFERENCE : ROLE_PEER;
		contender.lab = tso ? labs->tso : labs->wire;
		for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
			contender.socket_buffer = buffers[i].bytes;
			contest_add(contest, &contender, "%s, %s%s",
				    machine_placement_text(model->placement), buffers[i].text,
				    note);
		}
	}
}

const char *tcp_default_congestion(void)
{
	static char name[16];
	socklen_t length = sizeof(name) - 1;
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &length) == 0 ? name : TCP_CUBIC;
}

static void add_with(struct contest *contest, const struct contender *model, const char *name,
		     enum role role, const char *congestion)
{
	struct contender contender = *model;

	contender.name = name;
	contender.role = role;
	contender.congestion = congestion;
	contest_add(contest, &contender, "%s, %s", congestion,
		    machine_placement_text(model->placement));
}

void tcp_add_default(struct contest *contest, const struct contender *model)
{
	add_with(contest, model, TCP_PEER, ROLE_PEER, tcp_default_congestion());
}

void tcp_add_cubic(struct contest *contest, const struct contender *model)
{
	add_with(contest, model, "tcp-" TCP_CUBIC, ROLE_REFERENCE, TCP_CUBIC);
}

static int set_option(int fd, int level, int name, uint32_t value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int tune(int fd, const struct contender *contender)
{
	const char *congestion = contender->congestion ? contender->congestion : TCP_CUBIC;
	const uint32_t buffer = contender->socket_buffer;

	/* The machine's default may pace, as BBR does. Where there is no CUBIC, it has to do. */
	if (setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion, (socklen_t)strlen(congestion)) <
		    0 &&
	    contender->congestion)
		return bench_fail_errno("cannot give TCP the congestion control %s", congestion);
	if (set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
	    (buffer && (set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, buffer) < 0 ||
			set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, buffer) < 0)))
		return bench_fail_errno("cannot tune a TCP socket");
	return 0;
}

int tcp_open(struct tcp_link *link, const struct contender *contender, uint32_t from, uint32_t to)
{
	struct sockaddr_in address;
	AUTO_CLOSE int listener = labs_server_socket(contender->lab, to, SOCK_STREAM, &address);

	*link = TCP_NO_LINK;
	if (listener < 0 || tune(listener, contender) < 0)
		return -1;
	link->sender = labs_socket(contender->lab, from, SOCK_STREAM);
	if (link->sender < 0 || tune(link->sender, contender) < 0)
		return -1;
	if (listen(listener, 1) < 0 ||
	    connect(link->sender, (struct sockaddr *)&address, sizeof(address)) < 0)
		return bench_fail_errno("cannot connect n%u to n%u by TCP", from, to);
	link->receiver = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	return link->receiver < 0 ? bench_fail_errno("n%u cannot accept n%u", to, from) : 0;
}

void tcp_close(struct tcp_link *link)
{
	cleanup_close(&link->sender);
	cleanup_close(&link->receiver);
	*link = TCP_NO_LINK;
}

int tcp_send_all(int fd, const uint8_t *bytes, uint64_t length)
{
	for (uint64_t done = 0; done < length;) {
		const ssize_t sent =
			TEMP_FAILURE_RETRY(send(fd, bytes + done, length - done, MSG_NOSIGNAL));

		if (sent < 0)
			return bench_fail_errno("cannot send by TCP");
		done += (uint64_t)sent;
	}
	return 0;
}

int64_t tcp_check_received(int64_t result)
{
	if (result < 0)
		return bench_fail_errno("cannot receive by TCP");
	return result ? result : bench_fail("a TCP stream ended early");
}

int64_t tcp_receive_some(int fd, uint8_t *bytes, uint64_t most)
{
	return tcp_check_received(TEMP_FAILURE_RETRY(recv(fd, bytes, most, 0)));
}

int tcp_receive_all(int fd, uint8_t *bytes, uint64_t length)
{
	for (uint64_t done = 0; done < length;) {
		const int64_t taken = tcp_receive_some(fd, bytes + done, length - done);

		if (taken < 0)
			return -1;
		done += (uint64_t)taken;
	}
	return 0;
}
