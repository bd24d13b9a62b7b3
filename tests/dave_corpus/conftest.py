import logging

import pytest

pytest.importorskip("filelock", reason="needs the extra 'train'")
pytest.importorskip("scipy", reason="needs the extra 'train'")

from corpus_helpers import make_raw_corpora, prepare


@pytest.fixture(autouse=True)
def heard_log(monkeypatch):
    monkeypatch.setattr(logging.getLogger("lipsplit"), "propagate", True)


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    return make_raw_corpora(tmp_path_factory.mktemp("raw"))


@pytest.fixture(scope="session")
def prepared(raw, tmp_path_factory):
    """Without rooms or transcripts. Tests that change it take a copy."""
    return prepare(raw, tmp_path_factory.mktemp("prepared"))
