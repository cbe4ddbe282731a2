"""Sending a derivation file's functions to a worker, which may have run another file's, or not have this one."""

import functools
import io
import pickle
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from .scope import Changes, Scope, current, set_aside

# A scope holds for a whole process, so a worker's threads take turns.
_turn = threading.RLock()


def packed(contents: Any) -> bytes | None:
    """`contents` with their code from the current file and its neighbours, or None if they cannot be sent."""
    scope, buffer = current(), io.BytesIO()
    # Leaving a scope brings its list of modules and its changes up to date.
    with set_aside():
        modules = dict(scope.modules) if scope else {}
    with ExitStack() as stack:
        for module in modules.values():
            if (getattr(module, "__file__", None) or ".py").endswith(".py") and module.__name__ in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(buffer, {"__main__", *modules}).dump(contents)
        except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError):
            return None
    return pickle.dumps((pickle.dumps(scope.changes if scope else Changes()), buffer.getvalue()))


@contextmanager
def unpacked(parcel: bytes) -> Iterator[Any]:
    """The contents of a parcel, within the scope of the file that they came from."""
    with _turn:
        scope, contents = _opened(parcel)
        with scope.entered():
            yield contents


@functools.lru_cache(maxsize=32)
def _opened(parcel: bytes) -> tuple[Scope, Any]:
    """Kept between looks, so that a simulator's own caches stay warm in a worker."""
    changes, contents = pickle.loads(parcel)
    scope = _scope(changes)
    with scope.entered():
        return scope, pickle.loads(contents)


@functools.lru_cache(maxsize=32)
def _scope(changes: bytes) -> Scope:
    return Scope(pickle.loads(changes))


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, own: set[str]) -> None:
        super().__init__(file)
        self._own = own

    def reducer_override(self, value: Any) -> Any:
        # A cached function pickles by name, under which a worker would not find it.
        if isinstance(value, type(_opened)) and value.__module__ in self._own:
            return functools.cache, (value.__wrapped__,)
        return super().reducer_override(value)
