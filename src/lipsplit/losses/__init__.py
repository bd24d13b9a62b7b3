"""Training losses, one a file. Each is imported on first use, as some need the extra `train`."""

from lipsplit.exports import lazy_getattr

_MODULES = {
    "FunAsrLoss": "fun_asr",
    "LogErrorLoss": "log_error",
    "PesqLoss": "pesq",
    "SpeakerLoss": "speaker",
    "StoiLoss": "stoi",
    "Stream": "stream",
    "StreamLoss": "stream",
    "UtmosLoss": "utmos",
    "WhisperLoss": "whisper",
    "match_by_si_snr": "si_snr",
    "symmetric_infonce": "infonce",
}
__all__ = list(_MODULES)
__getattr__ = lazy_getattr(__name__, _MODULES)
