"""The ``rmtsym`` command."""

import signal
import sys

import typer

from ..core.errors import RmtsymError
from .cluster import cluster
from .clustering import clustering
from .derivations import list_derivations, new, rates, report, verify
from .diagnose import diagnose
from .spectrum import spectrum
from .threshold import threshold

app = typer.Typer(
    help="Derive, evaluate, verify and typeset results in high-dimensional statistics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (report, verify, rates, threshold, cluster, spectrum, diagnose, clustering):
    app.command()(command)
app.command("list")(list_derivations)
app.command()(new)


def main() -> None:
    """Exit status: 0 done, 1 a verdict was not the expected one, 2 bad input."""
    # Unwinding, unlike the default action, stops the workers and removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (RmtsymError, OSError) as error:
        print(f"rmtsym: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:
        print(f"rmtsym: the job needs more memory than there is. {error}", file=sys.stderr)
        sys.exit(2)
