# shellcheck shell=bash
not_run 'interface -> entry' 'a diagram'
