"""The flat names under which results are written, the same in every format."""

from typing import Any

from unjam.result import Result
from unjam.stream.block import Block


def result_fields(result: Result) -> dict[str, Any]:
    """Every field of a result. The jammer's start with `jamming_`, and timings with `seconds_`."""
    fields = {name: value for name, value in vars(result).items() if value is not None}
    jamming, timings = fields.pop("jamming"), fields.pop("timings")
    return {
        "locked": result.locked,
        **fields,
        "jamming_detected": jamming.detected,
        **{f"jamming_{name}": value for name, value in vars(jamming).items()},
        **{f"seconds_{stage}": seconds for stage, seconds in timings.items()},
    }


def block_fields(block: Block) -> dict[str, Any]:
    """The fields of a block that have one type and size throughout a recording, and its bits."""
    jamming = block.jamming
    return {
        "locked": block.locked,
        "first_sample": int(block.first_sample),
        "first_bit": int(block.first_bit),
        "bit_count": block.bits.shape[1],
        "discontinuity": bool(block.discontinuity),
        "user_locked": block.user_locked,
        "carrier_offset_hz": float(block.carrier_offset_hz),
        "clock_offset_ppm": float(block.clock_offset_ppm),
        "snr_db": float(block.snr_db),
        "sinr_db": block.sinr_db,
        "jamming_detected": jamming.detected,
        "jamming_kind": jamming.kind,
        "jamming_sjr_db": None if jamming.sjr_db is None else float(jamming.sjr_db),
        "jamming_rank": int(jamming.rank),
        "jamming_rank_is_lower_bound": bool(jamming.rank_is_lower_bound),
        "bits": block.bits,
        "llrs": block.llrs,
    }
