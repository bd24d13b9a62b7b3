"""The numbers in the tables: their names in the CSV files, and how people read them."""

from typing import NamedTuple


class Column(NamedTuple):
    """`metric` is the entry of `metrics=` that fills it."""

    metric: str
    title: str
    decimals: int
    lower_is_better: bool = False


OFFICIAL = {
    "si_sdr": Column("si_sdr", "SI-SDR (dB)", 2),
    "pesq": Column("pesq", "PESQ", 3),
    "stoi": Column("stoi", "STOI", 3),
    "utmos": Column("utmos", "UTMOSv2", 3),
    "dnsmos_p808": Column("dnsmos", "DNSMOS P.808", 3),
    "dnsmos_sig": Column("dnsmos", "DNSMOS SIG", 3),
    "dnsmos_bak": Column("dnsmos", "DNSMOS BAK", 3),
    "dnsmos_ovr": Column("dnsmos", "DNSMOS OVRL", 3),
    "cer": Column("cer", "CER", 3, lower_is_better=True),
    "spk_sim": Column("spk_sim", "Speaker similarity", 3),
}
DIAGNOSTIC = {
    "si_sdri": Column("si_sdr", "SI-SDR improvement (dB)", 2),
    "si_sdr_best": Column("si_sdr", "Best-permutation SI-SDR (dB)", 2),
    "assignment_accuracy": Column("si_sdr", "Assignment accuracy", 3),
    "assignment_loss": Column("si_sdr", "Lost to assignment (dB)", 2, lower_is_better=True),
    "separation_loss": Column("si_sdr", "Lost to separation (dB)", 2, lower_is_better=True),
}
COLUMNS = OFFICIAL | DIAGNOSTIC
METRICS = tuple(dict.fromkeys(column.metric for column in OFFICIAL.values()))
