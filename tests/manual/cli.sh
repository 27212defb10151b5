# shellcheck shell=bash
not_run 'spinet attach NAME' 'a synopsis'
