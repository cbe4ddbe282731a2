"""The whole report: its sections, the document around them, the JSON and the PDF."""

import json
import shutil
from collections.abc import Sequence
from functools import partial
from importlib import resources
from importlib.metadata import version
from pathlib import Path

from ..core.errors import InputError, NotComputable
from ..verify.results import ClaimResult, tally
from ..verify.runner import Progress, for_each, part
from ..verify.settings import Settings
from ..verify.targets import Target
from . import regions
from .figures import rendered
from .folder import keep_failed, publish, remove_failed, require_ours
from .pdf import typeset
from .rate_table import QUANTITIES, typeset_power
from .record import claims_record
from .section import Section, sections_of
from .templating import Markup, render


def build_report(targets: Sequence[Target], out: Path, settings: Settings, progress: Progress) -> list[ClaimResult]:
    """The report in `out` does not change until every file of the new one exists. The PDF needs pdflatex."""
    require_ours(out, ["report.tex", "report.pdf", "results.json", "rmtsym.sty"])
    sections = sorted(for_each(targets, sections_of, settings, part(progress, 0, 0.95)), key=lambda s: s.place)
    results = [result for section in sections for result in section.results]
    files = _joined(sections)
    rates = [line for section in sections for line in section.rates]
    groups = regions.grouped([entry for section in sections for entry in section.regions])
    panels = [(methods, planes) for methods, planes in groups if regions.shown(planes)]
    if panels:
        files["figures/regions.pdf"] = rendered(partial(regions.draw_regions, panels=panels), regions.height(panels))
    files["rmtsym.sty"] = resources.files(__package__).joinpath("templates/rmtsym.sty").read_bytes()
    files["report.tex"] = render(
        "report.tex",
        sections=sections,
        inputs=[Markup(path) for path in files if path.startswith("sections/")],
        rates=rates,
        appendices=[Markup(path) for path in files if path.startswith("appendix/")],
        panels=panels,
        left_out=[method for methods, planes in groups if not regions.shown(planes) for method in methods],
        notes=list(dict.fromkeys(line.note for line in rates if line.note)),
        quantities=QUANTITIES,
        power=typeset_power,
        letter=_letter,
        results=results,
        tally=tally(results),
        settings=settings,
        version=version("rmtsym"),
    ).encode()
    record = claims_record(results, settings) | {
        "derivations": [section.record for section in sections],
        "rates": [line.record() for line in rates],
    }
    files["results.json"] = (json.dumps(record, indent=1) + "\n").encode()

    progress("typesetting", 0.95)
    try:
        if shutil.which("pdflatex"):
            files["report.pdf"], _ = typeset(files, "report.tex")
    except NotComputable as failure:
        kept = keep_failed(out, files)
        raise NotComputable(f"{failure}\nThe new sources and results.json are kept in {kept}.") from None
    publish(out, files)
    remove_failed(out)
    return results


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (1 + index // 26)


def _joined(sections: Sequence[Section]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for section in sections:
        # Some file systems ignore case. An input is named by its contents, so sections may share it.
        if {path.lower() for path in files if not path.startswith("inputs/")} & set(map(str.lower, section.files)):
            raise InputError(f"two derivations are named {section.name}: rename one")
        files |= section.files
    return files
