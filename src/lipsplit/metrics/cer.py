"""Character error rate, with the organisers' normalisation."""

IGNORED = frozenset(",，。、？！；：“”‘’（）()[]【】《》〈〉…—-~·.!?;:\"'")  # noqa: RUF001


def normalise(text: str) -> str:
    """Drops white space and `IGNORED`. Case, width, numerals and script are left as they are."""
    return "".join(character for character in text if not (character.isspace() or character in IGNORED))


def character_error_rate(hypothesis: str, reference: str) -> float:
    """The edit distance as a fraction of the reference's length, which can exceed 1."""
    from rapidfuzz.distance import Levenshtein

    wanted = normalise(reference)
    return Levenshtein.distance(wanted, normalise(hypothesis)) / max(len(wanted), 1)
