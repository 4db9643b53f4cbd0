#!/usr/bin/env bash
# ./dev on other distributions, with an apt-get that only says that it was called.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../../scripts/lib.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '#!/bin/sh\necho apt-get was called\nexit 1\n' >"$work/apt-get"
printf '#!/bin/sh\nexec "$@"\n' >"$work/sudo"
printf '#!/bin/sh\nexit 1\n' >"$work/dpkg-query"
chmod +x "$work"/*

# build_on LINE...: what `./dev build` prints where /etc/os-release has those lines.
build_on() {
  printf '%s\n' "$@" >"$work/os-release"
  PATH=$work:$PATH FUSEBOARD_OS_RELEASE=$work/os-release ./dev build 2>&1 || true
}
installs() { [[ $(build_on "$@") == *"apt-get was called"* ]]; }
refuses() {
  local said
  said=$(build_on "PRETTY_NAME=\"$1\"" "${@:2}")
  [[ $said == *"$1 is too old"*"./dev worker"* && $said != *apt-get* ]]
}

echo 1..7
expect "Ubuntu 22.04 is refused" refuses "Ubuntu 22.04.5 LTS" ID=ubuntu VERSION_CODENAME=jammy
expect "Ubuntu 20.04 is refused" refuses "Ubuntu 20.04.6 LTS" ID=ubuntu VERSION_CODENAME=focal
expect "Debian 11 is refused" refuses "Debian GNU/Linux 11" ID=debian 'VERSION_CODENAME="bullseye"'
expect "Mint 21 is refused" refuses "Linux Mint 21.3" VERSION_CODENAME=virginia UBUNTU_CODENAME=jammy
expect "Ubuntu 24.04 installs" installs ID=ubuntu VERSION_CODENAME=noble
expect "Debian 12 installs" installs ID=debian VERSION_CODENAME=bookworm
expect "a release yet to come installs" installs ID=debian
((failures == 0))
