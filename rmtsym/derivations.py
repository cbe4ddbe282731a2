"""In a checkout, the package of built-in derivations lies at the top level. A wheel holds it in place of this file."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parent.parent / "derivations")]
