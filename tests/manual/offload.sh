# shellcheck shell=bash
only_parse 'spinet load eth0' 'it needs a NIC; guest/offload runs it on simulated ones'
block 'spinet load eth0' | grep 'any machine' >anywhere
script_of anywhere
cp "$SPINET_SOURCE/tests/net/handlers/ticket.c" .
session 'offload ticket.c'
