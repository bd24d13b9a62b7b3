"""`lipsplit export`."""

import os
from pathlib import Path

from lipsplit.cli.console import log
from lipsplit.cli.extras import needing_extra
from lipsplit.errors import OutputError
from lipsplit.files import check_writable
from lipsplit.models.registry import load_model


def run(weights: str, out: Path) -> None:
    if os.path.lexists(out):
        raise OutputError(f"{out}: is there already; delete it, or name another file with --out")
    check_writable(out.parent)
    with needing_extra("export", "metrics"):
        from lipsplit.models.separators.export import export_separator
    difference = export_separator(load_model(weights, "separator")[0], out)
    log.info("Wrote %s. ONNX Runtime agrees with torch within %.0e of the peak", out, difference)
