# shellcheck shell=bash
spinet lab up pair
script 'attach totals' n1
on n1 spinet detach totals
script 'attach elf' n1
on n1 spinet recv copy &
on n0 spinet send n1 /bin/true
wait $!
