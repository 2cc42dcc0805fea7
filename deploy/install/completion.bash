# shellcheck shell=bash
# Commands, options and tools are read from --help at each Tab, so they are always the program's own.

_podprof() {
    local program=${1/#\~/$HOME} word=$2 command=${COMP_WORDS[1]} words=
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help | awk '/^  [a-z]/ { print $1 }')"
    elif [[ $word == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    elif [[ $command == tool ]] && ((COMP_CWORD == 2)); then
        words=$("$program" tool --help | sed -nE '/^Tools:/,/^$/s/^  ([a-z_]+).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _podprof podprof
