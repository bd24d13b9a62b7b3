"""Writing a page as one HTML file."""

from pathlib import Path

import jinja2

from lipsplit.files import atomic_path
from lipsplit.scoring.report.parts import Page


def write_page(path: Path, page: Page) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lipsplit.scoring.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = templates.get_template("page.html").render(page=page)
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
