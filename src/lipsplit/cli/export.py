"""`lipsplit export`."""

import os
from collections.abc import Collection
from pathlib import Path

from lipsplit.checkpoints import load_model
from lipsplit.cli.console import log
from lipsplit.errors import OutputError, needing_extra
from lipsplit.files import check_writable


def run(weights: str, out: Path, allow_imports: Collection[str] = ()) -> None:
    if os.path.lexists(out):
        raise OutputError(f"{out}: is there already; delete it, or name another file with --out")
    check_writable(out.parent)
    with needing_extra("export", "metrics"):
        from lipsplit.models.separators.export import export_separator
    model = load_model(weights, "separator", allow_imports=allow_imports).model
    log.info("Tracing %s, which takes minutes for a large network", weights)
    difference = export_separator(model, out)
    log.info("Wrote %s. ONNX Runtime agrees with torch within %.0e of the peak", out, difference)
