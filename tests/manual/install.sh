# shellcheck shell=bash
not_run 'spinet-static' 'install/fresh runs both'
not_run SPINET_INTERFACES 'install/fresh runs the unit with such a file'
not_run ExecStartPost 'it needs a running systemd'
