"""Give a new file the mode, owner, group and ACL of the files that it replaces."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any, NamedTuple

from py4j.protocol import Py4JJavaError

from decant.jobs.errors import UsageError
from decant.jobs.storage.store import LOCAL, Store, store_of

_POSIX_ACL = "system.posix_acl_access"


class Access(NamedTuple):
    mode: int
    owner: Any
    group: Any
    acl: Any
    store: str  # Owners and groups mean nothing on another.


def strictest_access(store: Store, paths: Sequence[str]) -> Access | None:
    """Rows of several files may come to share one, so where those differ, only what they all allow counts."""
    if not paths:
        return None
    system, location = store.locate(paths[0])
    if not system.hasPathCapability(location, "fs.capability.paths.permissions"):  # An object store has none.
        return None
    found = [_files_at(store, path).access(path) for path in paths if store_of(path) == store_of(paths[0])]
    strictest = min(found, key=lambda access: (access.mode.bit_count(), not access.acl))
    return strictest._replace(mode=reduce(and_, (access.mode for access in found)))


def restrict_folder(store: Store, folder: str, access: Access) -> None:
    """Keep those who cannot read some files out of a folder that is about to hold their rows."""
    if not access.mode & stat.S_IROTH and store_of(folder) == access.store:
        store.make_folder(folder)
        # With an ACL, the group's bits are only its mask.
        mode = 0o700 if access.acl else 0o700 | access.mode | (access.mode & 0o444) >> 2
        grant(store, folder, _files_at(store, folder).access(folder)._replace(mode=mode, group=access.group))


def grant(store: Store, path: str, wanted: Access) -> None:
    files = _files_at(store, path)
    if store_of(path) != wanted.store or (present := files.access(path)) == wanted:
        return
    with suppress(PermissionError, Py4JJavaError):  # Only a member may choose the group.
        files.set_owner(path, present.owner, wanted.group)
    group_sees_more = wanted.mode >> 3 & 7 != wanted.mode & 7
    if group_sees_more and files.access(path).group != wanted.group:
        raise UsageError(f"The files belong to the group {wanted.group}. To keep it, run Decant as a member of it.")
    if wanted.acl != present.acl:
        files.set_acl(path, wanted.acl)
    files.set_mode(path, wanted.mode)
    with suppress(PermissionError, Py4JJavaError):  # Only a superuser may give a file away.
        files.set_owner(path, wanted.owner, wanted.group)


class _LocalFiles:
    """Hadoop starts a process for each of these calls, and knows no local ACLs."""

    def access(self, path: str) -> Access:
        status, acl = Path(path.removeprefix(LOCAL)).stat(), None
        with suppress(OSError, AttributeError):  # The file or the system has none.
            acl = os.getxattr(path.removeprefix(LOCAL), _POSIX_ACL)
        return Access(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl, LOCAL)

    def set_owner(self, path: str, owner: int, group: int) -> None:
        os.chown(path.removeprefix(LOCAL), owner, group)

    def set_mode(self, path: str, mode: int) -> None:
        Path(path.removeprefix(LOCAL)).chmod(mode)

    def set_acl(self, path: str, acl: bytes | None) -> None:
        if acl:
            os.setxattr(path.removeprefix(LOCAL), _POSIX_ACL, acl)
        else:
            os.removexattr(path.removeprefix(LOCAL), _POSIX_ACL)


class _HadoopFiles:
    def __init__(self, store: Store) -> None:
        self._store = store

    def access(self, path: str) -> Access:
        system, location = self._store.locate(path)
        status = system.getFileStatus(location)
        acl = system.getAclStatus(location).getEntries() if status.hasAcl() else None
        return Access(status.getPermission().toShort(), status.getOwner(), status.getGroup(), acl, store_of(path))

    def set_owner(self, path: str, owner: str, group: str) -> None:
        system, location = self._store.locate(path)
        system.setOwner(location, owner, group)

    def set_mode(self, path: str, mode: int) -> None:
        system, location = self._store.locate(path)
        system.setPermission(location, self._store.jvm.org.apache.hadoop.fs.permission.FsPermission(f"{mode:04o}"))

    def set_acl(self, path: str, acl: Any) -> None:
        system, location = self._store.locate(path)
        system.removeAcl(location)
        if acl:
            system.modifyAclEntries(location, acl)


def _files_at(store: Store, path: str) -> _LocalFiles | _HadoopFiles:
    return _LocalFiles() if path.startswith(LOCAL) else _HadoopFiles(store)
