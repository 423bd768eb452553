# Completion for kprof, from `kprof help --bash-completion`.
# shellcheck shell=bash

# _kprof_offer WORD [-A ACTION | -W WORDS]
_kprof_offer() {
	if [[ $3 == pid ]]; then
		set -- "$1" -W "$(cd /proc && echo [0-9]*)"
	elif [[ $3 == file || $3 == directory ]]; then
		compopt -o filenames 2>/dev/null
	fi
	mapfile -t COMPREPLY < <(compgen "$2" "$3" -- "$1")
}

# _kprof_offer_probe KIND WORD: what may follow "KIND:". Only root may read the tracepoints.
_kprof_offer_probe() {
	if [[ $1 == kprobe ]]; then
		mapfile -t COMPREPLY < <(awk -v word="$2" \
			'$2 ~ /[tT]/ && index($3, word) == 1 { print $3 }' /proc/kallsyms)
	elif [[ $1 == uprobe ]]; then
		_kprof_offer "$2" -A file
	else
		_kprof_offer "$2" -W "$(sed -n "s/^${1//[^[:alnum:]_]/}://p" \
			/sys/kernel/tracing/available_events 2>/dev/null)"
	fi
}

_kprof() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} options verbs runs_program value i
	COMPREPLY=()
	[[ $command == -* ]] && command=record
	_kprof_describe_command "$command"
	if ((COMP_CWORD == 1)); then
		[[ $word == -* ]] || _kprof_describe_command help
		[[ $word == -* ]] && verbs="$options --version"
		_kprof_offer "$word" -W "$verbs"
		return
	fi
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if [[ $runs_program ]] && ((i + 1 == COMP_CWORD)) && [[ $word != */* ]]; then
			_kprof_offer "$word" -A command
		else
			_kprof_offer "$word" -A file
		fi
		return
	done
	# bash splits KIND:NAME and --name=value into three words each.
	[[ $word == : ]] && i=$((COMP_CWORD - 1)) || i=$((COMP_CWORD - 2))
	if ((i > 1)) && [[ ${COMP_WORDS[i + 1]} == : && ${COMP_WORDS[i - 1]} =~ ^(-e|--event)$ ]]; then
		_kprof_offer_probe "${COMP_WORDS[i]}" "${word#:}"
		return
	fi
	if [[ $word == = ]]; then
		word=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if _kprof_describe_value "$command $previous"; then
		_kprof_offer "$word" "${value[@]}"
	elif [[ $word == -* ]]; then
		_kprof_offer "$word" -W "$options"
	elif [[ $verbs ]] && ((COMP_CWORD == 2)); then
		_kprof_offer "$word" -W "$verbs"
	else
		_kprof_offer "$word" -A file
	fi
}

complete -F _kprof kprof
