# shellcheck shell=bash
# Completion for tpuctl and tpud. Verbs, flags and values all come from the program's own --help.

# _tpud_names SECTION HELP: the verbs or the flags that a section of the help lists.
_tpud_names() {
    sed -nE "/^$1:/,/^\$/ s/^  ([a-z-]+(, ?[a-z-]+)*).*/\1/p" <<<"$2" | tr -s ', ' '\n'
}

# _tpud_values PLACEHOLDER MEANING: the words that a flag or an argument takes. Nothing leaves it to file names.
_tpud_values() {
    local list='([a-z_]+, )+[a-z_]+ or [a-z_]+'
    if [[ $1 == DEVICE ]]; then
        timeout 2 "$program" "${socket[@]}" --json list 2>/dev/null | grep -oP '"name": ?"\K[a-z]+\d+(?=")'
    elif [[ $2 =~ ^$list ]]; then
        echo "${BASH_REMATCH[0]/ or / }" | tr -d ,
    fi
}

_tpud() {
    local program=${1/#\~/$HOME} current=$2 previous=$3
    local help flags word placeholder='' meaning words='' verbs=() socket=() i
    help=$("$program" --help 2>/dev/null) || return
    flags=$help

    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == -- ]] && declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
            return
        elif [[ $word == --socket ]]; then
            socket=(--socket "${COMP_WORDS[i + 1]}")
        elif _tpud_names Verbs "$help" | grep -qxFe "$word"; then
            verbs+=("$word")
            help=$("$program" "${verbs[@]}" --help 2>/dev/null)
            flags+=$'\n\n'$help
        fi
    done

    if [[ $previous =~ ^--[a-z0-9-]+$ ]]; then
        read -r placeholder meaning < <(sed -nE "s/ REQUIRED//; s/^  $previous ([A-Z])/\1/p" <<<"$flags")
    fi
    if [[ $placeholder ]]; then
        words=$(_tpud_values "$placeholder" "$meaning")
    elif [[ $current == -* ]]; then
        words=$(sed -nE 's/^  (-.,)?(--[a-z0-9-]+).*/\2/p' <<<"$flags" | sort -u)
    else
        words=$(_tpud_names Verbs "$help")
        while read -r placeholder meaning; do
            words+=" $(_tpud_values "$placeholder" "$meaning")"
        done < <(sed -nE 's/ REQUIRED//; /^Arguments:/,/^$/ s/^  //p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _tpud tpuctl tpud
