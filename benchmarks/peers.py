"""What one would use instead of unjam. Each takes a frame, and gives its (K, N) bits.

They get the true taps, single precision and unjam's own fast Walsh transform.
"""

import warnings
from functools import partial

import numpy as np
from pyrpca import rpca_pcp_ialm
from scipy import fft
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from unjam.waveform.walsh import to_natural_order, transform_walsh

PIPELINE = "pyrpca + FastICA"
TOLERANCE = 1e-3  # going on to 1e-7 takes twice as long, for the same error rate
MOST_ITERATIONS = 40  # its penalty has then reached its cap
THRESHOLDS = (4, 10, 30)  # times the median power

FAIRNESS = (
    "The peers get the true taps, single precision and unjam's Walsh transform. pyrpca is stopped "
    f"at a residual of {TOLERANCE:g} or after {MOST_ITERATIONS} iterations, when its errors have "
    "settled; its defaults can take minutes. Excision and blanking are shown at the best "
    "of their windows and thresholds for each frame, picked with the true bits, and timed at that "
    "setting alone. They give only bits: no LLRs, lock or diagnostics."
)


def paper_pipeline(frame):
    """Zero forcing, pyrpca on the real Walsh coefficients, despreading, and FastICA."""
    sparse = rpca_pcp_ialm(
        coefficients(frame, frame.chips, np.real),
        frame.chips_per_bit**-0.5,
        max_iter=MOST_ITERATIONS,
        tol=TOLERANCE,
        verbose=False,
    )[1]
    symbols = _select_users(frame, sparse)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        components = FastICA(random_state=0).fit_transform(symbols)
    correlations = symbols.T @ components
    users, picks = linear_sum_assignment(abs(correlations), maximize=True)
    return (components[:, picks] * correlations[users, picks]).T < 0


def excision(frame, threshold, window):
    """Zero the loud bins of half-overlapping Hann windows; with no `window`, of each whole bit."""
    if window is None:
        return _bits(frame, _excised(frame.chips, threshold))
    half = window // 2
    halves = np.pad(frame.chips.ravel(), half).reshape(-1, half)
    hann = np.hanning(window + 1)[:-1].astype(np.float32)
    cleaned = _excised(np.hstack([halves[:-1], halves[1:]]) * hann, threshold)
    return _bits(frame, (cleaned[:-1, half:] + cleaned[1:, :half]).reshape(frame.chips.shape))


def blanking(frame, threshold):
    """Zero the loud chips."""
    return _bits(frame, _quiet(frame.chips, threshold))


def variants(frame):
    """The settings of each peer."""
    windows = (None, frame.chips_per_bit, 64)
    return {
        PIPELINE: [partial(paper_pipeline, frame)],
        "FFT excision": [partial(excision, frame, t, w) for t in THRESHOLDS for w in windows],
        "pulse blanking": [partial(blanking, frame, t) for t in THRESHOLDS],
    }


def coefficients(frame, chips, part=np.asarray):
    """The Walsh coefficients of `part` of the chips, after zero forcing."""
    response = fft.fft(frame.taps, frame.chips_per_bit).astype(np.complex64)
    return transform_walsh(part(fft.ifft(fft.fft(chips) / response)))


def _select_users(frame, values):
    """Return the (N, K) entries of (N, M) Walsh coefficients that belong to the listed users."""
    codes = to_natural_order(frame.codes, frame.chips_per_bit, frame.code_order)
    return np.take_along_axis(values, codes.T, axis=1)


def _excised(rows, threshold):
    return fft.ifft(_quiet(fft.fft(rows), threshold))


def _quiet(values, threshold):
    power = values.real**2 + values.imag**2
    return values * (power < threshold * np.median(power.ravel()[::101]))


def _bits(frame, chips):
    return _select_users(frame, coefficients(frame, chips, np.real)).T < 0
