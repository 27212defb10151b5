# shellcheck shell=bash
not_run 'tools/bootstrap demo' 'it is what runs these tests; install/fresh runs the demo'
block '#include' >bytes.c
script 'attach bytes' >out
grep -qw "$(stat -c %s /bin/bash)" out
