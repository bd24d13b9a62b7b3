"""Loading a folder in transformers' format whole, or not at all."""

from pathlib import Path
from typing import Any

import torch
import transformers

from lipsplit.errors import ModelError, first_line


def load_pretrained(model_class: Any, processor_class: Any, folder: Path) -> tuple[Any, Any]:
    """The network in float32 and evaluation mode, and its processor. transformers would fill gaps at random."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = model_class.config_class.model_type
    try:
        # Another model's settings would be ignored, and a network of the default size built in their place.
        if (found := model_class.config_class.get_config_dict(folder)[0].get("model_type")) != kind:
            raise ValueError(f"its model_type is {found}")
        processor = processor_class.from_pretrained(folder, trust_remote_code=False)
        model, loading = model_class.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:  # transformers raises whatever its readers do.
        raise ModelError(f"{folder}: is not a {kind} model in transformers' format ({first_line(error)})") from error
    if missing := loading["missing_keys"]:
        raise ModelError(f"{folder}: is not a whole {kind} model (it lacks {min(missing)})")
    # Without its files, a tokenizer is built with no words in it.
    if not getattr(processor, "tokenizer", processor).encode("a", add_special_tokens=False):
        raise ModelError(f"{folder}: lacks the files of its tokenizer")
    return model, processor
