# shellcheck shell=bash
spinet lab up pair
program_of /dev/null 'begin(NULL);' ''
mv sample my-program
script 'reserve demo' n0
cd -P examples/handlers || exit
script '--for-jobs' n0
