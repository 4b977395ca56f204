#!/bin/sh
# Runs this machine's Python with the packed libraries ahead of its own. Spark supplies pyspark.
# The libraries hold native code, so only Python @VERSION@ will do.
python=${DECANT_PYTHON:-python@VERSION@}
if ! command -v "$python" >/dev/null; then
    echo "decant: this environment needs Python @VERSION@, and $python was not found; set DECANT_PYTHON to its path" >&2
    exit 127
fi
libraries=$(CDPATH='' cd -- "$(dirname -- "$0")/../lib" && pwd) || exit
export PYTHONPATH="$libraries${PYTHONPATH:+:$PYTHONPATH}"
exec "$python" "$@"
