"""One array in a file of its own, such as a codebook or a scrambling sequence."""

from pathlib import Path

from unjam.arrays import Array
from unjam.files import npz
from unjam.files.formats import ARRAY_FORMATS
from unjam.files.paths import by_suffix, reading
from unjam.files.variables import named


def read_array(path: Path, name: str) -> Array:
    """Return the only array of a .npy, .npz or .mat file, or else the one called `name`."""
    file_format = by_suffix({".npy": None, **ARRAY_FORMATS}, path)
    open_file = file_format.open if file_format else npz.open_npy
    with reading(path, "a file of arrays"), open_file(path) as variables:
        return named(variables, next(iter(variables)) if len(variables) == 1 else name).values()
