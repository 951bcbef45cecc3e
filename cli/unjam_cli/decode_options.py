"""The options of `unjam decode` that concern only frames, and those that say what to write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def _frame_option(text: str, metavar: str | None = None, *flags: str) -> Any:
    return typer.Option(*flags, help=f"Frames: {text}", metavar=metavar, show_default=False)


@dataclass(frozen=True)
class FrameOptions:
    """How to read and decode a frame file."""

    receiver: Annotated[
        str | None, _frame_option("auto (the default), type2, type1 or matched.", "NAME")
    ] = None
    var: Annotated[
        list[str] | None,
        _frame_option("a field's variable, as in samples=rx.iq; taps= means none.", "FIELD=NAME"),
    ] = None
    one_based: Annotated[
        bool | None,
        _frame_option("the file's codes and pilot_user count from 1.", None, "--one-based"),
    ] = None
    transposed: Annotated[
        list[str] | None,
        _frame_option(
            "samples, codes or bits has one row per symbol, or codebook one code per column.",
            "FIELD",
        ),
    ] = None
    chips_per_bit: Annotated[
        int | None, _frame_option("cut a vector of samples into bits of M chips.", "M")
    ] = None
    user_count: Annotated[
        int | None, _frame_option("how many users a vector of codes describes.", "K")
    ] = None
    pilot_user: Annotated[
        int | None, _frame_option("the user that sends only zeros, counted from 0.", "ROW")
    ] = None
    code_order: Annotated[
        str | None, _frame_option("natural, sequency (MATLAB's WalshCode) or ovsf.", "ORDER")
    ] = None
    codebook: Annotated[
        Path | None, _frame_option("a .npy, .npz or .mat file with one code per row.", "FILE")
    ] = None
    modulation: Annotated[str | None, _frame_option("bpsk or qpsk.", "NAME")] = None

    def for_reading(self) -> dict[str, Any]:
        """The keywords of `read_frame_file`."""
        from unjam.files.stored_arrays import read_array

        names = {}
        for pair in self.var or []:
            field, equals, names[field] = pair.partition("=")
            if not equals:
                raise ValueError(f"--var {pair}: give FIELD=NAME, as in samples=Y")
        options = {
            key: value for key, value in vars(self).items() if key not in ("receiver", "var")
        }
        if self.codebook:
            options["codebook"] = read_array(self.codebook, "codebook")
        return options | {"names": names, "transposed": set(self.transposed or ())}


@dataclass(frozen=True)
class Outputs:
    """What to write besides the summary."""

    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write bits, LLRs and diagnostics to .npz, .mat or .json, or packed bits to .bin.",
        ),
    ] = None
    user: Annotated[
        int | None,
        typer.Option(metavar="ROW", help="The user whose bits go to .bin, counted from 0."),
    ] = None
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")
    ] = None

    def check(self, source: Path, user_count: int) -> None:
        """Refuse, before the decoding, what could not be written after it."""
        from unjam.files import packed_bits, paths
        from unjam.files.results import RESULT_FORMATS
        from unjam.plotting.canvas import PICTURE_FORMATS, require_matplotlib

        for path in filter(None, (self.output, self.plot)):
            paths.check_writable(path)
            if path.exists() and source.exists() and path.samefile(source):
                raise ValueError(f"{path}: is the input; name another output")
        suffixes = dict.fromkeys(RESULT_FORMATS, False) | {packed_bits.PACKED_SUFFIX: True}
        packed = self.output is not None and paths.by_suffix(suffixes, self.output)
        if packed != (self.user is not None):
            raise ValueError("packed bits need both --user ROW and an output that ends in .bin")
        if self.user is not None:
            packed_bits.check_user(self.user, user_count)
        if self.plot:
            paths.by_suffix(PICTURE_FORMATS, self.plot)
            require_matplotlib()
