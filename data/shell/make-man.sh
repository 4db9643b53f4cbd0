#!/usr/bin/env bash
# make-man.sh FUSEBOARD TEMPLATE: prints the man page, with each command as its --help gives it.
set -euo pipefail

sed '/^@COMMANDS@$/,$d' "$2"
for command in $("$1" --help | sed -n 's/^  fuseboard \([a-z]\+\) .*/\1/p'); do
  LC_ALL=C.UTF-8 "$1" help "$command" | sed -E -n '
    s/\\/\\e/g; s/-/\\-/g; s/…/.../g
    s/^  (fuseboard .*)/.SS "\1"/p
    4s/.*/\\\&&./p
    /\\-\\-help/d
    s/^  (\\-[^ ]*( \\-[^ ]+)?)  +(.*)/.TP\n.B \1\n\\\&\3/p'
done
sed '1,/^@COMMANDS@$/d' "$2"
