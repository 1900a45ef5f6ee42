import numpy as np
import pytest
import scipy.fft
import scipy.signal

from bench import gnss_cases as cases
from edge_aj import gnss
from edge_aj.sim.gnss import GnssScene
from edge_aj.sim.gnss_scores import cn0_db_hz, prompts

SAMPLES = 160_000
SCENE = GnssScene(seed=3, satellites=3, cn0_db_hz=50, jammer="none")
CLEAN = SCENE.render(SAMPLES)[0]
CLEAN_DB_HZ = cn0_db_hz(CLEAN, SCENE).mean()


def loss_db(y):
    return CLEAN_DB_HZ - cn0_db_hz(y, SCENE).mean()


def low_passed(x, cutoff):
    return scipy.fft.ifft(scipy.fft.fft(x) * (abs(scipy.fft.fftfreq(len(x))) < cutoff))


@pytest.mark.parametrize(
    ("settings", "most_db"),
    [
        ({"jammer": "tone", "jammer_offset_hz": 0}, 0.5),
        ({"jammer": "tone", "jnr_db": 0}, 0.5),
        ({"jammer": "tone", "jnr_db": 60}, 1),
        (cases.sweep(2e6, 0, 100), 1.2),
        (cases.sweep(4e6, 0, 10), 1),
        (cases.sweep(1e6, 2e5, 50_000), 1),
        ({"jammer": "pulse"}, 1.5),
        ({"jammer": "pulse", "duty": 0.7}, 6),
        ({"jammer": "noise", "jammer_bandwidth_hz": 1e5, "jammer_offset_hz": 5e5}, 1),
        (cases.sweep(*cases.JAMMERTEST_SWEEPS["S1.1"]), 2),
        (cases.sweep(*cases.JAMMERTEST_SWEEPS["H1.2"]), 2),
    ],
)
def test_a_jammer_on_from_the_first_sample_is_removed(settings, most_db):
    result = gnss.protect(cases.with_jammer(CLEAN, 4e6, seed=1, **settings))
    assert result.samples.shape == (1, SAMPLES)
    assert result.status.jammed_fraction == 1
    assert loss_db(result.samples) < most_db


def test_a_fast_sweep_that_never_repeats_is_removed():
    jammer = cases.unsteady_sweep(CLEAN, seed=0, bandwidth=0.5, period_samples=40)
    assert loss_db(gnss.protect(CLEAN + jammer).samples) < 4


def test_pulses_longer_than_a_block_are_blanked():
    scene = GnssScene(
        seed=3, satellites=1, jammer="pulse", jsr_db=51, period_us=60_000, duty=0.4, jammer_start_s=0.012
    )
    assert cn0_db_hz(gnss.protect(scene.render(800_000)).samples, scene) > 41


def test_two_jammers_of_different_kinds_are_removed():
    tone = cases.with_jammer(CLEAN, 4e6, seed=1, jammer="tone")
    pulses = cases.with_jammer(CLEAN, 4e6, seed=2, jammer="pulse") - CLEAN
    assert loss_db(gnss.protect(tone + pulses).samples) < 3


@pytest.mark.parametrize(
    "settings", [{"jammer": "tone"}, cases.sweep(4e6, 0, 100), cases.sweep(85e6, 6e6, 40.6)]
)
@pytest.mark.parametrize("clip_at", [0.8, 0.4])
def test_clipped_samples_fare_better_than_with_a_signum_filter(settings, clip_at):
    x = cases.with_jammer(CLEAN, 4e6, seed=1, clip_at=clip_at, **settings)
    signums = [cases.signum(x), cases.spectral_signum(x, 1024), cases.spectral_signum(x, 4000)]
    assert loss_db(gnss.protect(x).samples) < min(map(loss_db, signums))


def test_a_remedy_that_wipes_out_the_signal_does_not_win_by_chance():
    # Hard clipping gives this sweep a steady envelope, and carrier subtraction then leaves almost nothing.
    progress = np.arange(8 * SAMPLES) / 290.24 % 1
    sweep = np.exp(2j * np.pi * np.cumsum(0.625 * (progress - 0.5))).astype(np.complex64)
    clean = low_passed(CLEAN, 0.3)
    x = clean / clean.std() + 10**1.5 * scipy.signal.resample_poly(sweep, 1, 8) * np.exp(0.8j)
    x = np.clip(np.rint(8 * x.astype(np.complex64).view(np.float32)), -128, 127).view(np.complex64)
    assert loss_db(gnss.protect(x).samples) < loss_db(cases.signum(x))


def test_the_rate_lets_noise_at_the_centre_be_cut_out():
    x = cases.with_jammer(CLEAN, 4e6, seed=1, jammer="noise", jammer_bandwidth_hz=6e5)
    assert loss_db(gnss.protect(x, rate_hz=4e6).samples) < 8


@pytest.mark.parametrize(
    "front_end",
    [
        lambda x: x,
        lambda x: low_passed(x, 0.27),
        lambda x: low_passed(x, 0.07),
        lambda x: np.sign(x.real) + 1j * np.sign(x.imag),
        lambda x: np.sign(x.real) + 1j * np.sign(x.imag) + 0.03,
        lambda x: np.rint(x.view(np.float32) * 10).view(np.complex64),
        lambda x: x * np.geomspace(1, 4, len(x)),
        lambda x: x * np.where(np.arange(len(x)) < 50_000, 1, 3),
        lambda x: x * np.where(np.arange(len(x)) < 50_000, 1, 0.3),
        lambda x: x * np.where(np.arange(len(x)) < 5000, 0.01, 1),
    ],
    ids=[
        "white",
        "filtered",
        "oversampled",
        "1 bit",
        "1 bit with DC",
        "few bits",
        "gain drift",
        "gain up",
        "gain down",
        "warm-up",
    ],
)
def test_an_unjammed_signal_passes_unchanged(front_end):
    x = front_end(CLEAN).astype(np.complex64)
    result = gnss.protect(x)
    np.testing.assert_array_equal(result.samples[0], x)
    assert result.status.jammed_fraction == 0


def test_a_jammer_that_keeps_coming_and_going_is_followed():
    scene = GnssScene(seed=3, satellites=1, cn0_db_hz=50, jammer="none")
    clean = scene.render(1_500_000)[0]
    on = np.arange(len(clean)) % 150_000 > 100_000
    result = gnss.protect(
        np.where(on, cases.with_jammer(clean, 4e6, seed=1, **cases.sweep(2e6, 0, 100)), clean)
    )
    assert cn0_db_hz(clean, scene) - cn0_db_hz(result.samples, scene) < 1
    assert 1 / 3 <= result.status.jammed_fraction < 0.65
    assert np.abs(np.angle(prompts(result.samples, scene, prompt_s=0.005))).max() < 0.2


@pytest.mark.parametrize(
    ("noise_steps", "dc_steps"), [(0.24, 0.3 + 0.3j), (0.33, -0.1 - 1.1j), (0.28, -1.5 - 0.4j)]
)
def test_a_dc_offset_on_a_quiet_converter_costs_no_signal(noise_steps, dc_steps):
    rng = np.random.default_rng(0)
    code = np.repeat(rng.choice([-1, 1], 10_000), 4) * np.exp(0.003j * np.arange(40_000))
    noise = rng.standard_normal(80_000).view(complex) / np.sqrt(2)
    x = np.round(noise_steps * (noise + 0.15 * code) + dc_steps) / 128

    def snr_db(y):
        return 20 * np.log10(abs(np.vdot(code, y)) / np.linalg.norm(y))

    assert snr_db(gnss.protect(x[None]).samples[0]) > snr_db(x - x.mean()) - 2.5
