"""Seeded random frames of every supported kind, built from matrices without the product's code."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, signal, special

JAMMERS = ("none", "tones", "off_grid", "sweep", "pulses", "band", "replay")
FAMILIES = ("walsh", "gold", "m_sequence", "random", "random_complex")


@dataclass(frozen=True)
class RandomFrame:
    """The keywords of `unjam.Frame`, the transmitted bits, and the parameters that were drawn."""

    fields: dict
    bits: np.ndarray
    parameters: dict


def draw_noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def make_codebook(rng, family, degree):
    if family == "walsh":
        return linalg.hadamard(1 << degree).astype(float)
    if family in ("random", "random_complex"):
        length = int(rng.integers(3 << degree >> 2, 3 << degree >> 1)) + 12
        shape = (length, length)
        phases = rng.integers(4, size=shape) * (1 if family == "random_complex" else 2)
        return np.unique(np.round(1j ** (phases - phases[:, :1])), axis=0)
    degree = degree | 1 if family == "gold" else degree
    sequence = 1.0 - 2 * signal.max_len_seq(degree)[0]
    if family == "m_sequence":
        return linalg.circulant(sequence)
    # For an odd degree, an m-sequence and its decimation by 3 are a preferred pair.
    return linalg.circulant(sequence[3 * np.arange(len(sequence)) % len(sequence)]) * sequence


def make_jammer(rng, kind, symbol_count, length):
    size, rank = symbol_count * length, int(rng.choice([1, 4, 30]))
    times = np.arange(size)
    if kind == "tones":
        spectra = rng.standard_normal((rank, length)) * (rng.random((rank, length)) < 0.1)
        spectra[np.arange(rank), rng.integers(length, size=rank)] = 1
        return fft.ifft(spectra)[np.arange(symbol_count) * rank // symbol_count].ravel()
    if kind == "off_grid":
        frequencies = rng.random((4, rank))[:, times * rank // size]
        return draw_noise(rng, 4) @ np.exp(2j * np.pi * frequencies * times)
    if kind == "sweep":
        return np.exp(2j * np.pi * np.cumsum(times / rng.uniform(100, 3000) % 1 - 0.5))
    if kind == "pulses":
        period = rng.uniform(100, 2000)
        return draw_noise(rng, size) * (times % period < period / 10)
    if kind == "band":
        return fft.ifft(draw_noise(rng, size) * ((times / size - rng.random()) % 1 < 0.2))
    waveforms = draw_noise(rng, rank, length)[rng.integers(rank, size=symbol_count)]
    return (waveforms * np.exp(2j * np.pi * rng.random((symbol_count, 1)))).ravel()


def draw_frame(seed, families=FAMILIES, modulations=("bpsk", "qpsk"), **overrides):
    """Draw a frame. `overrides` fixes any of the parameters."""
    rng = np.random.default_rng(seed)

    def choose(name, *values):
        parameters[name] = overrides.get(name, values[rng.integers(len(values))])
        return parameters[name]

    parameters = {"seed": seed}
    family = choose("family", *families)
    codebook = make_codebook(rng, family, choose("degree", 4, 5, 6, 7, 8))
    length = parameters["length"] = codebook.shape[1]
    symbol_count = choose("symbol_count", 1, 7, 40, 100, 300, 1000)
    load = choose("load", 0, 0.05, 0.1, 0.25, 0.5, 1)
    user_count = min(max(round(load * length), 1), len(codebook), 64)
    user_count = parameters["user_count"] = overrides.get("user_count", user_count)
    code_period = min(choose("code_period", 1, 1, 2, 16, symbol_count), symbol_count)
    schedule = np.argsort(rng.random((code_period, len(codebook))))[:, :user_count].T
    codes = schedule[:, np.arange(symbol_count) % code_period]

    bit_count = 2 if choose("modulation", *modulations) == "qpsk" else 1
    bits = rng.integers(2, size=(user_count, symbol_count, bit_count))
    pattern = choose("pattern", "random", "random", "random", "constant", "repeated", "biased")
    if pattern == "biased":
        bits = (rng.random(bits.shape) < 0.1).astype(int)
    elif pattern != "random":
        bits = bits[:, np.arange(symbol_count) % (1 if pattern == "constant" else 5)]
    if has_pilot := choose("has_pilot", False, True):
        bits[0] = 0
    gains_db = rng.permutation(np.linspace(0, choose("spread_db", 0, 0, 10, 25), user_count))
    symbols = (1 - 2 * bits) @ np.array([1, 1j][:bit_count]) * 10 ** (gains_db[:, None] / 20)
    coefficients = np.zeros((symbol_count, len(codebook)), complex)
    np.put_along_axis(coefficients, codes.T, symbols.T, axis=1)
    chips = (coefficients @ codebook).ravel() / np.sqrt(length)
    scrambling = None
    if period := choose("scrambling_period", 0, 0, length, 4 * length, 1023, 38400):
        scrambling = 1j ** (rng.integers(4, size=period) * choose("scrambling_step", 1, 2))
        chips = chips * np.resize(scrambling, len(chips))

    if (kind := choose("jammer", *JAMMERS, "none", "none", "none")) != "none":
        jammer = make_jammer(rng, kind, symbol_count, length)
        gain = np.linalg.norm(chips) / np.linalg.norm(jammer)
        chips = chips + jammer * gain * 10 ** (-choose("sjr_db", 5, -10, -30) / 20)
    decay = choose("echo_gain", 0, 0.3, 0.7)
    taps = draw_noise(rng, 4) * decay ** np.arange(4)
    taps[0] += np.exp(2j * np.pi * rng.random()) * (decay < 0.5)
    taps /= np.linalg.norm(taps)
    if choose("is_linear", True, True, False):
        chips = signal.lfilter(taps, 1, chips).reshape(-1, length)
    else:
        chips = fft.ifft(fft.fft(chips.reshape(-1, length)) * fft.fft(taps, length))
    noise = draw_noise(rng, *chips.shape) * 10 ** (-choose("ebn0_db", 3, 6, 12, 20, 35) / 20)
    fields = {"samples": (chips + noise).T, "codes": codes, "taps": taps, "scrambling": scrambling}
    fields["pilot_user"] = 0 if has_pilot else None
    if family != "walsh":
        fields["codebook"] = codebook
    if bit_count == 2:
        fields["modulation"] = "qpsk"
    return RandomFrame(fields, bits.reshape(user_count, -1), parameters)


def find_contradictions(result, bits):
    """Return the locked users whose errors are implausible under their own LLRs.

    That is an error with |LLR| over 20, or more than 3 times the predicted errors plus 10.
    """
    is_wrong = result.bits != bits
    predicted = special.expit(-np.abs(result.llrs)).sum(axis=1)
    has_certain_error = (is_wrong & (np.abs(result.llrs) > 20)).any(axis=1)
    is_implausible = has_certain_error | (is_wrong.sum(axis=1) > 3 * predicted + 10)
    return np.flatnonzero(result.user_locked & is_implausible)
