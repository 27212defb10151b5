# shellcheck shell=bash
not_run 'mpirun -n 8' 'it needs a cluster; the next is the same on a lab'
script 'mpicc -O2' >out 2>&1
block 'summary of' | shows out
