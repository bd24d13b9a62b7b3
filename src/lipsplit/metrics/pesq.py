"""Wide-band PESQ (ITU-T P.862.2)."""

from lipsplit.types import SAMPLE_RATE, Floats


def pesq(estimate: Floats, reference: Floats) -> float:
    """The perceptual evaluation of speech quality, from 1.04 to 4.64."""
    import pesq as itu

    if not estimate.any():
        raise ValueError("PESQ is undefined for digital silence")
    try:
        return float(itu.pesq(SAMPLE_RATE, reference, estimate, "wb"))
    except itu.PesqError as error:
        raise ValueError(error.args[0].decode()) from error
