"""The blind canceller against the best combiner that knows the sent signal."""

import numpy as np
import pytest

import edge_aj
from bench.link_figures import SIMO, SINGLE_CARRIER, equalised_loss_db, flat_loss_db
from edge_aj import link
from edge_aj.sim import link_scores as scores
from edge_aj.sim.jammers import Jammer
from edge_aj.sim.link import LinkScene
from edge_aj.sim.senders import Sender

SAMPLES = 40_000


@pytest.mark.parametrize("modulation", [*SINGLE_CARRIER, "ofdm"])
@pytest.mark.parametrize(
    ("waveform", "jsr_db"), [("noise", 0), ("noise", 50), ("tone", 10), ("sweep", 30), ("modulated", 10)]
)
def test_a_jammer_from_the_first_sample(modulation, waveform, jsr_db):
    scene = LinkScene(
        seed=1, sender=Sender(modulation=modulation), jammer=Jammer(waveform=waveform), jsr_db=jsr_db
    )
    assert flat_loss_db(scene, SAMPLES) < (2 if modulation == "ofdm" else 1)


@pytest.mark.parametrize("antennas", [3, 4, 8])
def test_more_antennas(antennas):
    assert flat_loss_db(LinkScene(seed=2, antennas=antennas, separation_rad=1.2), SAMPLES) < 1


def test_three_antennas_null_two_jammers():
    record = LinkScene(seed=3, antennas=3, separation_rad=2.1, jammer_phase_rad=0).render(SAMPLES)
    sweep = Jammer(waveform="sweep").open(np.random.default_rng(3)).read(SAMPLES)
    sender_phase = record.scene.phases_rad[0]
    x = record.samples + 0.05 * np.outer(np.exp(1j * sender_phase * np.arange(3)), sweep)
    assert scores.optimum_sinr_db(x, record.sent) - scores.sinr_db(link.cancel(x).samples, record.sent) < 1


@pytest.mark.parametrize("settings", [{"snr_db": 16}, {"iq_image_db": -40}, {"dc_db": 0}], ids=str)
def test_no_bit_errors_at_jsr_50_db(settings):
    record = LinkScene(seed=4, jsr_db=50, separation_rad=2 * np.pi / 3, **settings).render(200_000)
    wrong, total = scores.bit_errors(link.cancel(record.samples).samples, record)
    assert (wrong, total > 100_000) == (0, True)


@pytest.mark.parametrize(
    "settings", [{"lag_samples": lag} for lag in (0.05, 0.5, -2)] + [{"multipath": True}], ids=str
)
@pytest.mark.parametrize("modulation", ["qpsk", "ofdm"])
def test_lag_and_echoes(modulation, settings):
    record = LinkScene(seed=5, sender=Sender(modulation=modulation), jsr_db=40, **settings).render(SAMPLES)
    assert equalised_loss_db(record.samples, record.sent) < 3


@pytest.mark.parametrize("modulation", ["qpsk", "fsk", "ofdm"])
@pytest.mark.parametrize(
    "jammer",
    [Jammer(waveform="tone"), Jammer(waveform="modulated", samples_per_symbol=4), Jammer(bandwidth=0.3)],
    ids=["tone", "modulated", "noise"],
)
def test_echoes_of_a_jammer_that_fills_part_of_the_band(jammer, modulation):
    scene = LinkScene(seed=13, sender=Sender(modulation=modulation), jammer=jammer, jsr_db=40, multipath=True)
    record = scene.render(SAMPLES)
    assert equalised_loss_db(record.samples, record.sent) < 3


SWEEPS = {
    "slow": {"sweep_samples": 20_000},
    "very slow": {"sweep_samples": 200_000},
    "fast": {"sweep_samples": 300, "bandwidth": 0.4},
    "half the band": {"bandwidth": 0.5},
    "narrow": {"bandwidth": 0.1},
}


@pytest.mark.parametrize("modulation", ["qpsk", "ofdm"])
@pytest.mark.parametrize("name", SWEEPS)
def test_echoes_of_a_sweep(name, modulation):
    jammer, sender = Jammer(waveform="sweep", **SWEEPS[name]), Sender(modulation=modulation)
    record = LinkScene(seed=13, sender=sender, jammer=jammer, jsr_db=40, multipath=True).render(50_000)
    assert equalised_loss_db(record.samples, record.sent) < 3


def test_ofdm_whose_symbols_outlast_the_first_window_is_found_under_a_modulated_jammer():
    carriers = np.exp(0.5j * np.pi * np.random.default_rng(14).integers(4, size=(40, 1024)))
    symbols = np.fft.ifft(carriers * (np.abs(np.fft.fftfreq(1024)) < 0.3))
    sender = Sender(recording=np.hstack([symbols[:, -72:], symbols]).ravel().astype(np.complex64))
    scene = LinkScene(seed=14, sender=sender, jammer=Jammer(waveform="modulated"), jsr_db=10)
    assert flat_loss_db(scene, SAMPLES) < 2


def test_a_late_jammer_with_echoes_leaves_the_senders_response_as_it_was():
    record = LinkScene(seed=6, jammer=Jammer(start_sample=20_000), multipath=True, jsr_db=40).render(60_000)
    assert equalised_loss_db(record.samples, record.sent) < 3


@pytest.mark.parametrize("offset", [-700, 300])
def test_channels_hundreds_of_samples_apart_are_aligned(offset):
    record = LinkScene(seed=7, jsr_db=40).render(SAMPLES + 2000)
    x = np.array([record.samples[0, 1000:-1000], record.samples[1, 1000 - offset :][:SAMPLES]])
    result = link.cancel(x)
    assert result.status.offsets_samples == (0, offset)
    shared = slice(1000, -1000)
    assert scores.sinr_db(result.samples[0, shared], record.sent[1000:-1000][shared]) > 16
    # Where only one channel has samples, silence beats the jammer.
    assert np.abs(result.samples).max() < 3 * np.abs(result.samples[0, shared]).mean()
    assert any("set to zero" in warning for warning in result.status.warnings)


@pytest.mark.parametrize("timing", ["pulsed", "reactive"])
def test_every_burst_is_nulled_from_its_first_sample(timing):
    sender = Sender(duty=0.2, packet_bits=1024) if timing == "reactive" else Sender()
    jammer = Jammer(timing=timing, start_sample=20_000, period_samples=30_000, duty=0.1)
    assert flat_loss_db(LinkScene(seed=8, sender=sender, jammer=jammer), 120_000) < 3


def test_a_drifting_jammer_is_followed_with_one_gain():
    record = LinkScene(seed=9, drift_rad_per_sample=2.0**-20, separation_rad=2 * np.pi / 3).render(1 << 19)
    best_db = scores.optimum_sinr_db(record.samples, record.sent, refit_samples=4096)
    assert best_db - scores.sinr_db(link.cancel(record.samples).samples, record.sent) < 1


@pytest.mark.parametrize("modulation", ["fsk", "lora"])
def test_rare_packets_all_arrive(modulation):
    record = LinkScene(seed=10, sender=Sender(modulation=modulation, duty=0.01, packet_bits=16)).render(
        1 << 19
    )
    arrived = scores.packets_arrived(link.cancel(record.samples).samples, record)
    assert len(arrived) and arrived.all()


def test_the_null_is_let_go_when_the_jammer_stops():
    scene = LinkScene(seed=11, jammer=Jammer(start_sample=20_000, stop_sample=50_000), separation_rad=0.8)
    record = scene.render(120_000)
    result, after = link.cancel(record.samples), np.arange(120_000) > 80_000
    assert scores.sinr_db(result.samples, record.sent, where=after) > 19.8
    assert scores.sinr_db(result.samples, record.sent) > 15  # one gain explains it throughout
    ((start, count),) = result.status.jammed_spans
    assert (start, start + count) == pytest.approx((20_000, 50_000), abs=1024)
    assert not result.status.jammed and not result.status.warnings


def test_the_status_gives_the_suppression_that_a_meter_would():
    x = LinkScene(seed=12).render(SAMPLES).samples
    result = link.cancel(x)
    measured_db = 10 * np.log10(np.mean(np.abs(x) ** 2) / np.mean(np.abs(result.samples) ** 2))
    assert result.status.suppression_db == pytest.approx(measured_db, abs=0.2)
    assert (result.status.jammed_fraction, result.status.samples, result.status.warnings) == (1, SAMPLES, ())


def test_each_of_two_bands_has_its_own_null():
    def station(seed, offset):
        sender = Sender(samples_per_symbol=16, offset=offset)
        return LinkScene(seed=seed, sender=sender, jammer=Jammer(bandwidth=0.1, offset=offset)).render(
            150_000
        )

    low, high = station(13, -0.2), station(14, 0.25)
    for record, offset in ((low, -0.2), (high, 0.25)):
        result = link.cancel(low.samples + high.samples, band=(offset, 0.1))
        assert scores.sinr_db(result.samples, record.sent) > 20
        assert result.status.samples == 150_000 and result.status.jammed_fraction > 0.99


@pytest.mark.parametrize("name", SIMO)
def test_real_recordings(recordings, name):
    with edge_aj.open_source(str(recordings / "renew_iris" / f"{name}.mat")) as source:
        x = source.read(None)
    alone = link.cancel(x)
    assert any(np.array_equal(alone.samples[0], channel) for channel in x)
    assert alone.status.jammed_fraction == 0
    jammer = LinkScene(seed=15, sender=None, snr_db=60).render(x.shape[1]).samples
    assert equalised_loss_db(x + jammer * (10**1.5 * x[0].std() / jammer[0].std()), x[0], settle=0) < 3


def test_real_nb_iot_bursts(recordings):
    with edge_aj.open_source(
        str(recordings / "sigmf_nbiot" / "V16-beacon-NB-IoT-uplink.sigmf-meta")
    ) as source:
        bursts = source.read(150_000)[0]
    record = LinkScene(seed=16, sender=Sender(recording=bursts)).render(len(bursts))
    assert equalised_loss_db(record.samples, record.sent, where=record.sender_on) < 3
