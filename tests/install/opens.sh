#!/usr/bin/env bash
# opens.sh PROGRAM GRAPH: checks, on the current display, that PROGRAM opens a window on GRAPH and
# starts the worker that lies beside it.
set -euo pipefail

home=$(mktemp -d)
HOME=$home XDG_CACHE_HOME='' XDG_CONFIG_HOME='' XDG_DATA_HOME='' XDG_STATE_HOME='' GTK_A11Y=none \
  GSK_RENDERER=cairo GDK_BACKEND=x11 G_DEBUG=fatal-criticals "$1" "$2" >&2 &
editor=$!
trap 'kill $editor 2>/dev/null || true; wait; rm -rf "$home"' EXIT

worker=$(dirname "$(readlink -f "$1")")/fuseboard-worker
has_worker() {
  local child
  for child in $(pgrep -P $editor); do
    [[ $(readlink "/proc/$child/exe") != "$worker" ]] || return 0
  done
  return 1
}

for _ in {1..600}; do
  kill -0 $editor
  if xdotool search --onlyvisible --name "$(basename "$2" .fuse.json)" >/dev/null && has_worker; then
    # Long enough for the first results to be drawn, and for a fault in that to show.
    sleep 3
    kill -0 $editor && has_worker
    exit
  fi
  sleep 0.2
done
echo "No window with a worker appeared." >&2
exit 1
