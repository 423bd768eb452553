# Completion for kprof, from `kprof help --fish-completion`.

# Whether the cursor is among the options of that command. Options alone are those of record.
function __kprof_in
    set -l words (commandline -opc)
    contains -- -- $words; and return 1
    if string match -q -- '-*' "$words[2]"; or not set -q words[2]
        test $argv[1] = record
    else
        test $argv[1] = $words[2]
    end
end

function __kprof_at_word
    test (count (commandline -opc)) -eq $argv[1]
end

# The command line that kprof is to run.
function __kprof_program
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    set -l line (string escape -- $words) (commandline -ct | string collect; or echo)
    complete -C"$line"
end

# What may follow KIND: in an event. Only root may read the tracepoints.
function __kprof_probes
    set -l word (commandline -ct | string replace -r -- '^(--event=|-e)' '')
    set -l parts (string split -m 1 -- : $word); or return
    switch $parts[1]
        case kprobe
            awk -v word=$parts[2] \
                '$2 ~ /[tT]/ && index($3, word) == 1 { print "kprobe:" $3 }' /proc/kallsyms
        case uprobe
            set -l files $parts[2]*
            string replace -r -- '^' uprobe: (path filter -d -- $files)/ (path filter -f -- $files)
        case '*'
            cat /sys/kernel/tracing/available_events 2>/dev/null
    end
end

complete -c kprof -e
complete -c kprof -n '__kprof_at_word 1' -l version -d 'print the version'
complete -c kprof -n 'contains -- -- (commandline -opc)' -f -a '(__kprof_program)'
