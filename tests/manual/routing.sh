# shellcheck shell=bash
not_run 'lab up slimfly:5' 'fifty nodes take too long; net/routing_long runs it'
