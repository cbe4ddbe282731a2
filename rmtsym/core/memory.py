"""The limit on one array of doubles."""

from .errors import InputError

# The most entries of one array: 2 GB.
MOST_ENTRIES = 250_000_000


def check_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(
            f"this needs an array of {entries:,} numbers, and the limit is {MOST_ENTRIES:,}: "
            "use smaller sizes, or fewer draws or points"
        )
