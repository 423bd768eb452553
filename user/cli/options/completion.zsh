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

# The command line that kprof is to run.
_kprof_program() {
	if [[ $words[1] == -- ]] && ((CURRENT > 1)); then
		shift words
		((CURRENT--))
	fi
	_normal
}
