"""All that a run of scoring finds, for the tables and the page to show."""

from dataclasses import dataclass
from pathlib import Path

from lipsplit.scoring.comparison import Difference
from lipsplit.scoring.items import Item
from lipsplit.scoring.leaderboard import Standing
from lipsplit.scoring.summary import Summary
from lipsplit.scoring.votes import VoteTally


@dataclass(frozen=True)
class Scores:
    """`models` has the model behind each metric that ran, and `skipped` the reason for each that did not."""

    folder: Path
    data: str
    ordered: bool
    models: dict[str, str]
    skipped: dict[str, str]
    trained_on: list[str]
    items: list[Item]
    summaries: list[Summary]
    votes: list[VoteTally]
    differences: list[Difference]
    standings: list[Standing]
