"""NumPy and MATLAB files. Nothing is unpickled."""

import io
import math
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from .options import MAX_BYTES, MAX_CELLS, NeedsOption, Options, Sheet, check_size, find_column, listing


def array_sheet(path: Path, options: Options) -> Sheet:
    """The file's one matrix, or the one named. A label or an identifier may name another array of the file."""
    arrays = {".npy": _npy, ".npz": _npz, ".mat": _mat}[path.suffix.lower()](path)
    name = _choose(arrays, options)
    array, notes = arrays[name], [f"Read the array {listing([name])}."] * (len(arrays) > 1)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(
            f"it holds an array of type {array.dtype} and shape {array.shape}, not a table of real numbers"
        )
    check_size(array.size, MAX_CELLS, "cells")
    if array.ndim > 2:
        notes.append(f"Each sample of shape {array.shape[1:]} was flattened to a row.")
    values = np.array(array, dtype=float, order="C").reshape(len(array), -1)
    names, texts = [""] * values.shape[1], {}
    for extra in dict.fromkeys(options.aside):
        if extra in arrays and extra != name:
            column = arrays[extra]
            if column.size != len(values) or column.size not in column.shape:
                raise InputError(f"{extra!r} has shape {column.shape}, but {name!r} has {len(values)} rows (samples)")
            texts[len(names)] = written(column.ravel())
            names.append(extra)
        elif len(arrays) > 1 and not extra.isdecimal():
            raise InputError(f"there is no array {extra!r} beside {name!r}. The arrays are {listing(list(arrays))}.")
    aside = {find_column(names, wanted) for wanted in options.aside} - set(texts)
    texts |= {j: written(values[:, j]) for j in aside}
    numeric = [j for j in range(values.shape[1]) if j not in aside]
    values = values[:, numeric] if aside else values
    if not np.isfinite(values).all():
        i, j = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"row {i + 1}, column {numeric[j] + 1} holds {values[i, j]}. Fill it in, or delete the row.")
    return Sheet(names, np.arange(1, len(values) + 1), numeric, values, texts, notes=notes)


def written(column: np.ndarray) -> list[str]:
    """A column as text, with whole numbers free of a decimal point."""
    return [
        item.decode("ascii", "backslashreplace") if isinstance(item, bytes) else _bare(item).strip() for item in column
    ]


def _bare(item: Any) -> str:
    return str(item).removesuffix(".0") if isinstance(item, np.floating) else str(item)


def _choose(arrays: dict[str, np.ndarray], options: Options) -> str:
    if options.part is not None:
        if options.part not in arrays:
            raise InputError(f"there is no array {options.part!r}. The arrays are {listing(list(arrays))}.")
        return options.part
    others = [name for name in arrays if name not in options.aside or len(arrays) == 1]
    numeric = [name for name in others if arrays[name].dtype.kind in "biuf" and arrays[name].size > 1]
    matrices = [name for name in numeric if arrays[name].size not in arrays[name].shape]
    found = matrices or numeric or others
    if not found:
        raise InputError("it is empty")
    if len(found) > 1:
        raise NeedsOption(f"it holds several arrays: {listing(found)}.", "Choose one with --part.")
    return found[0]


def _npy(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        return {path.stem: _read_npy(file)}


def _npz(path: Path | io.BytesIO) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(item.file_size for item in archive.infolist()), MAX_BYTES, "bytes, unpacked")
        return {name.removesuffix(".npy"): _read_npy(archive.open(name)) for name in archive.namelist()}


def _read_npy(file: Any) -> np.ndarray:
    """Look at the header first: a few bytes can declare an array of any size."""
    first_version = np.lib.format.read_magic(file) == (1, 0)
    header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded. Save an array of numbers instead.")
    check_size(math.prod(shape) * max(dtype.itemsize, 1), MAX_BYTES, "bytes")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _mat(path: Path) -> dict[str, np.ndarray]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("matlab.py")), str(MAX_CELLS)]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode("ascii", "replace").strip()
        raise InputError(said if said.startswith("it ") else "it is damaged, or is not a .mat file")
    return _npz(io.BytesIO(done.stdout))
