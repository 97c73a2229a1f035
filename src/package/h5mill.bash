# Completion of h5mill's commands, options and files. It needs nothing but bash 4.
# shellcheck shell=bash

_h5mill() {
    # operands[COMMAND] is file, settings or none.
    # options[COMMAND OPTION] is flag, file, setting, other, or "words" and the choices.
    local -A operands options
    # <the rows of src/cli/tables.c>

    # Bash also cuts words at = and :, so those pieces are joined again. `typed` is the last piece
    # up to the cursor, which is all that a completion replaces.
    local typed=$2 rest=${COMP_LINE:0:COMP_POINT} words=() piece
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ $rest == [[:space:]]* ]] || ((${#words[@]} == 0)); then
            rest=${rest#"${rest%%[![:space:]]*}"}
            words+=('')
        fi
        words[${#words[@]} - 1]+=${rest:0:${#piece}}
        rest=${rest:${#piece}}
    done

    local current=${words[${#words[@]} - 1]} command='' helps='' ended='' given=0 due='' word key
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ -n $due ]]; then
            due=''
        elif [[ -z $ended && $word == -- ]]; then
            ended=1
        elif [[ -z $ended && $word == -?* ]]; then
            # Before the command, an option may belong to any.
            for key in "${!options[@]}"; do
                [[ $key == ${command:-*}" $word" && ${options[$key]} != flag ]] && due=${options[$key]}
            done
        elif [[ -n $command ]]; then
            given=$((given + 1))
        elif [[ $word == help ]]; then
            helps=1
        else
            for key in "${!operands[@]}"; do
                [[ $word == "$key" ]] && command=$key
            done
            [[ -n $command ]] || return 0
        fi
    done

    if [[ -z $due$ended && $current == --*=* ]]; then
        due=other
        for key in "${!options[@]}"; do
            [[ $key == ${command:-*}" ${current%%=*}" ]] && due=${options[$key]}
        done
        current=${current#*=}
    fi
    if [[ -z $due ]]; then
        if [[ -z $ended && $current == -* ]]; then
            due=option
        elif [[ -z $command ]]; then
            due="words ${!operands[*]}"
            [[ -n $helps ]] || due+=' help'
        elif [[ -z $helps ]]; then
            case ${operands[$command]}:$given in
            file:0) due='file' ;;
            settings:0) ;;
            settings:*) due=setting ;;
            *) due=option ;;
            esac
        fi
    fi

    local choices=()
    case $due in
    words*) read -ra choices <<<"${due#words}" ;;
    option)
        for key in "${!options[@]}"; do
            [[ $key == "$command "* ]] && choices+=("${key#* }")
        done
        ;;
    # Readline quotes names and descends into folders. After FILE: a dataset is due, not a file.
    file) [[ $current == *:"$typed" ]] || compopt -o default ;;
    setting) [[ $current != *=* || $current == *:"$typed" ]] || compopt -o default ;;
    esac
    COMPREPLY=()
    for word in ${choices[@]+"${choices[@]}"}; do
        [[ $word == "$current"* ]] && COMPREPLY+=("${word:${#current}-${#typed}}")
    done
    return 0
}

complete -F _h5mill h5mill
