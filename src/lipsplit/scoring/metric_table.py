"""One record for each metric: its columns, what it needs of the data, and how it is computed."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from lipsplit import metrics
from lipsplit.checkpoints import ModelUnavailable, load_model, locate
from lipsplit.data.records import Source
from lipsplit.errors import ConfigError, InputError, ModelError
from lipsplit.files import sha256
from lipsplit.metrics.recogniser import Recogniser
from lipsplit.scoring.runner import Measure, Network
from lipsplit.scoring.settings import ScoreSettings

INSTALLS = {
    "pesq": "pip install '.[score]' in a checkout of lipsplit; it needs a C compiler",
    "funasr": "pip install '.[funasr]' in a checkout of lipsplit; or see recogniser=whisper",
}
USUAL_INSTALL = "pip install '.[metrics]' in a checkout of lipsplit"
REFERENCES, TRANSCRIPTS, LABELS = "clean references", "transcripts", "clean references with speaker labels"
SI_SDR = Measure("SI-SDR", "torchmetrics' formula, mean not removed", metrics.si_sdr)
SDR = Measure("SDR", "BSS Eval, with a filter of 512 taps", metrics.sdr)

log = logging.getLogger(__name__)


class ScoreColumn(NamedTuple):
    """A number in the tables, as people read it."""

    title: str
    decimals: int = 3
    lower_is_better: bool = False

    def format(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z.{self.decimals}f}"


class Metric(NamedTuple):
    """An entry of `metrics=`. `columns` are by their names in the CSV files. `measure` finds the model, or raises."""

    columns: dict[str, ScoreColumn]
    measure: Callable[[ScoreSettings], Measure]
    needs: str | None = None
    official: bool = True


def _pesq(_: ScoreSettings) -> Measure:
    return Measure("PESQ", f"{_installed('pesq')}, wide-band", metrics.pesq)


def _stoi(_: ScoreSettings) -> Measure:
    return Measure("STOI", _installed("pystoi"), metrics.stoi)


def _estoi(_: ScoreSettings) -> Measure:
    return Measure("ESTOI", _installed("pystoi"), metrics.estoi)


def _dnsmos(_: ScoreSettings) -> Measure:
    package = _installed("speechmos", "onnx", "onnxruntime")
    return Measure("DNSMOS", f"sig_bak_ovr.onnx and model_v8.onnx from {package}", metrics.dnsmos)


def _utmos(settings: ScoreSettings) -> Measure:
    _installed("transformers", "timm")
    weights = locate(settings.utmos_model, "utmosv2", "utmos_model")

    def load(device: str) -> Network:
        from lipsplit.metrics.utmos import Utmos

        return Utmos(load_model(weights, "quality predictor").model, device, settings.seed)

    model = f"{settings.utmos_model} (SHA-256 {sha256(weights)[:12]}), seed {settings.seed}"
    return Measure("UTMOSv2", model, load=_on_device(load, settings))


def _speaker_embeddings(settings: ScoreSettings) -> Measure:
    weights = locate(settings.speaker_model, "wespeaker", "speaker_model")

    def load(device: str) -> Network:
        from lipsplit.metrics.speaker import SpeakerEmbedder

        return SpeakerEmbedder(load_model(weights, "speaker embedding").model, device)

    model = f"{settings.speaker_model} (SHA-256 {sha256(weights)[:12]})"
    return Measure("Speaker embeddings", model, load=_on_device(load, settings))


def _transcripts(settings: ScoreSettings) -> Measure:
    library = _installed("funasr" if settings.recogniser.name == "fun_asr" else "transformers")
    recogniser = Recogniser(settings.recogniser)
    return Measure("Transcripts", f"{recogniser.description}, {library}", load=_on_device(recogniser.load, settings))


# The organisers' come first, in the order of their columns.
METRICS = {
    "si_sdr": Metric({"si_sdr": ScoreColumn("SI-SDR (dB)", 2)}, lambda _: SI_SDR, REFERENCES),
    "pesq": Metric({"pesq": ScoreColumn("PESQ")}, _pesq, REFERENCES),
    "stoi": Metric({"stoi": ScoreColumn("STOI")}, _stoi, REFERENCES),
    "utmos": Metric({"utmos": ScoreColumn("UTMOSv2")}, _utmos),
    "dnsmos": Metric(
        {
            "dnsmos_p808": ScoreColumn("DNSMOS P.808"),
            "dnsmos_sig": ScoreColumn("DNSMOS SIG"),
            "dnsmos_bak": ScoreColumn("DNSMOS BAK"),
            "dnsmos_ovr": ScoreColumn("DNSMOS OVRL"),
        },
        _dnsmos,
    ),
    "cer": Metric({"cer": ScoreColumn("CER", lower_is_better=True)}, _transcripts, TRANSCRIPTS),
    "spk_sim": Metric({"spk_sim": ScoreColumn("Speaker similarity")}, _speaker_embeddings, LABELS),
    "sdr": Metric({"sdr": ScoreColumn("SDR (dB)", 2)}, lambda _: SDR, REFERENCES, official=False),
    "estoi": Metric({"estoi": ScoreColumn("ESTOI")}, _estoi, REFERENCES, official=False),
}
MEASURED = {name: column for metric in METRICS.values() for name, column in metric.columns.items()}
OFFICIAL = {name: column for metric in METRICS.values() if metric.official for name, column in metric.columns.items()}
# These come with si_sdr.
DIAGNOSTIC = {
    "si_sdri": ScoreColumn("SI-SDRi (dB)", 2),
    "si_sdr_best": ScoreColumn("Best-permutation SI-SDR (dB)", 2),
    "assignment_accuracy": ScoreColumn("Assignment accuracy"),
    "assignment_loss": ScoreColumn("Lost to assignment (dB)", 2, lower_is_better=True),
    "separation_loss": ScoreColumn("Gap to an oracle mask (dB)", 2, lower_is_better=True),
}
COLUMNS = MEASURED | {"sdri": ScoreColumn("SDRi (dB)", 2)} | DIAGNOSTIC
METRIC_OF = {column: name for name, metric in METRICS.items() for column in metric.columns}
METRIC_OF |= {"sdri": "sdr", **dict.fromkeys(DIAGNOSTIC, "si_sdr")}


def known_metrics(names: Sequence[str], setting: str) -> list[str]:
    names = [name.replace("-", "_") for name in names]
    if unknown := [name for name in names if name not in METRICS]:
        raise ConfigError(f"{setting}: there is no metric called {unknown[0]}; choose from {', '.join(METRICS)}")
    return names


def choose_measures(
    settings: ScoreSettings, sources: Sequence[Source], enrolment: Sequence[Source]
) -> tuple[dict[str, Measure], dict[str, str]]:
    """The measure behind each metric that will run, and the reason for each that was wanted and will not.

    A chosen metric whose model cannot be had is an error. With none chosen, it is only left out.
    """
    chosen = list(METRICS) if settings.metrics is None else known_metrics(settings.metrics, "metrics")
    if not chosen:
        raise ConfigError(f"metrics is empty; choose from {', '.join(METRICS)}")
    data_has: dict[str | None, Any] = {
        REFERENCES: any(source.path for source in sources),
        TRANSCRIPTS: any(source.transcript for source in sources),
        LABELS: enrolment,
    }
    measures, skipped = {}, {}
    for name in sorted(set(chosen), key=list(METRICS).index):
        if not data_has.get(METRICS[name].needs, True):
            skipped[name] = f"the data has no {METRICS[name].needs}"
            continue
        try:
            measures[name] = METRICS[name].measure(settings)
        except ModelUnavailable as error:
            if settings.metrics is not None:
                raise ModelError(f"{name} cannot be scored: {error}") from error
            skipped[name] = str(error)
    if not measures:
        raise InputError("; ".join(f"{name} cannot be scored: {reason}" for name, reason in skipped.items()))
    for name, measure in measures.items():
        log.info("%s: %s", name, measure.model)
    return measures, skipped


def _installed(*packages: str) -> str:
    """The first package with its version, if all are installed."""
    try:
        versions = [version(package) for package in packages]
    except PackageNotFoundError as error:
        raise ModelUnavailable(f"{error.name} is not installed ({INSTALLS.get(error.name, USUAL_INSTALL)})") from error
    return f"{packages[0]} {versions[0]}"


def _on_device(load: Callable[[str], Network], settings: ScoreSettings) -> Callable[[], Network]:
    @cache
    def loaded() -> Network:
        from lipsplit.devices import choose_device  # It imports torch, which the other metrics do without.

        return load(str(choose_device(settings.device)))

    return loaded
