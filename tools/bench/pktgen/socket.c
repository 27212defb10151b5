/* The sender for a kernel with no pktgen: a packet socket, many frames to a call. */
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "bench/pktgen/options.h"
#include "bench/pktgen/sender.h"
#include "bench/pktgen/stop.h"
#include "internal/clock.h"

#define LARGEST_BATCH	  64U
#define BATCHES_A_SECOND  20000U /* where a rate is set */
#define SHORTEST_SLEEP_NS 200000U

/* With no protocol it receives nothing. */
static int open_socket(const struct load *load)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_ifindex = (int)if_nametoindex(load->interface) };
	const int bypass = !load->is_stamped;
	AUTO_CLOSE int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &bypass, sizeof(bypass)) < 0)
		return bench_fail_errno("%s: cannot open a packet socket", load->interface);
	return take_fd(&fd);
}

static void wait_until(uint64_t due_ns)
{
	for (uint64_t now = now_ns(); now < due_ns && !stop_sending_is_due(); now = now_ns())
		if (due_ns - now > 2 * SHORTEST_SLEEP_NS)
			pause_ns(due_ns - now - SHORTEST_SLEEP_NS);
}

static int send_frames(const struct load *load, struct offer *offer)
{
	const uint32_t batch =
		load->pps ? MIN(load->pps / BATCHES_A_SECOND + 1, LARGEST_BATCH) : LARGEST_BATCH;
	uint8_t frame[PKTGEN_LARGEST_SIZE] = {};
	struct iovec bytes = { frame, load->size };
	struct mmsghdr messages[LARGEST_BATCH];
	AUTO_CLOSE int fd = open_socket(load);

	if (fd < 0)
		return fd;
	udp_seal(&load->path, frame, load->size);
	for (size_t i = 0; i < LARGEST_BATCH; i++)
		messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &bytes, .msg_iovlen = 1 } };

	const uint64_t start_ns = now_ns();

	while (offer->packets < load->packets && !stop_sending_is_due()) {
		const int sent =
			sendmmsg(fd, messages, (uint32_t)MIN(batch, load->packets - offer->packets),
				 MSG_DONTWAIT);

		if (sent < 0 && errno != ENOBUFS && errno != EAGAIN && errno != EINTR)
			return bench_fail_errno("%s: cannot send", load->interface);
		offer->packets += (uint64_t)MAX(sent, 0);
		if (load->pps)
			wait_until(start_ns + offer->packets * SECOND_NS / load->pps);
	}
	offer->elapsed_ns = now_ns() - start_ns;
	return 0;
}

const struct sender socket_sender = { "packet-socket", send_frames };
