# shellcheck shell=bash
# Completion for tune. Commands, options, ops and targets come from the program itself.

# The first column of what `tune ops` or `tune targets` lists.
_tune_names() {
    "$1" "$2" --csv 2>/dev/null | sed '1d; s/,.*//'
}

_tune() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 command=tune commands words='' word
    commands=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    for word in $commands; do
        [[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} == "$word" ]] && command=$word
    done

    if [[ $previous == --target ]]; then
        words=$(_tune_names "$program" targets)
    elif [[ $current == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
    elif [[ $COMP_CWORD -eq 1 ]]; then
        words=$commands
    elif [[ $previous != -* && " tune bake best check failures inspect show " == *" $command "* ||
        $previous == "$command" && $command == run ]]; then
        words=$(_tune_names "$program" ops)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# Where there is no match, file names are offered.
complete -o default -F _tune tune
