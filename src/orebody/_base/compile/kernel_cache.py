"""Compiled kernels on disk, keyed on all the source that they can reach.

Numba's own cache watches only a kernel's file, so it runs stale code after an edit to a function
imported from another. Here a module's folder is named for a hash of its source and of every
orebody module that it imports. Each compiled signature is one file, renamed into place, so
processes that compile at once need no lock.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from orebody._base import IMPORTED_AT
from orebody._base.errors import InputError
from orebody._base.files import replacing
from orebody._base.progress import announce_compiling

_SOURCE_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(rb"^(?:from|import) (orebody[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
_UNUSED_SECONDS = 30 * 24 * 3600


class _SourceChangedError(Exception):
    """A file was edited or upgraded under this process, so it says nothing of the loaded code."""


@functools.cache
def _source(module: str) -> bytes:
    stem = _SOURCE_ROOT.joinpath(*module.split("."))
    for path in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
        source, status = path.read_bytes(), path.stat()
        if any(IMPORTED_AT < at <= time.time() for at in (status.st_mtime, status.st_ctime)):
            raise _SourceChangedError
        return source
    return b""


@functools.cache
def _imported(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_source(module)):
        found.append(package)
        if not _SOURCE_ROOT.joinpath(*package.decode().split(".")).is_dir():
            continue
        found += [package + b"." + name for name in re.findall(rb"\w+", names)]
    return [name.decode() for name in found]


def source_key(module: str) -> str:
    """A hash of `module`, of what it imports from orebody, and of the compiler's settings."""
    reached, pending = {module}, [module]
    while pending:
        fresh = set(_imported(pending.pop())) - reached
        reached |= fresh
        pending += fresh - {__name__}  # What this file imports shapes no compiled code.
    settings = (numba.__version__, llvmlite.__version__, np.__version__, sys.version_info[:2])
    digest = hashlib.sha256(repr((settings, numba.config.BOUNDSCHECK)).encode())
    for name in sorted(reached):
        digest.update(_source(name))
    return digest.hexdigest()[:16]


@functools.cache
def _root() -> Path | None:
    """The cache folder, or None if it is not this user's alone: its files are pickles."""
    root = Path(os.environ.get("OREBODY_CACHE_DIR") or platformdirs.user_cache_dir("orebody"))
    root /= "kernels"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = root.stat()
    except OSError:
        return None
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        return None
    return root


@functools.cache
def _folder(module: str) -> Path | None:
    try:
        if (root := _root()) is None or not _source(module):
            return None
        folder = root / f"{module}-{source_key(module)}"
    except (_SourceChangedError, OSError):
        return None
    with contextlib.suppress(OSError):
        if not folder.exists():
            _prune(root)
            folder.mkdir(mode=0o700, exist_ok=True)
        os.utime(folder)
    return folder


def _prune(root: Path) -> None:
    for folder in root.glob("orebody.*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(folder)


class KernelCache(caching.NullCache):
    """One kernel's compiled signatures. Any failure to read or write is a plain miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = _folder(self._module)
        key = hashlib.sha256(f"{signature} {codegen.magic_tuple()}".encode()).hexdigest()[:16]
        return folder and folder / f"{self._name}-{key}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self._path(sig, target_context.codegen())
        try:
            stored = path.read_bytes() if path else b""
        except OSError:
            stored = b""
        checksum, payload = stored[:32], stored[32:]
        if checksum != hashlib.sha256(payload).digest():
            root = _root()
            announce_compiling(kept=root is not None and os.access(root, os.W_OK))
            return None
        # Running compiled code needs only the allocator, not the compiler's slow-loading tables.
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        if path is None or cres.library.has_dynamic_globals:
            return
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(InputError), replacing(path) as temporary:
            temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
