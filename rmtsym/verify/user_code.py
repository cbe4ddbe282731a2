"""The names under which a derivation file runs, by which a fault in it is traced to its line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import InputError, RmtsymError

DERIVATION_MODULE = "__main__"
# The name under which a file skips its block for `__name__ == "__main__"`.
IMPORTED = "__rmtsym_derivation__"


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn whatever a derivation's own code raises into one message, with its line in that file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        # A status above 128 is a signal to the whole run.
        if isinstance(error, SystemExit) and isinstance(error.code, int) and error.code > 128:
            raise
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_globals.get("__name__") in (DERIVATION_MODULE, IMPORTED)]
        place = f"{where}, line {lines[-1]}" if lines else where
        cause = str(error) if isinstance(error, RmtsymError) else f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            cause = f"it stopped with sys.exit({error.code!r}), so its claims cannot all be checked"
        raise InputError(f"{place}: {cause}") from error
