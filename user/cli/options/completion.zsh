#compdef kprof
# Completion for kprof, from `kprof help --zsh-completion`.

_kprof() {
	local command=record curcontext=$curcontext
	local -a specs summaries
	if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
		_kprof_describe_commands
		_describe -t commands 'kprof command' summaries
		return
	fi
	if [[ $words[2] != -* ]]; then
		command=$words[2]
		shift words
		((CURRENT--))
	elif ((CURRENT == 2)); then
		specs=('--version[print the version]')
	fi
	curcontext=${curcontext%:*:*}:kprof-$command:
	_kprof_describe_command $command && _arguments -s -S : $specs
}

# One of the words in the last argument, or what may follow KIND:. Only root may read the tracepoints.
_kprof_event() {
	local kind=${PREFIX%%:*}
	if ! compset -P 1 '*:'; then
		compadd -- ${=argv[-1]}
	elif [[ $kind == kprobe ]]; then
		compadd -- $(awk -v word=$PREFIX \
			'$2 ~ /[tT]/ && index($3, word) == 1 { print $3 }' /proc/kallsyms)
	elif [[ $kind == uprobe ]]; then
		_files
	else
		compadd -- $(sed -n "s/^${kind//[^[:alnum:]_]/}://p" \
			/sys/kernel/tracing/available_events 2>/dev/null)
	fi
}

# The command line that kprof is to run.
_kprof_program() {
	if [[ $words[1] == -- ]] && ((CURRENT > 1)); then
		shift words
		((CURRENT--))
	fi
	_normal
}
