from lipsplit.errors import needing_extra  # noqa: F401
