"""A user 30 dB below the strongest one, against the single-user bound."""

import numpy as np
import pytest
from scipy import stats

import unjam
from unjam.simulator.codebooks import CODEBOOKS

USER_COUNT, SPREAD_DB, EBN0_DB, MAX_LOSS_DB = 6, 30, 5, 1


@pytest.mark.parametrize("hopping_codes", [False, True], ids=["fixed", "hopping"])
@pytest.mark.parametrize(("modulation", "bits_per_symbol"), [("bpsk", 1), ("qpsk", 2)])
@pytest.mark.parametrize("codebook", CODEBOOKS)
def test_weakest_user_is_near_single_user_bound(
    codebook, modulation, bits_per_symbol, hopping_codes
):
    length = 64 if codebook == "walsh" else 63
    relative_power = np.logspace(0, SPREAD_DB / 10, USER_COUNT).sum()
    simulation = unjam.simulate(
        chips_per_bit=length,
        bit_count=3000,
        user_count=USER_COUNT,
        power_spread_db=SPREAD_DB,
        snr_db=EBN0_DB + 10 * np.log10(relative_power * bits_per_symbol / length),
        jammer="none",
        channel="flat",
        codebook=codebook,
        modulation=modulation,
        hopping_codes=hopping_codes,
    )
    result = unjam.receive(simulation.frame)
    is_wrong = result.bits != simulation.bits
    max_ber = stats.norm.sf(np.sqrt(2 * 10 ** ((EBN0_DB - MAX_LOSS_DB) / 10)))
    assert is_wrong[-1].mean() < max_ber
    assert not is_wrong[:3].any()
    assert (result.locked, result.synchronized, result.jamming.kind) == (True, True, "none")
    assert result.sinr_db[-1] == pytest.approx(EBN0_DB, abs=MAX_LOSS_DB)
