"""Where weights come from: the package, a folder, a file or the Hugging Face hub. And the public releases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lipsplit.errors import ModelError, first_line
from lipsplit.files import WEIGHTS, is_hub_id, sha256

CONFIG_FILE, TENSORS_FILE = "config.json", "model.safetensors"
BEST_OF_RUN = "best"
SHIPPED_PREFIX = "lipsplit:"
HUB = "https://huggingface.co/"


class ModelUnavailable(ModelError):
    """A model cannot be had on this machine, though nothing that the user gave is wrong."""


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
    if not is_hub_id(source):
        raise ModelError(f"{source}: no such file or folder of weights")
    return _download(source, patterns)


def _download(repository: str, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    release = next((release for release in RELEASES.values() if release.home == repository), Release(repository, ""))
    try:
        folder = Path(snapshot_download(repository, revision=release.revision, allow_patterns=list(patterns)))
    except Exception as error:  # The client raises whatever its HTTP library does.
        reason = first_line(error).removeprefix("Got: ")
        raise ModelUnavailable(
            f"{repository}: is not a folder, and cannot be had from the Hugging Face hub ({reason})"
        ) from error
    for name, digest in release.digests.items():
        if sha256(file_in(folder, name, repository)) != digest:
            raise ModelUnavailable(
                f"{folder / name}: is not the file that {repository} published (its SHA-256 differs)"
            )
    return folder
