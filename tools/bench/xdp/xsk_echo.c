#include "bench/xdp/xsk_echo.h"

#include <sys/socket.h>

#include "bench/xdp/mirror.h"

#define FRAMES	   64U
#define FRAME_SIZE XSK_UMEM__DEFAULT_FRAME_SIZE

#define BUSY_POLL_US 20

static void offer_frame(struct xsk_echo *echo, uint64_t address)
{
	uint32_t place = 0;

	/* Every ring has room for all the frames. */
	xsk_ring_prod__reserve(&echo->fill, 1, &place);
	*xsk_ring_prod__fill_addr(&echo->fill, place) = address;
	xsk_ring_prod__submit(&echo->fill, 1);
}

static int prefer_busy_polling(int fd)
{
	const int yes = 1;
	const int us = BUSY_POLL_US;

	if (setsockopt(fd, SOL_SOCKET, SO_PREFER_BUSY_POLL, &yes, sizeof(yes)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &us, sizeof(us)) < 0)
		return bench_fail_errno("cannot have the AF_XDP socket busy-poll");
	return 0;
}

int xsk_echo_open(struct xsk_echo *echo, const struct lab *lab, const struct bpf_object *bare)
{
	const struct xsk_socket_config config = {
		.rx_size = FRAMES,
		.tx_size = FRAMES,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
	};
	IN_HOST const int previous = lab_enter(lab, 1);
	int error;

	if (previous < 0)
		return previous;
	echo->frames = aligned_alloc((size_t)getpagesize(), FRAMES * FRAME_SIZE);
	if (!echo->frames)
		return bench_fail("out of memory");
	error = xsk_umem__create(&echo->umem, echo->frames, FRAMES * FRAME_SIZE, &echo->fill,
				 &echo->completion, NULL);
	if (!error)
		error = xsk_socket__create(&echo->socket, LAB_INTERFACE, 0, echo->umem, &echo->in,
					   &echo->out, &config);
	if (!error)
		error = xsk_socket__update_xskmap(echo->socket,
						  bpf_object__find_map_fd_by_name(bare, "sockets"));
	if (error)
		return bench_fail("cannot make an AF_XDP socket: %s", strerror(-error));
	for (uint64_t i = 0; i < FRAMES; i++)
		offer_frame(echo, i * FRAME_SIZE);
	return prefer_busy_polling(xsk_socket__fd(echo->socket));
}

void xsk_echo_close(struct xsk_echo *echo)
{
	xsk_socket__delete(echo->socket);
	xsk_umem__delete(echo->umem);
	free(echo->frames);
}

static int answer(struct xsk_echo *echo, const struct xdp_desc *request)
{
	uint32_t place = 0;

	mirror(xsk_umem__get_data(echo->frames, request->addr));
	xsk_ring_prod__reserve(&echo->out, 1, &place);
	*xsk_ring_prod__tx_desc(&echo->out, place) = *request;
	xsk_ring_prod__submit(&echo->out, 1);
	if (send(xsk_socket__fd(echo->socket), NULL, 0, MSG_DONTWAIT) < 0)
		return bench_fail_errno("the AF_XDP server cannot answer");
	while (xsk_ring_cons__peek(&echo->completion, 1, &place)) {
		offer_frame(echo, *xsk_ring_cons__comp_addr(&echo->completion, place));
		xsk_ring_cons__release(&echo->completion, 1);
	}
	return 0;
}

int xsk_echo_serve(void *argument)
{
	struct xsk_echo *echo = argument;
	uint32_t place = 0;

	while (!atomic_load_explicit(&echo->stop, memory_order_relaxed)) {
		if (xsk_ring_cons__peek(&echo->in, 1, &place)) {
			if (answer(echo, xsk_ring_cons__rx_desc(&echo->in, place)) < 0)
				return -1;
			xsk_ring_cons__release(&echo->in, 1);
		} else if (echo->drives_napi) {
			recv(xsk_socket__fd(echo->socket), NULL, 0, MSG_DONTWAIT);
		}
	}
	return 0;
}
