# shellcheck shell=bash
spinet lab up pair
cp examples/handlers/totals.c sums.c
script '--budget 2us' n1
session 'check count'
not_run 'sudo spinet top' 'it runs until it is ended; net/top checks what it shows'
not_run 'totals payload' 'the same, and net/trace'
not_run 'tshark -X' 'net/capture runs both'
