"""The ``rmtsym`` command."""

import codecs
import io
import signal
import sys
from typing import Annotated

import typer

from ..core.characters import GREEK
from ..core.errors import RmtsymError
from ..core.memory import collect_rarely
from .cluster import cluster
from .clustering import clustering
from .derivations import list_derivations, new, rates, report, verify
from .diagnose import diagnose
from .separability import separability
from .spectrum import spectrum
from .threshold import threshold

_PLAIN = {"−": "-", "‖": "||", "√": "sqrt ", "≤": "<=", "≥": ">=", "≈": "~", "≃": "~", "∞": "inf", "→": "->", "′": "'"}
_PLAIN |= {"±": "+-", "²": "^2", "×": "x", "·": "*", "″": "''", "₁": "1", "₂": "2", "≠": "!=", "≍": "~"}

app = typer.Typer(
    help="Derive, evaluate, verify and typeset results in high-dimensional statistics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (report, verify, rates, threshold, cluster, spectrum, diagnose, clustering, separability):
    app.command()(command)
app.command("list")(list_derivations)
app.command()(new)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rmtsym {version('rmtsym')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _spelled(error: UnicodeError) -> tuple[str, int]:
    """A sign that the terminal's encoding lacks is printed by name: tau, Delta, sqrt."""
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    return _PLAIN.get(sign) or GREEK.get(sign) or ascii(sign)[1:-1], error.start + 1


def main() -> None:
    """Exit status: 0 done, 1 a verdict was not the expected one, 2 bad input."""
    collect_rarely()
    # Unwinding, unlike the default action, stops the workers and removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    codecs.register_error("rmtsym.spell", _spelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="rmtsym.spell")
    try:
        app()
    except (RmtsymError, OSError) as error:
        print(f"rmtsym: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:
        print(f"rmtsym: the job needs more memory than there is. {error}", file=sys.stderr)
        sys.exit(2)
