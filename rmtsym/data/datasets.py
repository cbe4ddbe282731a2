"""Readers for the two public data sets of Table 1. Nothing is unpickled, and nothing is written to disk."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError
from .files.arrays import IDX, idx_arrays, npz_arrays
from .files.options import check_size

_MOST_BYTES = 500_000_000  # of a set of recordings, unpacked
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, RuntimeError, MemoryError, TokenError)


def read_mnist(path: str | Path) -> tuple[NDArray[np.number], NDArray[np.number]]:
    """The training images, one in each row, and their digits.

    `path` is laid out as Keras's ``mnist.npz``, or is MNIST's own idx file of images, beside that of the labels.
    """
    path = Path(path)
    with _reading(path):
        is_idx = IDX.search(path.name)
        arrays = idx_arrays(path) if is_idx else npz_arrays(path)
        if is_idx and "labels" not in arrays:
            raise ValueError("give the file of images, with that of the labels beside it, as train-labels-idx1-ubyte")
        images, digits = (_named(arrays, name) for name in (arrays if is_idx else ("x_train", "y_train")))
        if images.shape[1:] not in ((28, 28), (784,)) or digits.shape != images.shape[:1]:
            raise ValueError(f"expected 28 x 28 images and a digit for each, not {images.shape} and {digits.shape}")
        if any(array.dtype.kind not in "iuf" or not np.isfinite(array).all() for array in (images, digits)):
            raise ValueError("its entries are not all finite numbers")
    return images.reshape(-1, 784), digits


def _named(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"it has no array named {name}")
    if arrays[name].dtype.hasobject:
        raise ValueError(f"{name} holds pickled Python objects, which are never loaded")
    return arrays[name]


def read_bonn(path: str | Path) -> NDArray[np.float64]:
    """One set of the Bonn EEG data, from its zip file: a row for each of 4,097 times, a column for each recording."""
    with _reading(Path(path)), zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), _MOST_BYTES, "bytes, unpacked")
        names = sorted(name for name in archive.namelist() if re.fullmatch(r"(?i)(.*/)?[A-Z]\d{3}\.txt", name))
        if len(names) != 100:
            raise ValueError(f"expected 100 recordings named like Z001.txt, not {len(names)}")
        recordings = [np.array(archive.read(name).split(), dtype=float) for name in names]
        for name, recording in zip(names, recordings, strict=True):
            if len(recording) != 4097 or not np.isfinite(recording).all():
                raise ValueError(f"{name} does not hold 4,097 finite samples")
    return np.column_stack(recordings)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes one message."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {str(error)[:200]}") from None
