#!/usr/bin/env bash
# Print the path of a given Python version, from PATH or pyenv, or else fetched from conda-forge into build/.
set -euo pipefail
version=$1
fetched=$PWD/build/python$version
for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python "$fetched/bin/python"; do
  if "$python" -c 'import sys; print(sys.executable)' 2>/dev/null; then exit 0; fi
done
micromamba create --yes --quiet --prefix "$fetched" --override-channels --channel conda-forge "python=$version" >&2
echo "$fetched/bin/python"
