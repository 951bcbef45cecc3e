"""The demapper: from correlator outputs to amplitudes, LLRs and soft symbols.

Each real component is y = a x + noise, with x = +-1 and a constant within a segment. The despreader
predicts the noise variance. The spread of |y| bounds it too, and overrides a wrong prediction.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from unjam.arrays import TINY, Array, get_rows, split_rows, to_decibels
from unjam.compiled import kernel
from unjam.detection.change_points import MIN_SEGMENT_SYMBOLS, find_segment_starts
from unjam.statistics import (
    FALSE_ALARM_RATE,
    SIGNIFICANCE_LEVEL,
    compute_chi_square_limit,
    compute_variance_interval,
)
from unjam.waveform.modulation import Modulation

MAX_LOCKED_BER = 0.1
"""A user with a higher error rate is not locked. Codes of rate 1/2 fail near here."""

TARGET_BER = 2.5e-4
"""An error rate that any code corrects, so that lowering it is not worth more work."""

NOISE_MODEL_TOLERANCE = 2.5
"""The factor by which the true variance may exceed the predicted one under a correct model."""


@dataclass(frozen=True, eq=False)
class CorrelatorOutputs:
    """Unbiased estimates of the symbols, with a model of their noise.

    Attributes:
        values: (B, K, N) real components, for B bits per symbol.
        variances: (K, N) the predicted variance of each.
        degrees_of_freedom: Of the Student's t distribution that the noise follows; broadcasts to
            (K, N).
        is_fed_back: Feedback may have drawn the values towards earlier decisions, right or wrong,
            so a small spread does not prove a small variance.
        max_llrs: (K, N) limits for errors that suppression can hide, however clean a value looks.
    """

    values: Array
    variances: Array
    degrees_of_freedom: Array | float
    is_fed_back: bool = False
    max_llrs: Array | None = None


@dataclass(frozen=True, eq=False)
class SoftSymbols:
    """The posterior distribution of the users' symbols.

    Attributes:
        values: (B, K, N) y.
        variances: (K, N) its variance.
        amplitudes: (K, N) a, or (K, 1) if no user's changes. It is 0 where a user is absent.
        degrees_of_freedom: See `CorrelatorOutputs`.
        excess: (K,) the largest ratio of a segment's variance to the predicted one.
        is_misfit: Like `amplitudes`: neither the constellation nor the noise explains the values.
        max_llrs: See `CorrelatorOutputs`.
    """

    values: Array
    variances: Array
    amplitudes: Array
    degrees_of_freedom: Array | float
    excess: Array
    is_misfit: Array
    max_llrs: Array | None

    def compute_llrs(self, rows: slice = slice(None)) -> Array:
        """Return ln P(0)/P(1) under Student's t noise. It tends to the Gaussian 2 a y / v."""
        values, amplitudes = self.values[:, :, rows], get_columns(self.amplitudes, rows)
        freedom = get_columns(np.atleast_2d(np.float32(self.degrees_of_freedom)), rows)
        magnitudes = np.abs(values)
        nearest = freedom * self.variances[:, rows] + (magnitudes - amplitudes) ** 2
        llrs = (freedom + 1) / 2 * np.log1p(4 * amplitudes * magnitudes / nearest)
        if self.max_llrs is not None:
            np.minimum(llrs, self.max_llrs[:, rows], out=llrs)
        return np.asarray(np.copysign(llrs, values))

    def compute_means(self) -> Array:
        """Return the (B, K, N) posterior means of a x."""
        means = np.empty_like(self.values)
        for rows in split_rows(self.values.shape[2], self.values.shape[1]):
            means[:, :, rows] = np.tanh(self.compute_llrs(rows) / 2) * get_columns(
                self.amplitudes, rows
            )
        return means

    def select_user(self, user: int) -> SoftSymbols:
        """Return the estimates of one user."""
        rows = slice(user, user + 1)
        freedom = get_rows(np.atleast_2d(self.degrees_of_freedom), rows)
        tables = (self.variances[rows], self.amplitudes[rows], freedom)
        return SoftSymbols(
            self.values[:, rows],
            *tables,
            self.excess[rows],
            self.is_misfit[rows],
            None if self.max_llrs is None else self.max_llrs[rows],
        )

    @cached_property
    def is_present(self) -> Array:
        """(K,) whether each user has significantly more power than noise alone."""
        return np.asarray(self.amplitudes.any(axis=1))

    @property
    def is_reliable(self) -> Array:
        """(K,) whether each user fits the model, with an error rate under `MAX_LOCKED_BER`."""
        return np.asarray(~self.is_misfit.any(axis=1) & (self.error_rates < MAX_LOCKED_BER))

    @property
    def error_rates(self) -> Array:
        """(K,) the bit error rate that the LLRs predict."""
        return np.asarray(self._posterior_statistics[0][0])

    @property
    def uncertainties(self) -> Array:
        """(K,) the mean posterior variance of a x."""
        return np.asarray(self._posterior_statistics[0][1])

    @property
    def slopes(self) -> Array:
        """(K,) the mean derivative of the posterior mean with respect to y."""
        return np.asarray(self._posterior_statistics[0][2])

    @property
    def symbol_uncertainties(self) -> Array:
        """(N,) the posterior variance of each symbol, summed over the users."""
        return self._posterior_statistics[1]

    @cached_property
    def powers(self) -> Array:
        """(K,) the mean of a^2."""
        return np.asarray(np.vecdot(self.amplitudes, self.amplitudes) / self.amplitudes.shape[1])

    @cached_property
    def total_powers(self) -> Array:
        """(K,) `powers`, plus the excess noise of the users that do not fit the model."""
        excess_fractions = self.is_misfit.all(axis=1) * (1 - 1 / self.excess)
        return np.asarray(self.powers + self.noise_powers * excess_fractions, np.float32)

    @cached_property
    def noise_powers(self) -> Array:
        """(K,) the geometric mean of the variances."""
        return np.asarray(np.exp(np.log(self.variances).mean(axis=1)))

    @property
    def sinr_db(self) -> Array:
        """(K,) each user's Eb/N0, with residual jamming counted as noise."""
        return to_decibels(self.powers, 2 * self.noise_powers).astype(np.float32)

    @cached_property
    def _posterior_statistics(self) -> tuple[Array, Array]:
        bit_count, user_count, symbol_count = self.values.shape
        sums, by_symbol = np.zeros((3, user_count)), np.empty(symbol_count, np.float32)
        for rows in split_rows(symbol_count, user_count):
            means = np.tanh(np.abs(self.compute_llrs(rows)) / 2)
            posterior = (1 - means**2).sum(axis=0) * get_columns(self.amplitudes, rows) ** 2
            errors = (1 - means).sum(axis=0) / 2
            sums += [
                each.sum(axis=1)
                for each in (errors, posterior, posterior / self.variances[:, rows])
            ]
            by_symbol[rows] = posterior.sum(axis=0)
        return sums / (bit_count * symbol_count), by_symbol


def get_columns(table: Array, columns: slice | Array) -> Array:
    """Return `columns` of a table that has either one column per symbol or a single one."""
    return table if table.shape[1] == 1 else table[:, columns]


def demap_symbols(outputs: CorrelatorOutputs, *, is_predicted: bool = True) -> SoftSymbols:
    """Fit the model to `outputs`, whose variances are rescaled in place.

    If not `is_predicted`, the variances are only relative, and the spread alone gives their scale.
    """
    values, variances = outputs.values, outputs.variances
    user_count, symbol_count = variances.shape
    starts = find_segment_starts(values, variances)
    users, lengths = starts // symbol_count, np.diff(starts, append=variances.size)
    counts, powers, spreads, predicted = _compute_moments(values, variances, starts)
    if is_predicted:
        low, high = compute_variance_interval(spreads / powers, counts - 1)
        high[counts < 1.5] = 1
        noise = np.clip(predicted, powers * _invert_spread(low), powers * _invert_spread(high))
    else:
        noise = powers * _invert_spread(spreads / powers)
    noise = np.maximum(noise, powers * 1e-6)  # single precision resolves no higher SINR

    # The energy detector: over the whole frame for each user, and then in each of its segments.
    energies = counts * (powers - TINY) / noise
    user_counts, user_energies = np.bincount(users, counts), np.bincount(users, energies)
    is_present = user_energies > compute_chi_square_limit(user_counts, SIGNIFICANCE_LEVEL)
    # A short frame proves little about one user, but noise does not pass the test for most users.
    present_count = np.count_nonzero(is_present)
    if (
        2 * present_count <= user_count
        or special.bdtrc(present_count - 1, user_count, SIGNIFICANCE_LEVEL) > FALSE_ALARM_RATE
    ):
        is_present = user_energies > compute_chi_square_limit(user_counts)
    is_present = is_present[users]
    is_present &= energies > compute_chi_square_limit(counts, SIGNIFICANCE_LEVEL)
    amplitudes = np.sqrt(np.maximum(powers - noise, 0) * is_present)
    excess = np.maximum(noise / predicted, float(outputs.is_fed_back))
    is_open_eye = amplitudes**2 > special.ndtri(TARGET_BER) ** 2 * noise
    is_misfit = (excess > NOISE_MODEL_TOLERANCE) & ~is_open_eye & is_predicted

    def expand_segments(segment_values: Array) -> Array:
        if len(starts) > user_count:
            segment_values = np.repeat(segment_values, lengths)
        return segment_values.reshape(user_count, -1)

    variances *= expand_segments(excess.astype(np.float32))
    variances += np.float32(TINY)
    return SoftSymbols(
        values,
        variances,
        expand_segments(amplitudes.astype(np.float32)),
        outputs.degrees_of_freedom,
        np.maximum.reduceat(excess, np.searchsorted(users, np.arange(user_count))),
        expand_segments(is_misfit),
        outputs.max_llrs,
    )


def remove_offsets(outputs: CorrelatorOutputs, pilot_user: int | None) -> None:
    """Centre, in place, each data user whose values form two clusters that are not about zero.

    A constant jammer on a user's signature does that, such as a DC offset on Walsh code 0.
    """
    values, variances = outputs.values, outputs.variances
    if values.shape[2] < MIN_SEGMENT_SYMBOLS:
        return
    # Balanced signs rule it out, and fair bits are within 4 deviations of that.
    imbalances = np.abs(2 * np.count_nonzero(values > 0, axis=2) - values.shape[2])
    for component, user in np.argwhere(
        imbalances > min(4 * values.shape[2] ** 0.5, values.shape[2] / 2)
    ):
        row, weights = values[component, user], 1 / variances[user]
        is_upper = row > np.average(row, weights=weights)
        if (
            user == pilot_user
            or not MIN_SEGMENT_SYMBOLS / 4 <= is_upper.sum() <= len(row) - MIN_SEGMENT_SYMBOLS / 4
        ):
            continue
        centred = row - (row[is_upper].mean() + row[~is_upper].mean()) / 2
        before, after = (
            np.mean((np.abs(each) - np.abs(each).mean()) ** 2 * weights) for each in (row, centred)
        )
        # Folding a single Gaussian cluster about its centre leaves 0.36 of its variance.
        if before > NOISE_MODEL_TOLERANCE and after < before / 4:
            row[:] = centred


def normalize_symbols(estimates: SoftSymbols, modulation: Modulation) -> Array:
    """Return the (K, N) values, scaled so that they lie near a constellation of unit energy."""
    noise = np.sqrt(1 / (1 / estimates.variances).mean(axis=1, keepdims=True))
    scales = np.maximum(estimates.amplitudes, noise) * np.float32(modulation.bits_per_symbol**0.5)
    return modulation.to_symbols(estimates.values / scales)


def _compute_moments(values: Array, variances: Array, starts: Array) -> Array:
    """Return each segment's effective count, mean y^2, variance of |y| and predicted variance."""
    moments = np.empty((4, len(starts)))
    _accumulate_moments(values.reshape(len(values), -1), variances.reshape(-1), starts, moments)
    return moments


def _invert_spread(spread: Array) -> Array:
    """Return the fraction of the power that is noise, from var(|y|) / mean(y^2)."""
    return np.asarray(np.interp(spread, *_tabulate_folded_normal()))


@cache
def _tabulate_folded_normal() -> tuple[Array, Array]:
    noise = np.linspace(1e-9, 1, 101)
    ratio = np.sqrt((1 - noise) / (2 * noise))
    mean = np.sqrt(2 * noise) * (np.exp(-(ratio**2)) / np.sqrt(np.pi) + ratio * special.erf(ratio))
    return 1 - mean**2, noise


@kernel("void(f4[:, ::1], f4[::1], i8[::1], f8[:, ::1])")
def _accumulate_moments(values: Array, variances: Array, starts: Array, moments: Array) -> None:
    """Symbols are weighted down as their variance exceeds the segment's harmonic mean."""
    for segment in range(len(starts)):
        start = starts[segment]
        stop = starts[segment + 1] if segment + 1 < len(starts) else len(variances)
        typical = (stop - start) / (1 / variances[start:stop]).sum()
        total = squares = first = second = predicted = 0.0
        for component in range(len(values)):
            for index in range(start, stop):
                magnitude, variance = float(abs(values[component, index])), float(variances[index])
                weight = (typical / (variance + typical)) ** 2
                total, squares = total + weight, squares + weight * weight
                first, second = first + weight * magnitude, second + weight * magnitude**2
                predicted += weight * variance
        moments[0, segment], moments[1, segment] = total**2 / squares, second / total + TINY
        moments[2, segment] = max(second / total - (first / total) ** 2, 0)
        moments[3, segment] = predicted / total
