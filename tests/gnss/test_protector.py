import tracemalloc

import numpy as np
import pytest

from edge_aj import InputError, gnss
from edge_aj.sim.gnss import GnssScene

RING = gnss.AntennaArray.ring(3)
SWEPT = GnssScene(satellites=1, jammer_start_s=0.005).render(120_001)
ARRAY = GnssScene(array=RING, satellites=1, jammer="noise", jammer_start_s=0.005).render(120_001)
STEER = {"array": RING, "sky": [(30, 60), (200, 40)]}
MODES = pytest.mark.parametrize(
    ("x", "options"),
    [(SWEPT, {}), (ARRAY, {}), (ARRAY, STEER), (ARRAY, STEER | {"bits": 2})],
    ids=["one channel", "inversion", "steered", "2-bit"],
)


@MODES
def test_chunks_do_not_matter(x, options):
    whole, protector = gnss.protect(x, **options), gnss.Protector(**options)
    cuts = np.sort(np.random.default_rng(0).integers(0, x.shape[1], 30))
    for _ in range(2):
        parts, held = [], 0
        for chunk in np.split(x, [0, 1, *cuts], axis=1):
            parts.append(protector.process(chunk))
            held += chunk.shape[1] - parts[-1].shape[1]
            assert held <= protector.delay_samples
        np.testing.assert_array_equal(np.hstack([*parts, protector.flush()]), whole.samples)
        assert protector.status == whole.status
        protector.reset()


@MODES
def test_input_after_a_flush_starts_afresh(x, options):
    protector = gnss.Protector(**options)
    first, second = (np.hstack([protector.process(x[:, :50_000]), protector.flush()]) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert (protector.status.samples, protector.flush().shape) == (100_000, (1, 0))


@MODES
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_scale_does_not_matter(x, options, scale):
    x = x[:, 20_000:50_000]
    expected = gnss.protect(x, **options).samples
    scaled = gnss.protect(x * np.float32(scale), **options).samples / scale
    np.testing.assert_allclose(scaled, expected, atol=1e-2 * expected.std())


@pytest.mark.parametrize("x", [SWEPT, ARRAY])
def test_gaps_and_nan_come_out_as_zeros_and_spoil_nothing(x):
    damaged = x.copy()
    damaged[:, 30_000:31_000] = damaged[:, 50_000:100_000] = 0
    damaged[-1, 110_000] = np.nan
    result = gnss.protect(damaged)
    present = np.isfinite(damaged).all(axis=0) & damaged.any(axis=0)
    assert not result.samples[0, ~present].any()
    assert result.status.nonfinite_samples == 1
    assert result.samples[0, present].std() < 1.2 * gnss.protect(x).samples.std()


@pytest.mark.parametrize("x", [SWEPT, ARRAY])
@pytest.mark.parametrize("samples", [0, 1, 40, 600, 8192, 40_959, 40_960, 40_961])
def test_any_length_comes_out_whole(x, samples):
    y = gnss.protect(x[:, 25_000 : 25_000 + samples]).samples
    assert (y.shape, y.dtype) == ((1, samples), np.complex64)
    assert samples < 600 or y.std() < 0.1 * x.std()


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("level", [0, 1])
def test_constant_input_gives_finite_output(channels, level):
    assert np.isfinite(gnss.protect(np.full((channels, 50_000), level, np.complex64)).samples).all()


def test_memory_is_flat():
    protector, peaks = gnss.Protector(), []
    tracemalloc.start()
    for _ in range(30):
        protector.process(ARRAY[:, 20_000:])
        peaks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert peaks[-1] < peaks[5] + 100_000


def test_a_sky_with_no_heading_is_warned_of():
    headless = gnss.AntennaArray(RING.positions_m)
    assert "heading_deg" in gnss.Protector(array=headless, sky=[(0, 45)]).status.warnings[0]
    assert not gnss.Protector(array=headless).status.warnings
    assert not gnss.Protector(**STEER).status.warnings


def calibration(channels, **tuning):
    zeros = (0.0,) * channels
    return gnss.Calibration(gain_db=zeros, phase_deg=zeros, lag_samples=zeros, **tuning)


@pytest.mark.parametrize(
    ("channels", "options", "cause"),
    [
        (2, {"array": RING}, "3 elements, but the input has 2 channels"),
        (3, {"array": RING, "sky": [(10, -5)]}, "no usable satellite"),
        (3, {"array": RING, "sky": []}, "no usable satellite"),
        (3, {"array": RING, "sky": (10, 45)}, "pairs"),
        (3, {"array": RING, "freq_hz": 1575.42}, "not a GNSS carrier"),
        (3, {"sky": [(10, 45)]}, "positions"),
        (1, {"bits": 2}, "at least 2 channels"),
        (33, {"bits": 2}, "32"),
        (65, {}, "64"),
        (2, {"bits": 3}, "not supported"),
        (2, {"solver": "exact"}, "set bits to 2"),
        (2, {"bits": 2, "solver": "best"}, "no solver"),
        (8, {"bits": 2, "solver": "gbdt"}, "give an array"),
        (2, {"taps": 4}, "odd"),
        (2, {"rate_hz": 0}, "sample rate"),
        (2, {"calibration": calibration(3)}, "for 3 channels"),
        (2, {"calibration": calibration(2, rate_hz=2e6), "rate_hz": 4e6}, "calibrate again"),
    ],
)
def test_bad_input_is_refused_by_name(channels, options, cause):
    with pytest.raises(InputError, match=cause):
        gnss.protect(np.ones((channels, 100), np.complex64), **options)


@pytest.mark.parametrize("channels", [2, 4, 8])
def test_a_tone_with_no_noise_is_nulled(channels):
    for seed in range(10):
        gains = np.random.default_rng(seed).standard_normal((channels, 2)).view(complex)
        x = gains * 1j ** np.arange(9000)
        assert np.linalg.norm(gnss.protect(x).samples) < 0.01 * np.linalg.norm(x[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("scale", [1e-16, 1e-20, 1e-30])
def test_samples_too_faint_for_single_precision_come_out_no_louder(channels, scale):
    for x in (ARRAY[:channels], SWEPT[[0] * channels] + 0.01 * ARRAY[:channels]):
        y = gnss.protect(x * np.float32(scale)).samples.astype(complex)
        assert np.linalg.norm(y) <= 1.001 * scale * np.linalg.norm(x[0])


@pytest.mark.filterwarnings("error")
def test_a_block_that_sits_at_one_level_is_judged():
    x = np.full((1, 80_000), 0.5 + 0.5j)
    x[0, 33_000:] += 0.01 * np.random.default_rng(0).standard_normal(94_000).view(complex) - (0.1 + 0.1j)
    assert np.isfinite(gnss.protect(x).samples).all()
