"""From the config to the metrics that will run, each with the name of its model."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from omegaconf import DictConfig

from lipsplit.checkpoints.foreign import (
    UTMOS_FILE,
    WESPEAKER_FILE,
    WHISPER_FILES,
    ModelUnavailable,
    file_sha256,
    locate,
)
from lipsplit.errors import InputError, ModelError
from lipsplit.scoring.columns import METRICS
from lipsplit.scoring.runner import Measure, Network

NEEDS = dict.fromkeys(("si_sdr", "pesq", "stoi"), "clean references") | {
    "cer": "transcripts",
    "spk_sim": "clean references with speaker labels",
}
INSTALLS = {
    "pesq": "pip install '.[score]' in a checkout of lipsplit; it needs a C compiler",
    "funasr": "pip install '.[funasr]' in a checkout of lipsplit; or see recogniser=whisper",
}
USUAL_INSTALL = "pip install '.[metrics]' in a checkout of lipsplit"
SI_SDR = Measure("SI-SDR", "torchmetrics' formula, mean not removed", "lipsplit.metrics.si_sdr:si_sdr")
IDEAL_MASK = Measure("Ideal mask", "phase-sensitive, 32 ms", "lipsplit.metrics.si_sdr:ideal_mask_si_sdr")

log = logging.getLogger(__name__)


@dataclass
class Plan:
    """The measure behind each metric that runs, and the reason for each that was wanted and does not."""

    measures: dict[str, Measure] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def plan_metrics(config: DictConfig, chosen: Collection[str] | None, applicable: Collection[str]) -> Plan:
    """A chosen metric whose model cannot be had is an error. With none chosen, it is left out with a warning."""
    plan = Plan()
    for name in (name for name in METRICS if chosen is None or name in chosen):
        if name not in applicable:
            plan.skipped[name] = f"the data has no {NEEDS[name]}"
            continue
        try:
            plan.measures[name] = MAKERS[name](config)
        except ModelUnavailable as error:
            if chosen is not None:
                raise ModelError(f"{name} cannot be scored: {error}") from error
            plan.skipped[name] = str(error)
    if not plan.measures:
        raise InputError("; ".join(f"{name} cannot be scored: {reason}" for name, reason in plan.skipped.items()))
    for name, measure in plan.measures.items():
        log.info("%s: %s", name, measure.model)
    return plan


def _pesq(config: DictConfig) -> Measure:
    return Measure("PESQ", f"{_package('pesq')}, wide-band", "lipsplit.metrics.pesq:wideband_pesq")


def _stoi(config: DictConfig) -> Measure:
    return Measure("STOI", _package("pystoi"), "lipsplit.metrics.stoi:stoi")


def _dnsmos(config: DictConfig) -> Measure:
    _package("onnx"), _package("onnxruntime")
    model = f"sig_bak_ovr.onnx and model_v8.onnx from {_package('speechmos')}"
    return Measure("DNSMOS", model, "lipsplit.metrics.dnsmos:dnsmos")


def _utmos(config: DictConfig) -> Measure:
    _package("transformers")
    weights = locate(config.utmos_model, "utmos_model", UTMOS_FILE)

    @cache
    def load() -> Network:
        from lipsplit.metrics.utmos import Utmos, load_utmos

        return Utmos(load_utmos(weights), _device(config.device), config.seed)

    return Measure("UTMOSv2", f"{_named(config.utmos_model, weights)}, seed {config.seed}", load=load)


def _speaker(config: DictConfig) -> Measure:
    weights = locate(config.speaker_model, "speaker_model", WESPEAKER_FILE)

    @cache
    def load() -> Network:
        from lipsplit.metrics.speaker import SpeakerEmbedder

        return SpeakerEmbedder(weights, _device(config.device))

    return Measure("Voice embeddings", _named(config.speaker_model, weights), load=load)


def _recogniser(config: DictConfig) -> Measure:
    return {"fun_asr": _fun_asr, "whisper": _whisper}[config.recogniser.name](config)


def _fun_asr(config: DictConfig) -> Measure:
    library, settings = _package("funasr"), config.recogniser
    weights, vad = (locate(settings[key], f"recogniser.{key}", "model.pt", ["*"]) for key in ("model", "vad_model"))

    @cache
    def load() -> Network:
        from lipsplit.metrics.fun_asr import FunAsr

        return FunAsr(weights, vad, _device(config.device), settings.language)

    names = f"{_named(settings.model, weights)} behind {_named(settings.vad_model, vad)}"
    return Measure("Fun-ASR", f"{names}, {library}, language {settings.language}", load=load)


def _whisper(config: DictConfig) -> Measure:
    _package("transformers")
    settings = config.recogniser
    weights = locate(settings.model, "recogniser.model", *WHISPER_FILES)
    language = None if settings.language is None else str(settings.language)

    @cache
    def load() -> Network:
        from lipsplit.metrics.whisper import Whisper

        return Whisper(weights.parent, _device(config.device), language)

    return Measure("Whisper", f"{_named(settings.model, weights)}, language {language or 'detected'}", load=load)


MAKERS: dict[str, Callable[[DictConfig], Measure]] = {
    "si_sdr": lambda config: SI_SDR,
    "pesq": _pesq,
    "stoi": _stoi,
    "utmos": _utmos,
    "dnsmos": _dnsmos,
    "cer": _recogniser,
    "spk_sim": _speaker,
}


def _named(source: str, weights: Path) -> str:
    return f"{source} (SHA-256 {file_sha256(weights)[:12]})"


def _package(name: str) -> str:
    try:
        return f"{name} {version(name)}"
    except PackageNotFoundError as error:
        raise ModelUnavailable(f"{name} is not installed ({INSTALLS.get(name, USUAL_INSTALL)})") from error


def _device(name: str) -> str:
    from lipsplit.pipeline.settings import choose_device  # It imports torch, which the CPU metrics do without.

    return str(choose_device(str(name)))
