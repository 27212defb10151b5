# shellcheck shell=bash
not_run 'spinet load eth0' 'it needs a NIC; guest/offload runs it on simulated ones'
not_run 'wire -> NIC' 'a diagram'
cp "$SPINET_SOURCE/tests/net/handlers/ticket.c" .
session 'offload ticket.c'
