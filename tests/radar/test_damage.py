"""A gap, clipping or a coarse converter is not jamming, and gives an echo no false neighbours."""

import numpy as np
import pytest

from edge_aj.radar import suppress
from tests.radar.test_strays import PULSE, TIME, delays, noise
from tests.radar.test_textbook import chirp


def clipped(x, rail):
    return np.clip(x.view(float), -rail, rail).view(complex)


def without(x, *gaps):
    x = x.copy()
    for start, stop in gaps:
        x[..., start:stop] = 0
    return x


DAMAGE = {
    "gap": lambda x: without(x, (1300, 1800)),
    "gaps": lambda x: without(x, (1000, 1050), (1500, 1540), (1900, 2500)),
    "gaps in a DC offset": lambda x: without(x + 10, (300, 500), (1500, 1600), (3500, 3700)),
    "light clipping": lambda x: clipped(x, 30),
    "heavy clipping": lambda x: clipped(x, 14),
}


@pytest.mark.parametrize("targets", [[], [800], [800, 900]])
@pytest.mark.parametrize("name", DAMAGE)
def test_damaged_echoes_are_found_once_and_left_alone(name, targets):
    for seed in range(3):
        echoes = sum(30 / 2**k * chirp(TIME - delay) for k, delay in enumerate(targets))
        x = DAMAGE[name](noise(seed) + echoes).astype(np.complex64)
        result = suppress(x, PULSE)
        assert (result.status.jamming, delays(result)) == (None, targets)
        assert np.array_equal(result.samples[0], x)


def test_clipped_echoes_mix_into_no_moving_target():
    turns = np.exp(2j * np.pi * np.outer([0.1, -0.2], np.arange(8)))[..., None]
    x = clipped(noise(0, 8) + 30 * turns[0] * chirp(TIME - 800) + 15 * turns[1] * chirp(TIME - 900), 30)
    assert delays(suppress(x, PULSE, integrate=8)) == [800, 900]


@pytest.mark.parametrize(
    ("damage", "pulses"),
    [
        *((lambda x: clipped(x, 60), pulses) for pulses in (1, 8)),
        *((lambda x: without(x, (1300, 1800)), pulses) for pulses in (1, 8)),
        (lambda x: np.round(x / 14), 8),
    ],
)
def test_an_echo_damaged_under_a_repeater_is_listed_once(damage, pulses):
    jammer = 100 * chirp(TIME - 700) * ((TIME - 700) % 250 < 100)
    x = damage(0.3 * noise(1, pulses) + 4 * chirp(TIME - 800) + jammer)
    result = suppress(x, PULSE, integrate=pulses)
    assert (result.status.jamming, delays(result)) == ("isrj", [800])
    assert any("lost samples" in warning for warning in result.status.warnings)


def test_a_repeater_on_a_silent_channel_is_no_echo_with_gaps():
    x = np.round(0.05 * noise(0) + 50 * chirp(TIME - 700) * ((TIME - 700) % 500 < 200))
    result = suppress(x, PULSE)
    assert (result.status.jamming, delays(result)) == ("isrj", [])
