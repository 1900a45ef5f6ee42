"""With no jammer, whatever the receiver does to the sender."""

import numpy as np
import pytest

from bench.link_figures import (
    behind_a_rough_converter,
    behind_a_rough_oscillator,
    equalised_harm_db,
    harm_db,
    through_echoes,
)
from edge_aj import link
from edge_aj.sim import link_scores as scores
from edge_aj.sim.link import LinkScene
from edge_aj.sim.senders import Sender

SAMPLES = 30_000
TIME = np.arange(SAMPLES)


def heard(sent, *, gains=(1, 1), noise_rms=(0.1, 0.1)):
    noise = np.random.default_rng(5).standard_normal((2, SAMPLES, 2)) @ [0.5**0.5, 0.5**0.5 * 1j]
    return np.outer(np.multiply(gains, [1, np.exp(2j)]), sent) + noise * np.array(noise_rms)[:, None]


def loss_db(x, sent):
    sent = sent.astype(np.complex64)
    return scores.best_antenna_sinr_db(x, sent) - scores.sinr_db(link.cancel(x).samples, sent)


@pytest.mark.parametrize(
    "seed", [71600, 71610, 71617, 71623, 71628, 71634, 71641, 71886, 73700, 73901, 870962]
)
def test_spurs_and_phase_noise_are_not_taken_for_the_sender(seed):
    assert harm_db(*behind_a_rough_oscillator(seed)) < 0.3


@pytest.mark.parametrize("seed", [189, 596, 710, 979, 1649, 2309, 11079])
def test_spurs_between_packets_do_not_change_the_senders_gain(seed):
    assert harm_db(*behind_a_rough_oscillator(seed)) < 0.3


@pytest.mark.parametrize("seed", [159, 825, 1246, 1975, 2251, 2495, 2570, 13198])
def test_a_phase_that_wanders_between_the_antennas_is_no_emitter(seed):
    assert harm_db(*behind_a_rough_oscillator(seed)) < 0.3


@pytest.mark.parametrize("seed", [3246, 11569, 12251, 16036, 16272, 16858])
def test_a_chance_pattern_in_noise_or_spurs_does_not_keep_the_sender_out(seed):
    assert harm_db(*behind_a_rough_oscillator(seed)) < 0.3


@pytest.mark.parametrize("seed", [138, 155, 73155, 73389, 75032, 75568, 76344, 78148, 78182, 870220, 970157])
def test_nor_are_dc_images_and_rounding(seed):
    assert harm_db(*behind_a_rough_converter(seed)) < 0.3


@pytest.mark.parametrize("seed", [9, 12, 22, 58, 103, 126, 132, 154, 247, 292])
def test_nor_are_distortion_and_a_generators_loop_through_echoes(seed):
    assert equalised_harm_db(*through_echoes(seed)) < 0.3


CARRIERS = {
    "on-off keying": np.repeat(np.random.default_rng(1).integers(2, size=SAMPLES // 100), 100) * 2**0.5,
    "am": 1 + 0.7 * np.cos(0.02 * TIME),
    "fm": np.exp(1j * np.sin(0.02 * TIME)),
}


@pytest.mark.parametrize("noise_rms", [(0.1, 0.03), (0.1, 1)], ids=str)
@pytest.mark.parametrize("name", CARRIERS)
def test_a_carrier_at_0_hz_is_not_removed_as_dc(name, noise_rms):
    assert loss_db(heard(CARRIERS[name], noise_rms=noise_rms), CARRIERS[name]) < 0.2


@pytest.mark.parametrize("better", [0, 1])
@pytest.mark.parametrize("fault", ["weak", "noisy"])
def test_the_better_antenna_is_found_for_a_sender_without_structure(fault, better):
    sent = np.random.default_rng(2).standard_normal((SAMPLES, 2)) @ [0.5**0.5, 0.5**0.5 * 1j]
    settings = {"gains": (1, 0.1)} if fault == "weak" else {"noise_rms": (0.1, 0.3)}
    assert loss_db(heard(sent, **settings)[:: -1 if better else 1], sent) < 0.2


@pytest.mark.parametrize("better", [0, 1])
def test_the_antenna_without_a_spur_beside_the_signal_is_preferred(better):
    sent = LinkScene(seed=3, sender=Sender(modulation="ofdm")).render(SAMPLES).sent
    x = heard(sent, noise_rms=(0.01, 0.01))
    x[1 - better] += 0.04 * np.exp(2.9j * TIME)
    assert loss_db(x, sent) < 0.2


def test_clicks_do_not_pass_for_an_offset_between_the_channels():
    x = heard(np.zeros(SAMPLES))
    x[0, 1500], x[1, 1800] = 30, 30
    assert link.cancel(x).status.offsets_samples == (0, 0)


@pytest.mark.parametrize(("seed", "gain"), [(0, 2), (1, 2), (2, 4), (3, 20)])
def test_senders_that_take_turns_through_echoes_are_all_passed(seed, gain):
    first, second = (
        LinkScene(seed=2 * seed + k, jammer=None, multipath=True, snr_db=snr_db).render(SAMPLES)
        for k, snr_db in enumerate((30, 30 + 20 * np.log10(gain)))
    )
    x = np.where(TIME < 12_500, first.samples, gain * second.samples)
    turn = TIME > 16_000
    worse = min(scores.equalised_sinr_db(channel, second.sent, where=turn) for channel in x)
    assert scores.equalised_sinr_db(link.cancel(x).samples, second.sent, where=turn) > worse - 0.3
