# shellcheck shell=bash
not_run 'bench --quick' 'these take many minutes; net/bench runs each briefly'
not_run 'bench pktgen --function' 'net/pktgen runs it briefly'
not_run 'peer#' 'it floods a real link; net/pktgen runs it between namespaces'
