"""Inputs that several areas time."""

import gzip
import os
from pathlib import Path

import numpy as np


def public_file(name: str) -> Path:
    """A public data set, such as `patterns/chess.dat.gz`, under `OREBODY_DATA`."""
    path = Path(os.environ.get("OREBODY_DATA", "")) / name
    if not path.exists():
        raise FileNotFoundError(f"set OREBODY_DATA to the folder that holds {name}")
    return path


def baskets(name: str) -> list[list[int]]:
    """A FIMI file as Python lists."""
    with gzip.open(public_file(f"patterns/{name}.dat.gz")) as lines:
        return [[int(item) for item in line.split()] for line in lines]


def blobs(
    n: int, d: int, k: int, spread: float = 1.0, dtype: str = "float64", seed: int = 0
) -> np.ndarray:
    """Rows around k standard normal centres times `spread`, with unit noise."""
    rng = np.random.default_rng(seed)
    centres = spread * rng.normal(size=(k, d))
    return (centres[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(dtype)
