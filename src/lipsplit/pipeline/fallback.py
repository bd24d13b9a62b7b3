"""Settling which separator a pipeline runs, where its own has to be downloaded."""

import logging
import os

from lipsplit.checkpoints.hub import PATIENCE_SECONDS, ModelUnavailable
from lipsplit.checkpoints.sources import pinned_release
from lipsplit.errors import ConfigError
from lipsplit.pipeline.settings import PipelineSettings
from lipsplit.progress import Progress

DEFAULT_VARIABLE = "LIPSPLIT_DEFAULT"  # Settles what `default` means, whatever the network does.
FALLBACK_SECONDS = 2.0  # Of silence from the hub, after which a pipeline with a fallback takes it.

log = logging.getLogger(__name__)


def with_separator_at_hand(settings: PipelineSettings, progress: Progress) -> tuple[PipelineSettings, list[str]]:
    """Downloads a pinned separator. If that fails, gives the pipeline's `fallback` with a warning, or an error."""
    if not (release := pinned_release(settings.separator)):
        return settings, []
    fallback = settings.changed(**settings.fallback.model_dump(), fallback=None) if settings.fallback else None
    if fallback and (chosen := os.environ.get(DEFAULT_VARIABLE)):
        if chosen == fallback.name:
            return fallback, []
        if chosen != "accurate":
            raise ConfigError(f"{DEFAULT_VARIABLE} must be {fallback.name} or accurate, not {chosen}")
        fallback = None
    try:
        release.download(FALLBACK_SECONDS if fallback else PATIENCE_SECONDS, progress)
    except ModelUnavailable as error:
        if fallback is None:
            raise ModelUnavailable(
                f"{error}. Download its files from {release.url} and give their folder as the separator, or use the "
                "pipeline `fast`, which needs no download"
            ) from error
        warning = f"using the pipeline `{fallback.name}`, which separates less well, since {error}"
        log.warning("%s", warning)
        return fallback, [warning]
    return settings, []
