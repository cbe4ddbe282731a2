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
    panels = regions.grouped([entry for section in sections for entry in section.regions])
    if panels:
        draw = partial(regions.draw_regions, panels=[planes for _, planes in panels])
        files["figures/regions.pdf"] = rendered(draw, regions.height(len(panels)))
    files["rmtsym.sty"] = resources.files(__package__).joinpath("templates/rmtsym.sty").read_bytes()
    files["report.tex"] = render(
        "report.tex",
        sections=sections,
        inputs=[Markup(path) for path in files if path.startswith("sections/")],
        rates=rates,
        panels={regions.letter(index): methods for index, (methods, _) in enumerate(panels)},
        notes=list(dict.fromkeys(line.note for line in rates if line.note)),
        quantities=QUANTITIES,
        power=typeset_power,
        letter=regions.letter,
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


def _joined(sections: Sequence[Section]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for section in sections:
        # Some file systems ignore case.
        if {path.lower() for path in files} & {path.lower() for path in section.files}:
            raise InputError(f"two derivations are named {section.name}: rename one")
        files |= section.files
    return files
