# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# Bash completion. Commands and options come from --help, so they cannot fall behind.

_fiscope_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_fiscope() {
	local fiscope=$1 word=$2 before=$3 command=${COMP_WORDS[1]}
	COMPREPLY=()
	if [ "$COMP_CWORD" = 1 ]; then
		_fiscope_offer "--help --version $("$fiscope" --help | awk '/^  [a-z]/ { print $1 }')"
	elif [ "$command" = rules ] && [ "$COMP_CWORD" = 2 ]; then
		_fiscope_offer "check apply list clear"
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		[ "$before" != -- ] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
	elif [ "$before" = --hooks ]; then
		_fiscope_offer "perf trace steer sniff"
	elif [[ $word == -* ]]; then
		_fiscope_offer "--help $("$fiscope" "$command" --help 2>/dev/null |
			grep -oE -- '--[a-z][a-z-]*')"
	fi
}

complete -o default -F _fiscope fiscope
