"""`unjam.Result` as a message, with no loss."""

from typing import cast

import numpy as np

from unjam import Jamming, Result
from unjam.result import JAMMER_KINDS, Stage
from unjam.validation import BITS_PER_SYMBOL, ModulationName
from unjam_api.codec.fields import CF32, F32, Names, matrix_of, to_bytes
from unjam_api.codec.frames import MODULATIONS, decode_modulation
from unjam_api.codec.options import RECEIVER_NAMES
from unjam_api.v1 import receiver_pb2 as pb

_KINDS = Names("jamming.kind", pb.JammerKind, JAMMER_KINDS)
_SYMBOL_DTYPES = {"bpsk": F32, "qpsk": CF32}


def encode_result(
    result: Result, modulation: ModulationName, *, keep_llrs: bool = True
) -> pb.Result:
    """Return the message for the result of a frame that has `modulation`."""
    symbol_dtype = _SYMBOL_DTYPES[modulation]
    return pb.Result(
        receiver=RECEIVER_NAMES.number(result.receiver),
        user_count=result.bits.shape[0],
        bit_count=result.bits.shape[1],
        bits=np.packbits(result.bits, axis=1).tobytes(),
        llrs=to_bytes(result.llrs, F32) if keep_llrs else b"",
        locked=result.locked,
        user_locked=result.user_locked.tolist(),
        synchronized=bool(result.synchronized),
        modulation=MODULATIONS.number(modulation),
        hints=result.hints,
        snr_db=result.snr_db,
        sinr_db=result.sinr_db.tolist(),
        taps=to_bytes(result.taps, CF32),
        tap_track=[to_bytes(taps, CF32) for taps in result.tap_track],
        carrier_offset_cycles_per_chip=result.carrier_offset,
        jamming=encode_jamming(result.jamming),
        iterations=result.iterations,
        converged=bool(result.converged),
        ica_kept=bool(result.ica_kept),
        timings=[pb.Timing(stage=stage, seconds=time) for stage, time in result.timings.items()],
        symbols=b"" if result.symbols is None else to_bytes(result.symbols, symbol_dtype),
        cleaned=b"" if result.cleaned is None else to_bytes(result.cleaned.T, CF32),
    )


def decode_result(message: pb.Result) -> Result:
    """The result in a message. LLRs that were not asked for have shape (K, 0)."""
    users, bit_count = message.user_count, message.bit_count
    symbols, cleaned = message.symbols, message.cleaned
    modulation = decode_modulation(message)
    symbol_count = bit_count // BITS_PER_SYMBOL[modulation]
    has_synchronized = message.HasField("synchronized")
    return Result(
        receiver=RECEIVER_NAMES.name(message.receiver),
        bits=np.unpackbits(matrix_of(message.bits, "u1", users), axis=1, count=bit_count),
        llrs=matrix_of(message.llrs, F32, users),
        user_locked=np.array(message.user_locked[:], bool),
        synchronized=message.synchronized if has_synchronized else any(message.user_locked),
        hints=tuple(message.hints),
        snr_db=message.snr_db,
        sinr_db=np.array(message.sinr_db[:], np.float32),
        taps=matrix_of(message.taps, CF32, 1)[0],
        tap_track=matrix_of(b"".join(message.tap_track), CF32, len(message.tap_track)),
        carrier_offset=message.carrier_offset_cycles_per_chip,
        jamming=decode_jamming(message.jamming),
        iterations=message.iterations,
        converged=message.converged,
        ica_kept=message.ica_kept,
        timings={cast(Stage, timing.stage): timing.seconds for timing in message.timings},
        symbols=matrix_of(symbols, _SYMBOL_DTYPES[modulation], users) if symbols else None,
        cleaned=matrix_of(cleaned, CF32, symbol_count).T if cleaned else None,
    )


def encode_jamming(jamming: Jamming) -> pb.Jamming:
    """The message for a jammer's diagnostics."""
    return pb.Jamming(
        detected=jamming.detected,
        kind=_KINDS.number(jamming.kind),
        sjr_db=jamming.sjr_db,
        rank=jamming.rank,
        rank_is_lower_bound=bool(jamming.rank_is_lower_bound),
        singular_values=jamming.singular_values.tolist(),
        noise_edge=jamming.noise_edge,
        spectrum=jamming.spectrum.tolist(),
        hops=jamming.hops.tolist(),
        actions=jamming.actions,
    )


def decode_jamming(message: pb.Jamming) -> Jamming:
    """The diagnostics in a message."""
    return Jamming(
        kind=_KINDS.name(message.kind),
        sjr_db=message.sjr_db if message.HasField("sjr_db") else None,
        rank=message.rank,
        rank_is_lower_bound=message.rank_is_lower_bound,
        singular_values=np.array(message.singular_values[:], np.float64),
        noise_edge=message.noise_edge,
        spectrum=np.array(message.spectrum[:], np.float32),
        hops=np.array(message.hops[:], np.int32),
        actions=tuple(message.actions),
    )
