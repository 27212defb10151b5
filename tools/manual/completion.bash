#!/bin/bash
# Completion for spinet, on top of bash-completion. The build appends the tables:
#   _spinet_describe PATH       sets options, subcommands, operands, choices and verbatim_after
#   _spinet_shipped_functions

_spinet_words() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# $1 is what --help calls the value, or its choices: "a|b|".
_spinet_value() {
	case $1 in
	*'|'*) _spinet_words "${1//|/ }" ;;
	FILE.c) _filedir c ;;
	FILE* | *_FILE | OBJECT | OUTPUT) _filedir ;;
	FUNCTION)
		_spinet_words "${_spinet_shipped_functions-}"
		_filedir '@(c|o)'
		;;
	IFACE*) _spinet_words "$(command sed -n 's/^ *\([[:alnum:]_.@-]*\):.*/\1/p' /proc/net/dev)" ;;
	GROUP) mapfile -t COMPREPLY < <(compgen -g -- "$cur") ;;
	CLANG) mapfile -t COMPREPLY < <(compgen -c -- "${cur:-clang}") ;;
	esac
}

# Completes operand number $1, from 0, of a usage such as "NAME [FILE...]" or "ENTRY a | b NAME".
_spinet_operand() {
	local -i number=$1 last i
	local -a usage
	local alternatives=

	read -ra usage <<<"${operands//[][]/}"
	last=$((${#usage[@]} - 1))
	for ((i = 1; i < ${#usage[@]} - 1; i++)); do
		[[ ${usage[i]} == '|' ]] || continue
		[[ $alternatives ]] || last=$((i - 1))
		alternatives+="|${usage[i + 1]}"
	done
	((last >= 0)) || return 0
	usage[last]+=$alternatives
	[[ ${usage[last]} == *... ]] && ((number > last)) && number=last
	((number > last)) || _spinet_value "${usage[number]}"
	_spinet_words "$choices"
}

# The words from number $1 on are another program's.
_spinet_other_command() {
	local -i offset=0 joined i

	# COMP_WORDS is also split at '=' and ':'.
	for ((i = 0; i < $1; i++)); do
		for ((joined = 0; joined < ${#words[i]}; offset++)); do
			((joined += ${#COMP_WORDS[offset]}))
		done
	done
	_command_offset "$offset"
}

_spinet() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev cword split path=spinet subcommands operands choices
	local -i verbatim_after count=0 has_options=1 i
	local -a words
	local -A options

	_init_completion -s -n : || return
	_spinet_describe "$path"
	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} && "$subcommands " == *" ${words[i]} "* ]] && ((count == 0)); then
			path+=" ${words[i]}"
			_spinet_describe "$path"
		elif ((has_options)) && [[ ${words[i]} == -- ]]; then
			has_options=0
		elif ((has_options)) && [[ ${words[i]} == -?* ]]; then
			[[ ${options[${words[i]}]-} ]] && i+=1
		elif ((++count == verbatim_after)); then
			[[ ${words[i + 1]} == -- ]] && ((i + 1 < cword)) && i+=1
			_spinet_other_command $((i + 1))
			return
		fi
	done

	if ((i > cword)) || [[ $split == true ]]; then
		_spinet_value "${options[$prev]-}"
	elif ((has_options)) && [[ $cur == -* ]]; then
		_spinet_words "${!options[*]}"
	else
		((count)) || _spinet_words "$subcommands"
		_spinet_operand "$count"
	fi
}

complete -F _spinet spinet
