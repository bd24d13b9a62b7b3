"""Quoting the values that Hydra's grammar refuses, such as `/数据/a b (1)`, so that the shell's quotes are enough."""

import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

SWEEP_FLAGS = {"-m", "--multirun", "hydra.mode=MULTIRUN"}
# What stands between the brackets and commas of a list, a dict or a sweep.
ITEM = r"""(?P<text>(?:\$\{[^}]*\}|'[^']*'|"[^"]*"|[^\[\]{},])+)"""


def quote_overrides(arguments: Sequence[str]) -> list[str]:
    """The arguments with Hydra's quotes where they are needed. Whatever Hydra accepts keeps its meaning."""
    sweeping = not SWEEP_FLAGS.isdisjoint(arguments)
    quoted = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        quoted.append(f"{key}={_value(value, sweeping)}" if equals and not key.startswith("-") else argument)
    return quoted


def _value(value: str, sweeping: bool) -> str:
    if sweeping and (call := re.fullmatch(r"([a-z]+)\((.*)\)", value)):
        # Hydra's functions drop their arguments' quotes, but choice(a,b) is the same sweep as a,b.
        return _value(call[2], sweeping) if call[1] == "choice" and not _parses(value) else value
    if sweeping or value.startswith(("[", "{")):
        dict_key = r"(?P<key>\s*\w+:)?" if re.search(r"(?<!\$)\{", value) else "(?P<key>)"
        by_item = re.sub(dict_key + ITEM, lambda item: (item["key"] or "") + _text(item["text"].strip()), value)
        return next(filter(_parses, (value, by_item)), _quote(value))
    # Outside a sweep, a path's comma can only be part of its name.
    is_path = "/" in value and not value.startswith(("'", '"'))
    return _quote(value) if is_path and re.search(r"(?<!\\),", value) else _text(value)


def _text(text: str) -> str:
    return text if _parses(text) else _quote(text)


def _quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True
