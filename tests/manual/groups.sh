# shellcheck shell=bash
script 'examples/pi'
spinet lab up switch:4
block 'slots=2' >hostfile
program spinet_group_open \
	'struct spinet_hosts *hosts; struct spinet_group *group;
#define my_share() 1
#define compute_something_else()
#define spinet_endpoint_close(endpoint) check(*sum == 3), spinet_endpoint_close(endpoint)' 'return 0;'
run_everywhere n0 n1 n2
for host in n1 n2 n3; do
	on "$host" spinet recv "$host.copy" &
done
on n0 spinet recv n0.copy &
on n0 spinet send @hostfile LICENSE
wait
cmp n3.copy LICENSE
