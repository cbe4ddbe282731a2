"""NumPy, MATLAB and idx files. Nothing is unpickled."""

import gzip
import io
import math
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from ...core.errors import InputError
from .options import MAX_BYTES, MAX_CELLS, NUMBER, NeedsOption, Options, Sheet, check_size, listing, shown

IDX = re.compile(r"[-.]idx\d-ubyte(\.gz)?$")


def array_sheet(path: Path, suffix: str, options: Options) -> Sheet:
    """The file's one matrix, or the one named. A label or an identifier may name another array of the file."""
    with path.open("rb") as file:
        several = npz_arrays if suffix == ".npz" else _mat if suffix == ".mat" else idx_arrays
        arrays = {path.stem: _read_npy(file)} if suffix == ".npy" else several(path)
    array = arrays.pop(name := _choose(arrays, options))
    beside = {extra: arrays.pop(extra) for extra in options.aside if extra in arrays}
    if any(chosen.dtype.hasobject for chosen in (array, *beside.values())):
        raise InputError("it holds pickled Python objects, which are never loaded. Save an array of numbers or of str.")
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(f"it holds an array of type {array.dtype} and shape {array.shape}, not real numbers")
    if arrays and (absent := [extra for extra in options.aside if extra not in beside and not extra.isdecimal()]):
        raise InputError(f"there is no array {absent[0]!r} beside {name!r}, only {listing([*beside, *arrays])}")
    check_size(array.size, MAX_CELLS, "cells")
    notes = [f"Read the array {shown(name)}, and set aside {listing(list(arrays))}."] * bool(arrays)
    transposed = _in_columns(name, array, beside, arrays) if options.transpose is None else options.transpose
    notes += [f"Each sample of the array of shape {array.shape} was flattened."] * (array.ndim > 2)
    values = np.array(array, float).reshape((-1, array.shape[-1]) if transposed else (len(array), -1))
    cells = np.broadcast_to(np.array(NUMBER, object), values.shape)
    sheet = Sheet(cells, values, np.arange(len(values)) + 1, np.arange(values.shape[1]) + 1, notes)
    if transposed:
        sheet.transpose()
    for extra, column in beside.items():
        if column.size != (n := len(sheet.rows)) or n not in column.shape:
            raise InputError(f"{extra!r} has shape {column.shape}, but {name!r} has {n} {sheet.axes[0]}s (samples)")
        texts = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in column.flat)
        sheet.beside[extra] = [text.removesuffix(".0" * (column.dtype.kind == "f")).strip() for text in texts]
    return sheet


def _in_columns(name: str, array: np.ndarray, beside: dict[str, np.ndarray], others: dict[str, np.ndarray]) -> bool:
    """Labels that fit only one axis settle where the samples are. Ask if another array fits the columns."""
    columns = array.shape[-1]
    if beside and len(array) != columns:
        return all(column.size == columns for column in beside.values())
    for other, column in (beside or others).items():
        if array.ndim > 1 and column.size == columns > 1 and columns in column.shape:
            cause = f"{name!r} has shape {array.shape}, and {other!r} has an entry for each of its columns."
            raise NeedsOption(cause, "Give --transpose if each column is a sample, or --no-transpose if each row is.")
    return False


def _choose(arrays: dict[str, np.ndarray], options: Options) -> str:
    if options.part not in (None, *arrays):
        raise InputError(f"there is no array {options.part!r}. The arrays are {listing(list(arrays))}.")
    others = [name for name in arrays if name not in options.aside or len(arrays) == 1]
    numeric = [name for name in others if arrays[name].dtype.kind in "biufc" and arrays[name].size > 1]
    matrices = [name for name in numeric if arrays[name].size not in arrays[name].shape]
    found = [options.part] if options.part else matrices or numeric or others
    if len(found) != 1:
        raise NeedsOption(f"it holds {len(found)} arrays: {listing(found)}.", "Choose one with --part.")
    return found[0]


def npz_arrays(path: Path | io.BytesIO) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(item.file_size for item in archive.infolist()), MAX_BYTES, "bytes, unpacked")
        return {name.removesuffix(".npy").strip(): _read_npy(archive.open(name)) for name in archive.namelist()}


def _read_npy(file: IO[bytes]) -> np.ndarray:
    """Look at the header first: a few bytes can declare an array of any size. Of objects, only the shape is read."""
    first_version = np.lib.format.read_magic(file) == (1, 0)
    header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        return np.broadcast_to(np.array(None), shape)
    check_size(math.prod(shape) * max(dtype.itemsize, 1), MAX_BYTES, "bytes")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _mat(path: Path) -> dict[str, np.ndarray]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("matlab.py")), str(MAX_CELLS)]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode("ascii", "replace").strip()
        raise InputError(said if said.startswith("it ") else "it is damaged, or is not a .mat file")
    return npz_arrays(io.BytesIO(done.stdout))


def idx_arrays(path: Path) -> dict[str, np.ndarray]:
    """MNIST keeps the labels of NAME-images-idx3-ubyte in NAME-labels-idx1-ubyte."""
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    arrays = {"images": _read_idx(path)}
    if labels != path and labels.is_file():
        arrays["labels"] = _read_idx(labels)
    return arrays


def _read_idx(path: Path) -> np.ndarray:
    """MNIST's format: 0, 0, 8 for bytes, the number of axes, their big-endian lengths, and the entries."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if file.read(3) != b"\0\0\x08":
            raise InputError(f"{path.name} does not start as an idx file of bytes does")
        shape = np.frombuffer(file.read(4 * int.from_bytes(file.read(1))), ">u4").tolist()
        check_size(math.prod(shape), MAX_CELLS, "cells")
        return np.frombuffer(file.read(math.prod(shape) + 1), np.uint8).reshape(shape)
