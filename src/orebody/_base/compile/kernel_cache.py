"""Compiled kernels on disk, keyed on all the source that they can reach.

Numba's own cache watches only a kernel's file, so it runs stale code after an edit to a function
imported from another. Here a module's folder is named for a hash of its source and of every
orebody module that it imports. Each compiled signature is one file, renamed into place, so
processes that compile at once need no lock. A precompiled wheel holds such a folder of its own.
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
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize

from orebody._base import IMPORTED_AT
from orebody._base.compile.ahead import SCHEDULE
from orebody._base.compile.levels import has_feature, usable_levels
from orebody._base.compile.signatures import as_request
from orebody._base.errors import InputError
from orebody._base.files import replacing
from orebody._base.progress import announce_compiling

_SOURCE_ROOT = Path(__file__).parents[3]
_SHIPPED = Path(__file__).with_name("shipped")
_FEATURE = re.compile(rb'has_feature\("([\w.]+)"\)')
_IMPORT = re.compile(rb"\n(?:from|import) (orebody[\w.]*)(?: import (\([^)]*\)|.*))?")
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
    for package, names in _IMPORT.findall(b"\n" + _source(module)):
        found.append(package)
        if _SOURCE_ROOT.joinpath(*package.decode().split(".")).is_dir():
            found += [package + b"." + name for name in re.findall(rb"\w+", names)]
    return [name.decode() for name in found]


@functools.cache
def _features(module: str) -> bytes:
    return bytes(has_feature(name.decode()) for name in _FEATURE.findall(_source(module)))


def source_key(module: str) -> str:
    """A hash of `module`, of what it imports from orebody, and of the compiler's settings.

    It covers each CPU feature that those files ask about, since Python lays out a kernel's buffers
    by the answer, and the kernel may have been compiled on another machine.
    """
    reached, pending = {module}, [module]
    while pending:
        fresh = set(_imported(pending.pop())) - reached
        reached |= fresh
        pending += fresh - {__name__}  # What this file imports shapes no compiled code.
    settings = (numba.__version__, llvmlite.__version__, sys.version_info[:2])
    digest = hashlib.sha256(repr((settings, numba.config.BOUNDSCHECK)).encode())
    for name in sorted(reached):
        digest.update(_source(name) + _features(name))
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
def _folder_name(module: str) -> str | None:
    try:
        return f"{module}-{source_key(module)}" if _source(module) else None
    except (_SourceChangedError, OSError):
        return None


@functools.cache
def _folder(module: str) -> Path | None:
    if (name := _folder_name(module)) is None or (root := _root()) is None:
        return None
    folder = root / name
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


def _file_name(request: str, target: tuple[str, ...]) -> str:
    """`target` is LLVM's triple, CPU and features."""
    key = hashlib.sha256(f"{request} {target}".encode()).hexdigest()[:16]
    return f"{request.split()[1]}-{key}"


def _paths(request: str, target: tuple[str, ...]) -> Iterator[Path]:
    """Where the kernel may be: among those that came with the package, then in the cache."""
    module = request.split()[0]
    if (name := _folder_name(module)) and (_SHIPPED / name).is_dir():
        for level in usable_levels():
            yield _SHIPPED / name / _file_name(request, (target[0], *level))
    if folder := _folder(module):
        yield folder / _file_name(request, target)


def _stored(request: str, target: tuple[str, ...]) -> bytes | None:
    for path in _paths(request, target):
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return stored[32:]
    return None


class KernelCache(caching.NullCache):
    """One kernel's compiled signatures. Any failure to read or write is a plain miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        request = as_request(self._module, self._name, sig)
        target = target_context.codegen().magic_tuple()
        SCHEDULE.requested.append(request)
        if not (payload := _stored(request, target)):
            root = _root()
            announce_compiling(kept := root is not None and os.access(root, os.W_OK))
            if kept and _folder(self._module):
                SCHEDULE.await_helper(request, lambda other: bool(_stored(other, target)))
            if not (payload := _stored(request, target)):
                return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload), ())

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = _folder(self._module)
        if folder is None or cres.library.has_dynamic_globals:
            return
        name = _file_name(as_request(self._module, self._name, sig), cres.codegen.magic_tuple())
        # The steps' environments come last. They are never read, and would import Numba's library.
        payload = serialize.dumps(cres._reduce()[:-1])
        with contextlib.suppress(InputError), replacing(folder / name) as temporary:
            temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
