"""Reading `--vary FIELD=VALUES`."""

from decimal import Decimal, InvalidOperation
from typing import Any

_MOST_VALUES = 10_000
_SWITCHES = {"true": True, "yes": True, "false": False, "no": False}


def parse_vary(options: list[str]) -> dict[str, list[Any]]:
    """Fields and their values, from lists such as rank=1,10 and ranges such as sjr-db=-30:0:5.

    The scenario checks the names and the values themselves.
    """
    vary: dict[str, list[Any]] = {}
    for option in options:
        name, _, text = option.partition("=")
        items = [item.strip() for item in text.split(",") if item.strip()]
        if not items:
            raise ValueError(f"--vary {option}: give FIELD=VALUES, as in sjr-db=-30:0:5")
        values = vary.setdefault(name.strip().replace("-", "_"), [])
        for item in items:
            values += _span(item) if ":" in item else [_value(item)]
    return vary


def _value(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return _SWITCHES.get(text.lower(), text)
    return int(number) if number.is_integer() else number


def _span(text: str) -> list[Any]:
    """FIRST:LAST:STEP with both ends, in decimal, so that steps of 0.1 land on 0.3."""
    cure = "give FIRST:LAST:STEP, in that order, with a step that lands on LAST"
    try:
        first, last, step = map(Decimal, text.split(":"))
        steps, rest = divmod(last - first, step)
        usable = steps >= 0 and not rest and step.is_finite()
    except ValueError, InvalidOperation, ZeroDivisionError:
        usable = False
    if not usable:
        raise ValueError(f"--vary: {text} is not a range; {cure}")
    if steps >= _MOST_VALUES:
        raise ValueError(f"--vary: {text} has over {_MOST_VALUES} values; take larger steps")
    return [_value(str(first + index * step)) for index in range(int(steps) + 1)]
