# shellcheck shell=bash
session 'lab up pair'
block SPIN_DEPOSIT >tally.c
session 'check tally.c'
block 'struct tally' >tally.c
session 'urandom >data'
session 'longest=4096'
session '>wrong.c'
[[ $(on n1 spinet state files | xargs) == 'messages: 1 segments: 711 bytes: 1000000' ]]
session 'attach datagrams'
session 'attach shout'
session 'attach pong'
session 'lab down'
