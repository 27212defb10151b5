# shellcheck shell=bash
script 'examples/pi'
spinet lab up switch:4
block 'slots=2' >hostfile
program spinet_group_open \
	'struct spinet_hosts *hosts; struct spinet_group *group;
#define my_share() 1
#define compute_something_else() check(!spinet_group_wait(group, reduction, PATIENCE_NS) && *sum == 3); return 0' ''
on n0 ./sample &
first=$!
on n1 ./sample &
on n2 ./sample
wait "$first"
wait $!
not_run 'members disagree' 'net/group_failures provokes these errors'
for host in n1 n2 n3; do
	on "$host" spinet recv "$host.copy" &
done
on n0 spinet recv n0.copy &
on n0 spinet send @hostfile LICENSE
wait
cmp n3.copy LICENSE
