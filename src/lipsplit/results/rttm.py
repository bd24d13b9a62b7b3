from lipsplit.results.turn_files import RTTM_FILE
from lipsplit.results.turn_files import read_turns as read_rttm

__all__ = ["RTTM_FILE", "read_rttm"]
