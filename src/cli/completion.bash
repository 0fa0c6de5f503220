# Completion for infermeter in bash and zsh. It asks the command, so it is never out of date.
if [ -n "${ZSH_VERSION-}" ]; then
  (( $+functions[compdef] )) || { autoload -U compinit && compinit; }
  autoload -U bashcompinit && bashcompinit
fi

_infermeter() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
  local before= offers=
  if [ "$COMP_CWORD" -eq 1 ]; then
    offers="$("$program" --help | sed -n '/^Examples/q; s/^  \([a-z]*\) .*/\1/p') --help --version"
  elif [[ $word == -* ]]; then
    offers=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-h,\)\?\(--[a-z-]*\).*/\2/p')
  else
    # An axis takes a comma list.
    [[ $word == *,* ]] && before=${word%,*},
    case "$command ${COMP_WORDS[COMP_CWORD - 1]}" in
      *" --runtime") offers=$("$program" completion --runtimes) ;;
      *" --precision") offers="fp32 fp16 bf16 tf32" ;;
      *" --status") offers="ok failed invalid" ;;
      *" -"*) ;;
      "run "* | "compare "* | "sweep "* | "layers "* | "inspect "* | "compile "* | "networks "*)
        [ -n "$word" ] && ! ls -d -- "$word"* >/dev/null 2>&1 && offers=$("$program" completion --networks) ;;
    esac
  fi
  COMPREPLY=($(compgen -P "$before" -W "$offers" -- "${word##*,}"))
}

# With nothing to offer, the shell completes file names.
complete -o default -F _infermeter infermeter
