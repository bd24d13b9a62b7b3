"""The metrics, one a file. Those of sound take mono float32 arrays at 16 kHz, the estimate first.

Each imports its library only when it is called, since they come from different extras.
"""

from lipsplit.metrics.cer import character_error_rate
from lipsplit.metrics.dnsmos import dnsmos
from lipsplit.metrics.pesq import pesq
from lipsplit.metrics.sdr import sdr
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.metrics.stoi import estoi, stoi

__all__ = ["character_error_rate", "dnsmos", "estoi", "pesq", "sdr", "si_sdr", "stoi"]
