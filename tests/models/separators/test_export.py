import numpy as np
import pytest
import torch
from by_name import noise

from lipsplit.errors import ModelError
from lipsplit.models.separators.tfgridnet import TFGridNet
from lipsplit.models.separators.tiger import Tiger

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra 'metrics'")

from lipsplit.models.separators.export import export_separator  # noqa: E402

GRIDNET = {"fft_size": 64, "hop": 32, "blocks": 1, "channels": 8, "hidden": 8, "heads": 2}
NETWORKS = {
    "tiger": lambda: Tiger(8, 8, repeats=1, depth=3, heads=2),
    "grouped": lambda: TFGridNet(**GRIDNET, kernel=2, stride=2),
    "unfolded": lambda: TFGridNet(**GRIDNET, kernel=3, stride=2, window="hann"),
}


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_the_file_matches_torch_at_any_batch_size_and_length(tmp_path, name):
    torch.manual_seed(0)
    model = NETWORKS[name]().eval()
    export_separator(model, tmp_path / "model.onnx")
    assert b"tfgridnet.py" not in (tmp_path / "model.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for mixture in noise(1, 1), noise(3, 700), noise(1, 6880), noise(2, 12_345), torch.zeros(1, 999):
        (found,) = session.run(["sources"], {"mixture": 0.1 * mixture.numpy()})
        np.testing.assert_allclose(found, model(0.1 * mixture), atol=1e-5)


def test_a_graph_that_differs_from_torch_is_not_written(tmp_path):
    class Inconsistent(torch.nn.Module):
        def forward(self, mixture):
            return torch.stack([mixture, mixture * (2 if torch.compiler.is_exporting() else 1)], 1)

    with pytest.raises(ModelError, match="differs from torch"):
        export_separator(Inconsistent(), tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())
