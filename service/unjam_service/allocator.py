"""Tuning malloc for a process that handles frames of megabytes, one after another."""

import ctypes
import platform

from unjam_api.transport import MIB

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Have glibc reuse frame-sized blocks. Faulting in new pages costs more than a frame's I/O."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)  # or blocks over 32 MiB would be mapped afresh, at any threshold
        mallopt(_M_TRIM_THRESHOLD, 256 * MIB)
        mallopt(_M_ARENA_MAX, 1)  # blocks are made by one thread and freed by another
