"""Likelihood-ratio tests of the timing, the carrier phase and the modulation against alternatives.

With a wrong delay or phase, Walsh codes still give clean symbols, but some are inverted. What the
receiver fails to cancel then depends on the users' own symbols, which a jammer does not. These
tests correlate the residual with those symbols, in short segments throughout the frame.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from unjam.arrays import BLOCK_SAMPLES, TINY, Array, square_magnitudes
from unjam.statistics import DETECTION_THRESHOLD, compute_cusum, sample_by_importance
from unjam.suppression.residual import SuppressionContext

_SEGMENT_SYMBOLS, _TESTED_USERS = 4, 8


@dataclass(frozen=True)
class AlignmentEvidence:
    """Each test's CUSUM statistic over its threshold, so that a value above 1 rejects the model.

    Attributes:
        timing: For another delay, in some part of the frame.
        delay: The number of chips by which the samples are late under that alternative.
        power_delay: The delay at which the users' codes have significant power, if there is one.
            A jammer can cause that too, so it only explains a failure of another test.
        phase: For another carrier phase.
        quadrature: For power on the axis that BPSK does not use.
    """

    timing: float = 0.0
    delay: int = 0
    power_delay: int = 0
    phase: float = 0.0
    quadrature: float = 0.0


@dataclass(frozen=True, eq=False)
class AlignmentTest:
    """The strongest users' signatures in an excerpt of n symbols.

    Attributes:
        rows: (n,) the symbols' indices, in segments of consecutive ones.
        symbols: (n, k) the symbols that were cancelled, scaled by the gain of the channel.
        powers: (n, k) the users' powers, on the same scale.
        templates: (n, k, M) the conjugate spectra of the received signatures, of unit energy.
        autocorrelations: (n, k, M) their real part at each circular shift.
    """

    rows: Array
    symbols: Array
    powers: Array
    templates: Array
    autocorrelations: Array

    @classmethod
    def from_symbols(
        cls,
        symbols: Array,
        powers: Array,
        users: Array,
        symbol_powers: Array,
        context: SuppressionContext,
    ) -> Self:
        """Sample `users` of the (K, N) `symbols`, more densely where `symbol_powers` is high."""
        spreading = context.spreading
        length, symbol_count = spreading.family.length, spreading.symbol_count
        # The pairs of a symbol and a user that are tested.
        pair_count = min(max(BLOCK_SAMPLES // length, 1), max(symbol_count, 64), 1024)
        run = min(_SEGMENT_SYMBOLS, symbol_count, pair_count)
        users = users[: np.clip(pair_count // (8 * run), 1, _TESTED_USERS)]
        starts, count = np.arange(0, symbol_count, run), max(pair_count // (len(users) * run), 1)
        chosen = sample_by_importance(np.add.reduceat(symbol_powers, starts), count)[0]
        rows = (np.minimum(starts[chosen], symbol_count - run)[:, None] + np.arange(run)).ravel()
        codes = np.broadcast_to(spreading.get_codes(rows)[users], (len(users), len(rows)))
        chips = spreading.family.combine(np.ones((1, codes.size), "f4"), codes.T.reshape(1, -1))
        spectra = fft.fft(spreading.scramble(chips, np.repeat(rows, len(users))), norm="ortho")
        spectra = spectra.reshape(len(rows), len(users), length)
        spectra *= context.channel.get_response(rows)[:, None]
        spectral_powers = square_magnitudes(spectra)
        energies = spectral_powers.sum(axis=2) + np.float32(TINY)
        np.conjugate(spectra, out=spectra)
        spectra *= (energies**-0.5)[:, :, None]
        autocorrelations = fft.fft(spectral_powers / energies[:, :, None]).real
        return cls(
            rows,
            symbols[users][:, rows].T * np.sqrt(energies),
            powers[users] * energies,
            spectra,
            autocorrelations,
        )

    def evaluate(self, chips: Array, min_noise_power: float) -> AlignmentEvidence:
        """Test `chips`, the residual in the symbols `rows`."""
        spectra = fft.fft(chips, norm="ortho")[:, None]
        errors = fft.ifft(self.templates * spectra, norm="forward", overwrite_x=True)
        # The mean over all shifts is the variance of each, whatever the spectrum of the residual.
        parts = errors.view(np.float32)
        variances = np.vecdot(parts, parts) / errors.shape[2] + np.float32(min_noise_power + TINY)
        weighted, snrs = (
            self.symbols.conj() / variances,
            square_magnitudes(self.symbols) / variances,
        )
        threshold = DETECTION_THRESHOLD + np.log(errors.size)
        limit = np.float32(threshold / 3)  # so that no single symbol decides

        # If the true delay is d, the symbol is the cancelled one over the autocorrelation at d.
        projections = (errors * weighted[:, :, None]).real
        is_testable = np.abs(self.autocorrelations) > 0.05
        inverses = is_testable / np.where(is_testable, self.autocorrelations, 1)
        ratios = 2 * (projections * inverses - projections[:, :, :1])
        ratios -= snrs[:, :, None] * (inverses**2 - 1)
        timing = compute_cusum((np.clip(ratios, -limit, limit) * is_testable).sum(axis=1))
        delay = int(timing.argmax())

        # The alternative phases are +-27 degrees in each segment, so errors above half that count.
        quadratures = (errors[:, :, 0] * weighted).imag
        run = min(_SEGMENT_SYMBOLS, len(self.rows))
        ratios = np.clip([quadratures - snrs / 4, -quadratures - snrs / 4], -limit, limit)
        phase = compute_cusum(
            ratios.reshape(2, -1, run * snrs.shape[1]).sum(axis=2).max(axis=0) - np.log(2)
        )
        snrs = self.powers / variances
        ratios = errors[:, :, 0].imag ** 2 / variances * snrs / (1 + snrs) - np.log1p(snrs) / 2
        quadrature = compute_cusum(np.minimum(ratios, limit).sum(axis=1))
        # Codes with low sidelobes leave no symbols at a wrong delay, so look for power instead.
        ratios = square_magnitudes(errors) / (2 * variances[:, :, None]) - np.float32(np.log(2))
        power = compute_cusum(np.minimum(ratios, limit).sum(axis=1))
        delays = np.fft.fftfreq(len(timing), 1 / len(timing)).round().astype(int)
        return AlignmentEvidence(
            float(timing[delay] / threshold),
            int(delays[delay]),
            int(delays[power.argmax()]) if power.max() > 2 * max(threshold, power[0]) else 0,
            float(phase / threshold),
            float(quadrature / threshold),
        )
