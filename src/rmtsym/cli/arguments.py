"""Arguments that several commands share. Files are read here, and passed down as arrays."""

import os
import warnings
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..core.laws import Law

MAX_FILE_BYTES = 200_000_000


def names_file(text: str) -> bool:
    return os.path.isfile(text) or text.endswith((".txt", ".csv", ".npy", ".dat"))


def read_array(path: str, what: str) -> Any:
    """The numbers in a .npy file, or in a text file whose columns are separated by commas (.csv) or by spaces."""
    import numpy as np

    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
        if path.endswith(".npy"):
            return np.load(path, allow_pickle=False)
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which the caller refuses
            return np.loadtxt(path, delimiter="," if path.endswith(".csv") else None, ndmin=1)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{what}: cannot read numbers from the file {path!r}: {str(error)[:200]}") from None


def law_argument(text: str, what: str) -> "Law":
    """A law from its text, or from the file of samples that `text` names."""
    from ..core.laws import as_law

    return as_law(read_array(text, what) if names_file(text) else text, what)
