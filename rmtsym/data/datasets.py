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
from .files.arrays import IDX, labels_beside, read_idx

_MOST_BYTES = 500_000_000  # unpacked; all of MNIST in doubles is 440 MB
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, RuntimeError, MemoryError, TokenError)


def read_mnist(path: str | Path) -> tuple[NDArray[np.number], NDArray[np.number]]:
    """The training images, one in each row, and their digits.

    `path` is laid out as Keras's ``mnist.npz``, or is MNIST's own idx file of images, beside that of the labels.
    """
    path = Path(path)
    with _reading(path):
        images, digits = _from_idx(path) if IDX.search(path.name) else _from_npz(path)
        if images.shape[1:] not in ((28, 28), (784,)) or digits.shape != images.shape[:1]:
            raise ValueError(f"expected 28 x 28 images and a digit for each, not {images.shape} and {digits.shape}")
        if any(array.dtype.kind not in "iuf" or not np.isfinite(array).all() for array in (images, digits)):
            raise ValueError("its entries are not all finite numbers")
    return images.reshape(-1, 784), digits


def _from_idx(path: Path) -> Iterator[np.ndarray]:
    if not (labels := labels_beside(path)):
        raise ValueError("give the file of images, with that of the labels beside it, as train-labels-idx1-ubyte")
    return map(read_idx, (path, labels))


def _from_npz(path: Path) -> list[np.ndarray]:
    arrays = []
    with _archive(path) as archive:
        for name in ("x_train", "y_train"):
            if f"{name}.npy" not in archive.namelist():
                raise ValueError(f"it has no array named {name}")
            with archive.open(f"{name}.npy") as member:
                arrays.append(np.lib.format.read_array(member, allow_pickle=False))
    return arrays


def read_bonn(path: str | Path) -> NDArray[np.float64]:
    """One set of the Bonn EEG data, from its zip file: a row for each of 4,097 times, a column for each recording."""
    with _reading(Path(path)), _archive(Path(path)) as archive:
        names = sorted(name for name in archive.namelist() if re.fullmatch(r"(?i)(.*/)?[A-Z]\d{3}\.txt", name))
        if len(names) != 100:
            raise ValueError(f"expected 100 recordings named like Z001.txt, not {len(names)}")
        recordings = [np.array(archive.read(name).split(), dtype=float) for name in names]
        for name, recording in zip(names, recordings, strict=True):
            if len(recording) != 4097 or not np.isfinite(recording).all():
                raise ValueError(f"{name} does not hold 4,097 finite samples")
    return np.column_stack(recordings)


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise ValueError(f"it unpacks to more than {_MOST_BYTES // 10**6} MB")
        yield archive


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes one message."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {str(error)[:200]}") from None
