# shellcheck shell=bash
script 'lab up switch:4'
script 'lab up router:3'
script nsenter
spinet lab down
spinet lab up pair
ln -s /bin/true program
script 'lab mpirun'
spinet lab status --json >report
block '"topology"' | grep -o '"[a-z0-9]*":' | shows report
not_run 'make run-net' 'it starts a test of this very suite'
not_run 'tests/guest/run' 'it boots a guest; guest/lab does that'
