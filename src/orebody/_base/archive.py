"""The saved-model file: a zip of one JSON document and its arrays. Nothing in it is code.

`docs/saved-models.md` describes the format.
"""

import io
import json
import math
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike, check_replaceable, located, replacing
from orebody._base.parallel.memory import require_memory

FORMAT = "orebody-model"
VERSION = 2

_DOCUMENT = "model.json"
_ARRAY_KINDS = "biuf"

# What the zip, JSON and array parsers raise on bytes that are not theirs.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    NotImplementedError,
    OSError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(path: PathLike, kind: str, state: dict[str, Any]) -> None:
    """Save `state`: JSON values, with numeric arrays and non-finite floats allowed anywhere."""
    arrays: list[Array] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in _ARRAY_KINDS:
                raise TypeError(f"Only numeric arrays can be saved, not {value.dtype}.")
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": str(value)}
        if isinstance(value, dict):
            # Keys may be users' text, so double a leading `$` to tell them from the tags above.
            return {"$" * key.startswith("$") + key: encode(item) for key, item in value.items()}
        return [encode(item) for item in value] if isinstance(value, list | tuple) else value

    document = {"format": FORMAT, "version": VERSION, "kind": kind, "state": encode(state)}
    check_replaceable(path, "model")
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        text = json.dumps(document, indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def _read_array(content: bytes) -> Array:
    """Parse a `.npy` member, trusting its length and not its header's claim."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran_order or dtype.kind not in _ARRAY_KINDS:
        raise ValueError(f"an array has type {dtype}")
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape).astype(dtype.newbyteorder("="))


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return _read_array(archive.read(f"{value['$array']}.npy"))
    if "$float" in value:
        return float(value["$float"])
    return {key.removeprefix("$"): _decode(item, archive) for key, item in value.items()}


def read_archive(path: PathLike) -> tuple[str, dict[str, Any], int]:
    """A saved model's kind, state and format. The kind's own loader must still check the state."""
    try:
        source = located(path).open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with source, zipfile.ZipFile(source) as archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise ValueError("it is encrypted")
            unpacked = sum(member.file_size for member in archive.infolist())
            require_memory(unpacked, f"Loading {path}", "Load it on a larger machine.")
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError("it is another program's file")
            newer = document["version"] > VERSION
            state = {} if newer else dict(_decode(document["state"], archive))
            kind = str(document["kind"])
    except _DAMAGE as error:
        raise not_a_model(path) from error
    if newer:
        raise InputError(
            f"{path} was saved by a newer orebody (format {document['version']}; this one reads "
            f"up to {VERSION}). Upgrade orebody to open it."
        )
    return kind, state, document["version"]


def not_a_model(path: PathLike) -> InputError:
    return InputError(f"{path} is not a saved model, or is damaged. Save the model again.")


def saved_array(value: Any, dtype: Any, *shape: int | None) -> Array:
    """Check a loaded array before a kernel trusts it; None in `shape` allows any length."""
    if not isinstance(value, np.ndarray) or value.dtype != dtype or value.ndim != len(shape):
        raise ValueError("a saved array has the wrong type")
    if any(want not in (None, got) for want, got in zip(shape, value.shape, strict=True)):
        raise ValueError("a saved array has the wrong shape")
    return value
