#include "lab/outlet.h"

#include <fcntl.h>
#include <netinet/udp.h>

#include "lab/link.h"
#include "lab/support.h"

/* Even the usual one is so long that the kernel gives it a whole page. */
#define USUAL_SEGMENT 1528
#define LONG_SEGMENT  3456

/* A group needs no address, route or neighbour. This one is for experiments. */
#define GROUP 0xe00000fe
#define PORT  9

int outlet_create(void)
{
	AUTO_CLOSE int here = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	AUTO_NETLINK struct mnl_socket *netlink = link_open();
	const struct veth_end packed = { "outlet", MIDDLE_OUTLET_INDEX, OUTLET_MTU, .queues = 1,
					 .namespace_fd = here };
	const struct veth_end unpacked = { "inlet", MIDDLE_INLET_INDEX, OUTLET_MTU, .queues = 1,
					   .namespace_fd = here };
	int error;

	if (!netlink)
		return -EIO;
	error = link_add_veth(netlink, &packed, &unpacked);
	if (!error)
		error = netlink_set_up(netlink, MIDDLE_INLET_INDEX, 0);
	if (!error)
		error = netlink_set_up(netlink, MIDDLE_OUTLET_INDEX, 0);
	return error ? lab_fail_with(-error, "cannot make the veth pair of the delay line") : 0;
}

int outlet_open(void)
{
	const struct sockaddr_in group = { .sin_family = AF_INET,
					   .sin_port = htons(PORT),
					   .sin_addr.s_addr = htonl(GROUP) };
	const int index = MIDDLE_OUTLET_INDEX;
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &index, sizeof(index)) < 0 ||
	    connect(fd, (const struct sockaddr *)&group, sizeof(group)) < 0)
		return lab_fail_errno("cannot open a socket for the delay line");
	return take_fd(&fd);
}

void outlet_flush(struct outlet *outlet)
{
	/* What the kernel refuses is lost, as on a link that is down. */
	if (outlet->used)
		send(outlet->socket, outlet->bytes, outlet->used, 0);
	outlet->used = 0;
}

static void use_segment(struct outlet *outlet, uint16_t segment)
{
	const int size = segment;

	outlet_flush(outlet);
	outlet->segment = segment;
	setsockopt(outlet->socket, SOL_UDP, UDP_SEGMENT, &size, sizeof(size));
}

void outlet_put(struct outlet *outlet, uint32_t host, const uint8_t *frame, uint32_t length)
{
	const struct middle_label label = { .host = (uint16_t)host, .length = (uint16_t)length };
	const size_t needed = sizeof(label) + length;

	if (needed > LONG_SEGMENT)
		return;
	if (needed > outlet->segment)
		use_segment(outlet, needed > USUAL_SEGMENT ? LONG_SEGMENT : USUAL_SEGMENT);
	if (outlet->used + outlet->segment > sizeof(outlet->bytes))
		outlet_flush(outlet);
	memcpy(outlet->bytes + outlet->used, &label, sizeof(label));
	memcpy(outlet->bytes + outlet->used + sizeof(label), frame, length);
	outlet->used += outlet->segment;
}
