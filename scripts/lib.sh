# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.
set -euo pipefail
# shellcheck disable=SC2034 # for the scripts that take a path from the user
caller_dir=$PWD
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034
deps=$root/.deps
cd "$root"

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo. As root, run: $*"
  fi
}

# install_packages LIST...: the Debian packages of scripts/packages/LIST.txt that are missing.
install_packages() {
  local list package wanted=() missing=()
  for list; do
    mapfile -t -O "${#wanted[@]}" wanted < <(sed 's/ *#.*//; /^$/d' "scripts/packages/$list.txt")
  done
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. You need the likes of: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing with apt-get: ${missing[*]}"
  # One unreachable source fails the update, though the others may hold all that we need.
  as_root apt-get -q update >&2 || say "apt-get update failed; trying with the lists at hand."
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 \
    -o Acquire::Retries=3 install --no-install-recommends "${missing[@]}" >&2
}

# configure DIR [OPTION...]: sets up a build folder, again only if the options have changed.
configure() {
  local dir=$1 options
  pkg-config --atleast-version=2.74 glib-2.0 ||
    die "Fuseboard needs GLib 2.74, which Debian has from 12 on and Ubuntu from 24.04."
  options=("-Dnvidia_roots=$(bash scripts/cuda-roots)" "${@:2}")
  if [[ ! -f $dir/build.ninja ]]; then
    meson setup "$dir" "${options[@]}" >&2
  elif [[ $(cat "$dir/dev-options" 2>/dev/null) != "${options[*]}" ]]; then
    meson setup --reconfigure "$dir" "${options[@]}" >&2
  fi
  printf '%s\n' "${options[*]}" >"$dir/dev-options"
}

# Brings build/ up to date.
build() {
  local options=()
  [[ -z ${FUSEBOARD_WERROR:-} ]] || options+=(-Dwerror=true)
  configure build "${options[@]}"
  ninja -C build >&2
}

# run_tests DIR [ARGUMENT...]: time limits are there to catch hangs, not slow machines.
run_tests() {
  meson test -C "$1" --print-errorlogs --timeout-multiplier 6 "${@:2}"
}
