# shellcheck shell=bash
not_run 'spinet-static' 'it needs an installation; install/fresh runs both lines on one'
spinet lab up pair --no-load
printf %032d 1 >secret
chmod 600 secret
block SPINET_INTERFACES | sed 's/ eth1//; s|/etc/spinet.secret|secret|; s/hpc/root/' >defaults
# shellcheck disable=SC2016 # as the unit expands them
on n0 bash -ec '. ./defaults; spinet load $SPINET_LOAD_OPTIONS $SPINET_INTERFACES'
block ExecStartPost | sed -n 's/^ExecStartPost=//p' >commands
script_of commands n0
on n0 spinet detach pong
