"""Importing the library, which is most of a short command's time."""

import functools
import gc
import importlib
import sys
from typing import Any

from unjam_cli.option_groups import Command


def with_library(command: Command) -> Command:
    """Import `unjam` before a command runs, out of the garbage collector's sight.

    The libraries' objects live until the exit, yet the collector would walk them again and again
    during the import and at the exit, for a quarter of the time.
    """

    @functools.wraps(command)
    def run(**options: Any) -> None:
        if "unjam" not in sys.modules:
            gc.disable()
            importlib.import_module("unjam")
            gc.freeze()
            gc.enable()
        command(**options)

    return run
