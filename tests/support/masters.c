#include "support/masters.h"

#include "support/files.h"

void move_under(uint32_t host, const char *master)
{
	const struct lab_address own = lab_host_address(host);
	const uint8_t *mac = own.mac;

	write_text("moves", word("address flush dev " LAB_INTERFACE "\n"
				 "link set " LAB_INTERFACE " down\n"
				 "link set " LAB_INTERFACE " master %1$s\n"
				 "link set %1$s address %2$s up\n"
				 "link set " LAB_INTERFACE " up\n"
				 "address add %3$s/24 dev %1$s\n"
				 "address add %4$s/64 dev %1$s nodad\n",
				 master,
				 word("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				      mac[3], mac[4], mac[5]),
				 own.ipv4_text, own.ipv6_text));
	run_ok(host, "ip", "-batch", "moves");
}
