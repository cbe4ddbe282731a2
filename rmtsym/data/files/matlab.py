"""A program that turns the .mat file on its input into a .npz file on its output, given a limit on the cells.

It runs in a process of its own, because SciPy's compiled reader can crash on a damaged file.
"""

import io
import math
import sys
import warnings
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse


def convert(file: io.BytesIO, most_cells: int) -> dict[str, Any]:
    if scipy.io.matlab.matfile_version(file)[0] > 1:
        sys.exit("it is in MATLAB's format 7.3. Save it with the option -v7.")
    if sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(file)) > most_cells:
        sys.exit(f"it holds more than the limit of {most_cells:,} cells")
    arrays = {}
    for name, value in scipy.io.loadmat(file).items():
        if scipy.sparse.issparse(value):
            arrays[name] = value.tocoo().toarray()
        elif name.startswith("__") or value.dtype.names:
            continue
        elif value.dtype == object:  # A cell array, which serves as a column of labels.
            arrays[name] = np.array([str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat], dtype=str)
        else:
            arrays[name] = value
    if not arrays:
        sys.exit("it holds no array. Structs are not read: save the matrix as a variable of its own.")
    return arrays


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = convert(io.BytesIO(sys.stdin.buffer.read()), int(sys.argv[1]))
    # The space keeps a name such as "file" apart from the function's own arguments.
    np.savez(sys.stdout.buffer, **{f"{name} ": array for name, array in found.items()})
