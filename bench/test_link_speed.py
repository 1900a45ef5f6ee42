"""The whole blind canceller, from construction to flush, beside bare power inversion."""

import numpy as np
import pytest

from bench.link_peers import BLOCK_SAMPLES, gnuradio_seconds, numpy_loop
from edge_aj import link
from edge_aj.app.bench.cases import link_record as record
from edge_aj.sim.jammers import Jammer
from edge_aj.sim.link import LinkScene
from edge_aj.sim.senders import Sender

OTHER_SCENES = {
    "ofdm": {"sender": Sender(modulation="ofdm")},
    "fsk": {"sender": Sender(modulation="fsk")},
    "16qam": {"sender": Sender(modulation="16qam")},
    "packets": {"sender": Sender(duty=0.1)},
    "tone": {"jammer": Jammer(waveform="tone")},
    "dc-and-image": {"dc_db": -10, "iq_image_db": -40, "adc_bits": 12},
    "no-jammer": {"jammer": None},
}


def streamed(x, chunk_samples, jammed_fraction=1.0):
    canceller = link.Canceller()
    for start in range(0, x.shape[1], chunk_samples):
        canceller.process(x[:, start : start + chunk_samples])
    canceller.flush()
    assert canceller.status.jammed_fraction == pytest.approx(jammed_fraction, abs=0.02)


@pytest.mark.parametrize(("scene", "log2_samples"), [("flat", 20), ("flat", 22), ("flat", 24), ("drift", 22)])
def test_streaming(race, scene, log2_samples):
    x = record(scene, 1 << log2_samples)
    race(lambda: streamed(x, BLOCK_SAMPLES), {"numpy": lambda: numpy_loop(x)}, target=1, samples=x.shape[1])


@pytest.mark.parametrize("chunk_samples", [256, 65536])
def test_chunks_of(race, chunk_samples):
    x = record("flat", 1 << 22)
    race(lambda: streamed(x, chunk_samples), {"numpy": lambda: numpy_loop(x)}, target=1, samples=x.shape[1])


@pytest.mark.parametrize("scene", OTHER_SCENES)
def test_other_scenes(race, scene):
    x = LinkScene(seed=90, jsr_db=30, **OTHER_SCENES[scene]).render(1 << 22).samples
    jammed = float(scene != "no-jammer")
    race(
        lambda: streamed(x, BLOCK_SAMPLES, jammed),
        {"numpy": lambda: numpy_loop(x)},
        target=1,
        samples=x.shape[1],
    )


def test_a_jammer_that_comes_and_goes(race):
    x = np.tile(record("on-off", 1 << 18), 16)
    race(
        lambda: streamed(x, BLOCK_SAMPLES, 0.5),
        {"numpy": lambda: numpy_loop(x)},
        target=1,
        samples=x.shape[1],
    )


def test_whole_array(race):
    x = record("flat", 1 << 22)
    race(lambda: link.cancel(x), {"numpy": lambda: numpy_loop(x)}, target=1, samples=x.shape[1])


@pytest.mark.parametrize("scene", ["lag", "echoes"])
def test_with_taps(race, scene):
    x = record(scene, 1 << 22)
    timed = {"gnuradio": gnuradio_seconds(x)}
    race(lambda: streamed(x, BLOCK_SAMPLES), {}, timed_peers=timed, target=2, samples=x.shape[1])
