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

too_old() {
  die "$1 is too old: Fuseboard needs GLib 2.74, which Debian has from 12 on and Ubuntu from 24.04.
\`./dev worker\` builds the command line and the worker here, without root, on conda-forge's
libraries. An editor on another machine can then use this one through --via."
}

# Stops on a release of Debian or Ubuntu, or one made from them, whose packages will not do.
check_distribution() {
  local file=${FUSEBOARD_OS_RELEASE:-/etc/os-release} name codenames
  [[ -r $file ]] || return 0
  # shellcheck source=/dev/null
  name=$(source "$file" && echo "${PRETTY_NAME:-This distribution}")
  codenames=$(sed -n 's/^[A-Z]*_CODENAME=//p' "$file")
  if grep -qwE 'stretch|buster|bullseye|xenial|bionic|focal|hirsute|impish|jammy' <<<"$codenames"; then
    too_old "$name"
  fi
}

# list_packages LIST: the names in scripts/packages/LIST.txt, one to a line.
list_packages() { sed 's/ *#.*//; /^$/d' "scripts/packages/$1.txt"; }

# install_packages LIST...: the Debian packages of those lists that are missing.
install_packages() {
  local list package wanted=() missing=()
  check_distribution
  for list; do
    mapfile -t -O "${#wanted[@]}" wanted < <(list_packages "$list")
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
  pkg-config --atleast-version=2.74 glib-2.0 || too_old "This machine's GLib, if it has one,"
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

# expect NAME COMMAND...: prints a test case, and counts it in $failures if the command fails.
failures=0
expect() {
  if "${@:2}" >&2; then
    echo "ok - $1"
  else
    echo "not ok - $1"
    failures=$((failures + 1))
  fi
}
