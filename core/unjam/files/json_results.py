"""Results as JSON. A complex number is a pair, real part first."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unjam.files.fields import block_fields, result_fields
from unjam.result import Result
from unjam.stream.block import Block


def plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The same fields, with arrays as lists."""
    return {name: _plain(value) for name, value in fields.items()}


def write_result(path: Path, result: Result) -> None:
    """Write one object."""
    path.write_text(_dumps(result_fields(result)) + "\n", encoding="utf-8")


def write_blocks(path: Path, blocks: Iterable[Block]) -> None:
    """Write {"blocks": [...]}, one block a line."""
    with path.open("w", encoding="utf-8") as file:
        file.write('{"blocks":[')
        for index, block in enumerate(blocks):
            file.write((",\n" if index else "\n") + _dumps(block_fields(block)))
        file.write("\n]}\n")


def _dumps(fields: Mapping[str, Any]) -> str:
    return json.dumps(plain(fields), separators=(",", ":"), allow_nan=False)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if np.iscomplexobj(value):
        value = np.stack([value.real, value.imag], axis=-1)
    return value.tolist()
