"""Unpack one scenario of stored.tar.gz, as if its runs had taken place in the test's folder."""

import hashlib
import os
import tarfile
from pathlib import Path


def unpack(scenario, root, database=""):
    def digest(folder):
        state = f"state/{folder[1]}.clean" if database else f"{'in' if 'in_place' in scenario else 'out'}/_decant"
        return hashlib.sha256(f"file:{folder[0]}/{state}".encode()).hexdigest()[:12]

    then, now = (f"/tmp/format-1/{scenario}", f"old_{scenario}"), (str(root), database)

    def moved(text):
        for old, new in ((digest(then), digest(now)), *zip(then, now, strict=True)):
            text = text.replace(old, new)
        return text

    with tarfile.open(Path(__file__).with_name("stored.tar.gz")) as archive:
        for member in (member for member in archive if member.name.startswith(f"{scenario}/")):
            path, content = root / moved(member.name.removeprefix(f"{scenario}/")), archive.extractfile(member).read()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(moved(content.decode()).encode() if path.suffix == ".json" else content)
            os.utime(path, (member.mtime, member.mtime))
