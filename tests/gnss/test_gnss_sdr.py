"""An outside judge: GNSS-SDR, with the documented configuration, fed by the command through a FIFO."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from edge_aj.app.cli import main
from edge_aj.gnss import AntennaArray, protect
from edge_aj.sim.gnss import GnssScene
from edge_aj.sim.gnss_scores import cn0_db_hz

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("gnss-sdr"), reason="needs gnss-sdr")]

CONFIGURATION = Path(__file__).parents[2] / "docs" / "gnss-sdr.conf"
SETTINGS = {"seed": 11, "satellites": 8, "cn0_db_hz": 45, "jammer": "noise", "jsr_db": 70}
SCENE = GnssScene(array=AntennaArray.ring(8), **SETTINGS)
SKY = SCENE.sky
DURATION_S = 3
TRACKING_RECORD = np.dtype(
    {"names": ["doppler_hz", "cn0_db_hz"], "formats": ["<f4", "<f4"], "offsets": [40, 72], "itemsize": 96}
)


def tracked(folder, channels, *options, **changes):
    """The C/N0 of each satellite that GNSS-SDR holds at its true Doppler through the last second."""
    lines = [CONFIGURATION.read_text(), "Tracking_1C.dump=true", "Tracking_1C.dump_mat=false"]
    lines += ["Tracking_1C.dump_filename=./track"]
    lines += [f"Channel{index}.satellite={one.prn}" for index, one in enumerate(SKY)]
    (folder / "receiver.conf").write_text("\n".join(lines) + "\n")
    os.mkfifo(folder / "clean.fifo")
    scene = ",".join(f"{name}={value}" for name, value in (SETTINGS | changes).items())
    command = ["gnss-sdr", "--config_file=receiver.conf", "--log_dir=.", "--keyboard=false"]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as receiver:
        try:
            source = [f"sim:gnss,{scene}", f"--channels={channels}", f"--duration={DURATION_S}"]
            assert main(["gnss", *source, "-o", str(folder / "clean.fifo"), *options]) == 0
            time.sleep(0.5)
        finally:
            # It waits for more samples for ever.
            receiver.kill()
    held = {}
    for index, satellite in enumerate(SKY):
        path = folder / f"track{index}.dat"
        records = np.fromfile(path, TRACKING_RECORD, path.stat().st_size // TRACKING_RECORD.itemsize)[-1000:]
        if len(records) == 1000 and np.percentile(abs(records["doppler_hz"] - satellite.doppler_hz), 95) < 25:
            held[satellite.prn] = float(np.median(records["cn0_db_hz"]))
    print("tracked, with C/N0:", held)
    return held


def test_one_antenna_is_tracked_with_no_jammer(tmp_path):
    assert len(tracked(tmp_path, 1, "--no-excision", jammer="none")) == len(SKY)


def test_one_antenna_is_lost_to_the_jammer(tmp_path):
    assert not tracked(tmp_path, 1, "--no-excision")


def test_the_protected_array_is_tracked(tmp_path):
    held = tracked(tmp_path, 8)
    # A satellite in the jammer's direction shares its null; the others must be held at the C/N0 we score.
    scored = cn0_db_hz(protect(SCENE.render(200_000)).samples, SCENE)
    expected = {one.prn: level for one, level in zip(SKY, scored, strict=True) if level > 38}
    assert len(expected) >= 7
    assert {prn: held.get(prn) for prn in expected} == pytest.approx(expected, abs=1.5)
