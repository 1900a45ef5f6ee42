"""What earlier windows showed of the sender."""

from dataclasses import dataclass, replace

import numpy as np

from edge_aj.kernels._array import combine, covariance
from edge_aj.kernels._directions import plus_outer, powers_through, pull_of_past
from edge_aj.kernels._turning import principal_axes
from edge_aj.link._bearing import Bearing
from edge_aj.link._front import Complex, Front, Real, Window
from edge_aj.link._identity import History
from edge_aj.link._separation import Streams
from edge_aj.link._traits import on_power

_MOVED_CHI_SQUARED = 16.0
_FADING = 0.98


@dataclass
class SenderMemory:
    """Directions are in terms of the present branches."""

    history: History
    direction: Complex
    """How the sender, at unit power, appears on the branches."""
    penalty: Complex
    """``aᴴ penalty a`` is the squared surprise, in standard deviations, if its direction is ``a``."""
    spread: Complex
    """The covariance of the error in `direction`."""
    alone: Window | None = None
    """Samples of it with no jammer, which show its direction at every frequency."""
    anchor: Complex | None = None
    """Weights that gave it the gain it must keep."""
    doubtful: bool = False
    """Whether it has been seen only once, and no more clearly than noise now and then looks."""

    @classmethod
    def first(cls, history: History, direction: Complex) -> "SenderMemory":
        shape = (len(direction), len(direction))
        return cls(history, direction, np.zeros(shape, np.complex128), np.zeros(shape, np.complex128))

    def behind(self, front: Front) -> "SenderMemory | None":
        """Directions mean nothing behind other taps, but samples of the sender can be passed through them."""
        if self.alone is None or not (branches := front.branches(self.alone)).size:
            return None
        axis = principal_axes(covariance(branches))[1][:, 0]
        direction = axis * on_power(combine(branches, axis)) ** 0.5
        return replace(self.first(self.history, direction), alone=self.alone)

    def find(self, streams: Streams) -> tuple[int | None, bool]:
        """The stream that has the sender's direction, and whether it has the sender's power too."""
        # Far above the noise, the least drift would otherwise put it in the stream of that very drift.
        loudest = streams.mixing[:, 0] * streams.on_powers[0] ** 0.5
        own, theirs = np.vdot(self.direction, self.direction).real, np.vdot(loudest, loudest).real
        if (
            0.7 * own < theirs < 1.4 * own
            and abs(np.vdot(self.direction, loudest)) ** 2 > 0.98 * own * theirs
        ):
            return 0, True
        gains = streams.weights.dot(self.direction.conj()).tolist()
        doubts = powers_through(streams.weights, self.spread)
        shares = [
            max(abs(gain) ** 2 - 8 * doubt, 0) / on_power
            for gain, doubt, on_power in zip(gains, doubts, streams.on_powers.tolist(), strict=True)
        ]
        index = shares.index(max(shares))
        if index >= streams.count or shares[index] <= 0.7 * sum(shares):
            return None, False
        over_noise = streams.power_apart(index) > 2.5 * (self.history.noise_power or 0)
        return index, bool(over_noise and 0.25 < shares[index] < 4)

    def distrust(self) -> None:
        """The channels' gains or phases may have changed."""
        self.penalty, self.anchor, self.alone = np.zeros_like(self.penalty), None, None

    def constrain(self, blocking: Complex, information: float) -> None:
        """Learn that the sender gives nothing through these weights."""
        self.penalty = plus_outer(self.penalty, blocking, information)

    def update(self, streams: Streams, sender: int, bearing: Bearing) -> tuple[Complex, Real, bool]:
        """Join a window's bearing to the past. Returns the tilts, their variances, and if it moved."""
        scale = streams.traits[sender].on_power ** 0.5
        directions = streams.mixing.T * scale
        others = [k for k in range(streams.count) if k != sender]
        tilts, information = bearing.best()
        changes, variances = pull_of_past(self.penalty, directions, sender, tilts, information)
        known = information.tolist()
        moved = any(
            abs(changes[k]) ** 2 * known[k] > _MOVED_CHI_SQUARED * max(1 - variances[k] * known[k], 1e-3)
            for k in others
        )
        self.penalty = self.penalty * (0.0 if moved else _FADING)
        self.spread = np.zeros(self.penalty.shape, np.complex128)
        for k in others:
            if moved:
                variances[k] = 1 / known[k]
            else:
                tilts[k] += changes[k]
            blocking = streams.weights[k] - bearing.tilts[k].conjugate() * streams.weights[sender]
            self.constrain(blocking, bearing.information[k] / scale**2)
            self.spread = plus_outer(self.spread, directions[k], variances[k])
        self.direction = directions[sender] + tilts.dot(directions[: streams.count])
        return tilts, np.array(variances), moved
