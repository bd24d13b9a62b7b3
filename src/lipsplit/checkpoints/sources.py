"""Where weights come from: the package, a folder, a file or the Hugging Face hub. And the public releases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lipsplit.checkpoints.hub import PATIENCE_SECONDS, download, download_pinned
from lipsplit.errors import ModelError
from lipsplit.files import WEIGHTS, is_hub_id
from lipsplit.progress import Progress, no_progress

CONFIG_FILE, TENSORS_FILE = "config.json", "model.safetensors"
BEST_OF_RUN = "best"
SHIPPED_PREFIX = "lipsplit:"
HUB = "https://huggingface.co/"


@dataclass(frozen=True)
class Release:
    """Weights that others published, in their makers' own layout.

    Attributes:
        home: The hub id, or the web address where the hub has no copy.
        file: The file of weights.
        also: Patterns of the files that are needed beside it.
        training_only: Prefixes of tensors that the network does not need.
        revision, digests: The commit that is fetched from `home`, and its files' SHA-256, where these are known.
    """

    home: str
    file: str
    also: tuple[str, ...] = ()
    training_only: tuple[str, ...] = ()
    revision: str | None = None
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return self.home if "://" in self.home else HUB + self.home

    def download(self, patience: float = PATIENCE_SECONDS, progress: Progress = no_progress) -> Path:
        """The cached folder of a release whose revision is known."""
        assert self.revision
        return download_pinned(self.home, self.revision, self.digests, patience, progress)


# A key that is also an architecture's name is loaded by `load_model`. Other libraries read the rest.
RELEASES = {
    "tiger": Release(
        "JusperLee/TIGER-speech",
        TENSORS_FILE,
        also=(CONFIG_FILE,),
        revision="f0340340b2d9bbf72074edf8c076dcab59a10ba2",
        digests={
            TENSORS_FILE: "7e5fac7a9083c94b3a00c524f323188d4dd19ef09a54c29d1fec12ac114922db",
            CONFIG_FILE: "1643c4e30cb97bc67024965aae13d631d44efdd304d8379cfd92143791017946",
        },
    ),
    "wespeaker": Release("Wespeaker/wespeaker-cnceleb-resnet34-LM", "model_5.pt", training_only=("projection.",)),
    "stable_syncnet": Release("ByteDance/LatentSync-1.6", "stable_syncnet.pt"),
    "syncnet": Release("ByteDance/LatentSync-1.5", "auxiliary/syncnet_v2.model"),
    "mossformergan": Release("alibabasglab/MossFormerGAN_SE_16K", "last_best_checkpoint.pt"),
    "fan": Release("https://www.adrianbulat.com/downloads/python-fan/", "2DFAN4-11f355bf06.pth.tar"),
    "utmosv2": Release("sarulab-speech/UTMOSv2", "fold0_s42_best_model.pth"),
    "lip_resnet": Release("alibabasglab/lip_reading_resnet18", "resnet18.pth"),
    "wavlm_large": Release("microsoft/wavlm-large", "pytorch_model.bin", also=(CONFIG_FILE,)),
    "whisper": Release("openai/whisper-small", TENSORS_FILE, also=("*.json", "*.txt")),
    "fun_asr": Release("FunAudioLLM/Fun-ASR-Nano-2512", "model.pt", also=("*",)),
    "fsmn_vad": Release("funasr/fsmn-vad", "model.pt", also=("*",)),
    "fun_asr_transformers": Release(
        "FunAudioLLM/Fun-ASR-Nano-2512-hf", CONFIG_FILE, also=("*.json", "*.txt", "*.safetensors")
    ),
}


def locate(source: str | Path, release: str, setting: str) -> Path:
    """The file of weights of a model that is laid out as `RELEASES[release]`, downloaded if need be.

    Args:
        source: That file, a folder that holds it, or a hub id.
        setting: The option that gave `source`, for error messages.
    """
    layout = RELEASES[release]
    try:
        found = fetch(source, [layout.file, *layout.also])
        return found if found.is_file() else file_in(found, layout.file, source)
    except ModelError as error:
        raise with_remedy(error, layout, setting) from error


def with_remedy(error: ModelError, release: Release, setting: str) -> ModelError:
    files = "the files" if release.also else release.file
    return type(error)(f"{error}. Download {files} from {release.url} and give the path as {setting}")


def file_in(folder: Path, name: str, source: str | Path) -> Path:
    if not (folder / name).is_file():
        raise ModelError(f"{source}: has no {name}")
    return folder / name


def fetch(source: str | Path, patterns: Sequence[str]) -> Path:
    """The local file or folder that `source` names. Of a hub repository, the files that match `patterns`."""
    source = str(source)
    shipped = source.startswith(SHIPPED_PREFIX)
    path = WEIGHTS / source.removeprefix(SHIPPED_PREFIX) if shipped else Path(source).expanduser()
    if path.exists():
        return path / BEST_OF_RUN if (path / BEST_OF_RUN).is_dir() else path
    if release := pinned_release(source):
        return release.download()
    if not is_hub_id(source):
        raise ModelError(f"{source}: no such file or folder of weights")
    return download(source, patterns)


def pinned_release(source: str) -> Release | None:
    """The release with a known revision that `source` is the hub id of, unless a local folder has that name."""
    found = (release for release in RELEASES.values() if release.revision and release.home == source)
    return None if Path(source).exists() else next(found, None)
