"""Machine code on disk, under a hash of all that it was made from. Any of it may be deleted."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Callable
from typing import Final

from platformdirs import user_cache_dir

from spinir.runtime.program import Program

FOLDER_SETTING: Final = "SPINIR_JIT_CACHE"  # a folder, or empty for no cache
MAX_BYTES: Final = 256 << 20
_DIGEST_BYTES: Final = 32
_SUFFIX: Final = ".code"


@functools.cache
def _own_version() -> bytes:
    """Changes whenever one of our files does, in a release or in a checkout."""
    digest = hashlib.sha256()
    package = os.path.dirname(os.path.dirname(__file__))
    for part in ("backends", "nir", "passes"):
        for folder, folders, names in os.walk(os.path.join(package, part)):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for name in sorted(name for name in names if name.endswith(".py")):
                status = os.stat(os.path.join(folder, name))
                digest.update(f"{name} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.digest()


def key_of(program: Program) -> bytes:
    """Take it before the program is prepared, which changes it."""
    text = f"{program.subgroup_size}\n{program.shader}"
    return hashlib.sha256(_own_version() + text.encode()).digest()


def _entry(key: bytes, variant: str) -> tuple[str, bytes]:
    """The path of an entry, which is empty if there is no cache, and its hash."""
    folder = os.environ.get(FOLDER_SETTING)
    if folder is None:
        folder = os.path.join(user_cache_dir("spinir", appauthor=False), "jit")
    name = hashlib.sha256(key + variant.encode()).digest()
    return folder and os.path.join(folder, name.hex() + _SUFFIX), name


def find(key: bytes, variant: str) -> bytes | None:
    """An entry, if it is there and whole. `variant` names the target and any option."""
    path, name = _entry(key, variant)
    try:
        with open(path, "rb") as file:
            digest, data = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data if digest == hashlib.sha256(name + data).digest() else None


def cached(key: bytes, variant: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, or gave before."""
    data = find(key, variant)
    if data is not None:
        return data
    data, (path, name) = build(), _entry(key, variant)
    if path:
        with contextlib.suppress(OSError):  # a full disk or a read-only home only costs time
            _write(path, hashlib.sha256(name + data).digest() + data)
            # Listing the folder takes a while, so do it about once for each megabyte written.
            if int.from_bytes(name[:4], "little") % (1 << 20) < max(len(data), 1 << 14):
                trim(os.path.dirname(path), MAX_BYTES)
    return data


def _write(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    temporary = f"{path}.{os.getpid()}.{threading.get_ident()}{_SUFFIX}"
    with open(temporary, "wb") as file:
        file.write(data)
    os.replace(temporary, path)


def trim(folder: str, most: int) -> None:
    """Delete the entries that were used longest ago, until the rest take at most this much."""
    with os.scandir(folder) as listing:
        entries = [(entry.stat(), entry.path) for entry in listing if entry.name.endswith(_SUFFIX)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > most:
            os.remove(path)
