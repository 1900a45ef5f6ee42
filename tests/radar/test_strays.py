"""Signals that fit none of the jamming types give no false target and cost no real one."""

import numpy as np
import pytest

from edge_aj.radar import suppress
from tests.radar.test_textbook import LENGTH, WINDOW, chirp

TIME = np.arange(WINDOW)
PULSE = chirp(np.arange(LENGTH))


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2 * WINDOW)).view(complex) / np.sqrt(2)


def delays(result):
    return [round(detection.delay_samples) for detection in result.detections]


STRAYS = {
    "dc": np.full(WINDOW, 10.0),
    "tone": 30 * np.exp(0.5j * TIME),
    "impulse": 3000.0 * (TIME == 1500),
    "burst": 100 * noise(9) * (abs(TIME - 1500) < 10),
}


@pytest.mark.parametrize("target", [True, False])
@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_signal_is_not_jamming(name, target):
    for seed in range(4):
        x = (noise(seed) + 3 * target * chirp(TIME - 800.2) + STRAYS[name]).astype(np.complex64)
        result = suppress(x, PULSE)
        assert (result.status.jamming, delays(result)) == (None, [800] * target)
        assert np.array_equal(result.samples[0], x)


@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_signal_with_no_noise(name):
    assert np.array_equal(suppress(STRAYS[name] + 0j, PULSE).samples[0], STRAYS[name].astype(np.complex64))


@pytest.mark.parametrize("length", [1, 13, 50])
def test_a_short_pulse_is_not_taken_for_an_impulse(length):
    pulse = chirp(np.arange(length), low=-0.4, sweep=0.8, length=length)
    x = noise(0)
    x[900 : 900 + length] += 8 * pulse
    assert delays(suppress(x, pulse)) == [900]


@pytest.mark.parametrize("speed", [4, 5])
def test_a_pulse_replayed_at_a_faster_clock_leaves_no_targets(speed):
    pulse = chirp(np.arange(500), low=-0.25, sweep=0.5, length=500)
    for seed in range(4):
        x = noise(seed)
        x[700:1200] += 100 * np.tile(pulse[::speed], speed)
        assert delays(suppress(x, pulse)) == []


def test_a_repeater_with_no_target_gets_a_warning():
    x = noise(0) + 100 * chirp(TIME - 700) * ((TIME - 700) % 250 < 100)
    assert "no target" in suppress(x, PULSE).status.warnings[0]
    assert not suppress(x + 3 * chirp(TIME - 800), PULSE).status.warnings


def convolved(pulses, echo, *, seed=0):
    """Convolution noise at delays 750 to 850, and an echo of this amplitude among them."""
    x = noise(seed, pulses) + echo * chirp(TIME - 800)
    for row, taps in zip(x, noise(seed + 100, pulses)[:, :100], strict=True):
        row[750 : 750 + LENGTH + 99] += 10 * np.convolve(PULSE, taps)
    return suppress(x, PULSE, integrate=pulses)


@pytest.mark.parametrize("pulses", [2, 4, 8, 15])
def test_smart_noise_over_a_few_pulses_gives_a_warning_and_no_target(pulses):
    for seed in range(3):
        result = convolved(pulses, 3, seed=seed)
        assert not result.detections and "integrate more" in result.status.warnings[0]


def test_a_few_pulses_still_show_a_strong_target_under_smart_noise():
    assert delays(convolved(8, 60)) == [800]


@pytest.mark.parametrize(
    ("slice_samples", "period_samples", "jnr_db"), [(8, 50, 20), (4, 12, 18), (15, 60, 40)]
)
def test_slices_too_short_to_track_leave_no_target(slice_samples, period_samples, jnr_db):
    gate = (TIME - 900) % period_samples < slice_samples
    for seed in range(3):
        result = suppress(noise(seed) + 10 ** (jnr_db / 20) * chirp(TIME - 900) * gate, PULSE)
        assert result.status.jamming and not result.detections
