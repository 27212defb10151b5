# shellcheck shell=bash
# On a busy machine, a member may be silent for longer than the default allows.
block 'lab up switch:3' | sed 's/spinet order /&--silence 20s /' >commands
script_of commands >out
[[ $(grep -c '^n[0-2] [1-3]$' out) == 9 ]]
spinet lab up switch:3
program spinet_ordered_open 'int heard = 0; SPINET_OPTIONS(spinet_ordered_options, patient, .silence_ns = 20e9);
#define spinet_ordered_open(hosts, defaults, member) spinet_ordered_open(hosts, &patient, member)
#define apply(rank, data, length) if (!memcmp(data, "hello", length) && ++heard == 3) break' 'return heard != 3;'
run_everywhere n0 n1 n2
