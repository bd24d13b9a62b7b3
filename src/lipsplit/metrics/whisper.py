from lipsplit.checkpoints.whisper import CONTEXT_SAMPLES, Whisper

__all__ = ["CONTEXT_SAMPLES", "Whisper"]
