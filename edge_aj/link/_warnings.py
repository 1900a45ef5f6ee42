"""What the user should know about the scene."""

import numpy as np

from edge_aj.dsp.status import Tally
from edge_aj.link._front import Complex, Real, Window
from edge_aj.link._identity import History
from edge_aj.link._separation import Streams
from edge_aj.link._traits import Kind

_WEAK_CHANNEL_DB = 25.0
_ALIGNED_SHARE = 0.04  # of the sender that survives the null; 0.4 rad apart on two antennas


def check_channels(window: Window, tally: Tally) -> None:
    powers = window.covariance.diagonal().real.tolist()
    for channel, power in enumerate(powers):
        if power >= max(powers) * 10 ** (-_WEAK_CHANNEL_DB / 10):
            continue
        under_db = 10 * np.log10(max(powers) / max(power, 1e-20 * max(powers)))
        state = "dead" if under_db > 100 else f"{under_db:.0f} dB weaker than the strongest, so weak or dead"
        tally.warn(f"channel {channel}", f"channel {channel} is {state}: check its antenna, cable and gain")


def note_lone_emitter(kind: Kind, tally: Tally) -> None:
    tally.warn(
        "lone",
        f"a lone emitter ({kind.value}) was left alone: it is the sender, or a jammer with no sender "
        "beside it or with the sender aligned behind it",
    )


def note_choice(history: History, tally: Tally) -> None:
    tally.withdraw("guess")
    if history.guessed:
        tally.warn(
            "guess",
            "two emitters look alike, so which is the jammer (the stronger or the later) was a guess: "
            "use --wanted to say which is yours, or --keep both",
        )


def note_jammer(
    streams: Streams, sender: int, jammer: int, direction: Complex, variances: Real, tally: Tally
) -> None:
    tally.withdraw("lone")
    towards = streams.mixing[:, jammer]
    size = np.vdot(towards, towards).real ** 0.5
    along = abs(np.vdot(towards, direction)) / size
    across = np.vdot(direction, direction).real - along**2
    # Under a strong jammer, the part of the sender that lies along it is poorly known.
    surely_along = max(along - 2 * size * np.sqrt(variances[jammer] * streams.on_powers[sender]), 0)
    if across < _ALIGNED_SHARE * (across + surely_along**2):
        loss_db = 10 * np.log10(1 + along**2 / max(across, 1e-6 * along**2))
        tally.warn(
            "aligned",
            f"the sender is nearly aligned with the jammer, so the null costs it about {loss_db:.0f} dB: "
            "move or turn the antennas",
        )
