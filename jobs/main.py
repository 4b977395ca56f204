"""The file to hand to spark-submit. It takes the same arguments as `decant`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    if folder.name == "jobs":
        # Python put the package's own folder first, where its modules would hide others of the same name.
        sys.path[0] = str(folder.parent)
    try:
        from jobs.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"decant: {sys.executable} lacks {error.name}. Set PYSPARK_PYTHON to a Python that has spark-decant.")
    sys.exit(main())
