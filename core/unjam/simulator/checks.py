"""Checks on plain settings, with messages that name the field and what it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_count(field: str, value: Any, low: int, high: float = math.inf) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{field}: is {value!r}; give a whole number {span}")


def check_number(field: str, value: Any, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{field}: is {value!r}; give a number from {low:g} to {high:g}")


def check_choice(field: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a name that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{field}: {value!r} is unknown; use one of {', '.join(choices)}")


def check_switch(field: str, value: Any) -> None:
    """Refuse anything but true or false: the text "false" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{field}: is {value!r}; give true or false")
