# shellcheck shell=bash
only_parse 'bench --quick' 'these take many minutes; net/bench runs each briefly'
briefly='s/bench pktgen/& --rounds 1 --packets 100/'
cp examples/handlers/totals.c mine.c
block 'bench pktgen --function' | sed "$briefly" >commands
script_of commands

spinet lab up pair
block 'peer#' | sed "$briefly; s/^peer#/n1#/; s/^sender#/n0#/; s/eth1/eth0/; s/192.0.2.7/n1/" >commands
session_of commands
