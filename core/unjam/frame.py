"""The receiver's input: one frame of samples and the parameters of its waveform."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from unjam import validation
from unjam.arrays import Array
from unjam.validation import CodeOrder, FrameError, ModulationName


@dataclass(frozen=True, eq=False, init=False)
class Frame:
    """N symbols of K synchronous users, M chips per symbol, as received: Y = H (S + J) + V.

    Everything is validated here, once, and invalid input raises `FrameError`. Arrays that are
    already complex64 in time order are not copied, so do not modify them before decoding.

    Attributes:
        samples: Y, shape (M, N), real or complex, at any scale. Without a `codebook`, M is a
            power of two. Values outside 2^+-100 are rescaled by a power of two.
        codes: Zero-based Walsh indices, or rows of `codebook`: (K, N), or (K,) when fixed, which
            is stored as (K, 1). Users that are not listed may share the frame.
        taps: The chip-spaced impulse response, at any positive scale.
        code_order: The numbering of Walsh codes: "natural", "sequency" or "ovsf". The rows of a
            `codebook` have only their natural order.
        scrambling: Unit-modulus chips that multiply the sum of all users, repeated as needed.
        scrambling_offset: The index in `scrambling` of the frame's first chip.
        pilot_user: The row of `codes` that sends only zeros. With it the channel is estimated,
            and `taps` are only an initial estimate. A frame needs one of the two.
        codebook: (C, M) complex64 chips, one spreading code per row, or None for Walsh codes. Rows
            need not be orthogonal, and each may have any scale. One code may be given as a vector.
        modulation: "bpsk" or "qpsk". A QPSK symbol is ((1 - 2 b0) + j (1 - 2 b1)) / sqrt 2.

    >>> frame = Frame(samples=[[1, 1, -1], [-1, -1, 1]], codes=[1], taps=[1])
    >>> frame.chips_per_bit, frame.symbol_count, frame.user_count
    (2, 3, 1)
    """

    samples: Array
    codes: Array
    taps: Array | None
    code_order: CodeOrder
    scrambling: Array | None
    scrambling_offset: int
    pilot_user: int | None
    codebook: Array | None
    modulation: ModulationName

    def __init__(
        self,
        samples: ArrayLike,
        codes: ArrayLike,
        taps: ArrayLike | None = None,
        *,
        code_order: str = "natural",
        scrambling: ArrayLike | None = None,
        scrambling_offset: int = 0,
        pilot_user: int | None = None,
        codebook: ArrayLike | None = None,
        modulation: str = "bpsk",
    ) -> None:
        samples = validation.validate_samples(samples, has_codebook=codebook is not None)
        chips_per_bit, symbol_count = samples.shape
        if codebook is not None:
            codebook = validation.validate_codebook(codebook, chips_per_bit)
        codes = validation.validate_codes(codes, chips_per_bit, symbol_count, codebook)
        if taps is not None:
            taps = validation.validate_taps(taps, chips_per_bit)
        if scrambling is not None:
            scrambling = validation.validate_scrambling(scrambling)
        if pilot_user is not None:
            pilot_user = validation.validate_pilot_user(pilot_user, len(codes))
        vars(self).update(
            samples=samples,
            codes=codes,
            taps=taps,
            code_order=validation.validate_code_order(code_order),
            scrambling=scrambling,
            scrambling_offset=validation.to_integer("scrambling_offset", scrambling_offset),
            pilot_user=pilot_user,
            codebook=codebook,
            modulation=validation.validate_modulation(modulation),
        )
        self._check_consistency()

    @classmethod
    def from_chips(cls, chips: ArrayLike, chips_per_bit: int, **fields: Any) -> Self:
        """Build a frame from samples in time order, M consecutive chips per symbol.

        >>> Frame.from_chips([1, -1, 1, -1, -1, 1], 2, codes=[1], taps=[1]).samples.real
        array([[ 1.,  1., -1.],
               [-1., -1.,  1.]], dtype=float32)
        """
        array = validation.to_numeric_array("chips", chips)
        chips_per_bit = validation.to_integer("chips_per_bit", chips_per_bit)
        has_codebook = fields.get("codebook") is not None
        validation.check_chips_per_bit("chips_per_bit", chips_per_bit, has_codebook=has_codebook)
        if array.ndim != 1 or array.size % chips_per_bit:
            raise FrameError(
                f"chips: has shape {array.shape}; give a vector of whole symbols, "
                f"{chips_per_bit} chips each"
            )
        return cls(array.reshape(-1, chips_per_bit).T, **fields)

    @property
    def chips(self) -> Array:
        """The samples in time order, shape (N, M): one row per symbol."""
        return self.samples.T

    @property
    def chips_per_bit(self) -> int:
        """M, the number of chips per symbol."""
        return int(self.samples.shape[0])

    @property
    def symbol_count(self) -> int:
        """N."""
        return int(self.samples.shape[1])

    @property
    def bit_count(self) -> int:
        """N, the same as `symbol_count`. Each user sends N * `bits_per_symbol` bits."""
        return self.symbol_count

    @property
    def bits_per_symbol(self) -> int:
        """1 for BPSK and 2 for QPSK."""
        return validation.BITS_PER_SYMBOL[self.modulation]

    @property
    def user_count(self) -> int:
        """K."""
        return len(self.codes)

    @property
    def has_wideband_pilot(self) -> bool:
        """Whether there is a pilot that the channel can be estimated from."""
        return self.pilot_user is not None and validation.is_wideband_pilot(
            self.codes[self.pilot_user], self.scrambling, self.codebook
        )

    def _check_consistency(self) -> None:
        if self.codebook is not None and self.code_order != "natural":
            raise FrameError(
                f"code_order: {self.code_order!r} numbers Walsh codes, but codes index the rows "
                "of the codebook; omit code_order or codebook"
            )
        if self.scrambling_offset < 0:
            raise FrameError(
                f"scrambling_offset: is negative ({self.scrambling_offset}); count chips from 0"
            )
        if self.scrambling_offset and self.scrambling is None:
            raise FrameError("scrambling_offset: is set without scrambling; give both or neither")
        if self.taps is not None:
            return
        if self.pilot_user is None:
            raise FrameError(
                "taps: no channel is assumed; give taps ([1] for no multipath), pilot_user or both"
            )
        if not self.has_wideband_pilot:
            code = "Walsh code" if self.codebook is None else "narrowband code"
            raise FrameError(
                f"pilot_user: a fixed, unscrambled {code} excites too few frequencies to estimate "
                "the channel; give taps, or send the pilot with hopping codes or scrambling"
            )
