# shellcheck shell=bash
spinet lab up pair
on n0 spinet unload
script 'spinet doctor eth0' n0
on n0 spinet unload
on n0 ip link set eth0 down
fails_with 'it is down' on n0 spinet doctor eth0
on n1 spinet unload
on n0 ip link set eth0 up mtu 9000
on n1 ip link set eth0 mtu 9000
fails_with 'MTU 9000' on n0 spinet load eth0 --engine native
not_run dispatcher 'it needs Linux 6.1; guest/neighbours runs it there'
