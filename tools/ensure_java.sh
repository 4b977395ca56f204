#!/usr/bin/env bash
# Make sure that Spark has a Java it can run on, fetching one into VENV/lib/jvm if need be.
set -euo pipefail
venv=$(cd "$1" && pwd)
home=$venv/lib/jvm

is_recent() {
  local major
  major=$("$1" -version 2>&1 | sed -nE 's/.* version "([0-9]+).*/\1/p') && [ "${major:-0}" -ge 17 ]
}

from_conda_forge() {
  local tool
  tool=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  "$tool" create --yes --quiet --prefix "$venv/java" --override-channels --channel conda-forge openjdk=17 || return 1
  ln -sfn "$venv/java/lib/jvm" "$home"
}

# Unpacking a Debian package needs no root.
from_debian() (
  command -v apt-get >/dev/null && mkdir -p "$venv/java" && cd "$venv/java" || exit 1
  apt-get download -qq openjdk-17-jre-headless || apt-get download -qq openjdk-21-jre-headless || exit 1
  dpkg-deb --extract ./*.deb . && rm ./*.deb || exit 1
  find usr/lib/jvm -lname '/etc/java-*' | while read -r link; do ln -sfn "$PWD$(readlink "$link")" "$link"; done
  ln -sfn "$(dirname "$(dirname "$(find "$PWD/usr/lib/jvm" -type f -path '*/bin/java')")")" "$home"
)

if is_recent "$home/bin/java" || is_recent "${JAVA_HOME:+$JAVA_HOME/bin/}java"; then
  exit 0
fi
echo "Spark needs Java 17 or newer; fetching one into $1."
for fetch in from_conda_forge from_debian; do
  rm -rf "$venv/java"
  if $fetch && is_recent "$home/bin/java"; then exit 0; fi
done
rm -f "$home"
cat >&2 <<'MESSAGE'
Could not fetch Java. Install it, then run this again:
  Debian, Ubuntu:  sudo apt-get update && sudo apt-get install default-jre-headless
  Fedora, RHEL:    sudo dnf install java-21-openjdk-headless
  macOS:           brew install --cask temurin@17
MESSAGE
exit 1
