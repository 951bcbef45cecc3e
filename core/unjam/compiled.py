"""How the loops that NumPy cannot run fast enough become machine code."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](signature: str) -> Callable[[Function], Function]:
    """Compile a loop at import, so that no frame waits for it, and let it release the GIL."""

    def compile_loop(function: Function) -> Function:
        options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
        try:
            compiled = numba.njit(signature, cache=True, **options)(function)
        except RuntimeError:  # numba found no writable directory for its cache
            compiled = numba.njit(signature, **options)(function)
        return cast(Function, compiled)

    return compile_loop
