"""Wide-band PESQ (ITU-T P.862.2)."""

import pesq

from lipsplit.types import SAMPLE_RATE, Floats


def wideband_pesq(estimate: Floats, reference: Floats) -> float:
    if not estimate.any():
        raise ValueError("PESQ is undefined for digital silence")
    try:
        return float(pesq.pesq(SAMPLE_RATE, reference, estimate, "wb"))
    except pesq.PesqError as error:
        raise ValueError(error.args[0].decode()) from error
