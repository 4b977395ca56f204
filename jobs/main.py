"""The file to hand to spark-submit. It takes the same arguments as `decant`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    if (folder.parent / "decant/jobs").is_dir():
        # In a checkout. Python put this folder first on the path, where its modules would hide others.
        sys.path[0] = str(folder.parent)
    try:
        from decant.jobs.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"decant: {sys.executable} lacks {error.name}. Set PYSPARK_PYTHON to a Python that has spark-decant.")
    sys.exit(main())
