# shellcheck shell=bash
# Completion for fuseboard. It reads the commands and options from --help, so it never lags.

_fuseboard() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
  # Bash cuts --to=svg into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  case $before in
    --to) choices='frontend-json frontend-json-1 python cpp torch onnx svg png fuseboard' ;;
    --engines) choices='cudnn fastest cudnn-only as-written' ;;
    --recipe) choices='w8a16 w4a16 fp8 fp8-block mxfp8 mxfp4 nvfp4' ;;
    --device) choices='auto cpu cuda' ;;
    --target) choices=h200 ;;
    *)
      if ((COMP_CWORD == 1)); then
        choices="--help --version $("$1" --help | sed -n 's/^  fuseboard \([a-z]\+\) .*/\1/p')"
      elif [[ $word == -* ]]; then
        choices=$("$1" help "${COMP_WORDS[1]}" | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _fuseboard fuseboard
