"""Holds the tracker's present plan, and changes it without a step in the sender's gain or phase."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_aj.kernels._tracker import Tracker
from edge_aj.link._antenna import AntennaChoice
from edge_aj.link._front import Complex, Window
from edge_aj.link._memory import SenderMemory
from edge_aj.link._plan import Plan, cancelling, passing
from edge_aj.link._schedule import SETTLING_BLOCKS
from edge_aj.link._separation import Streams
from edge_aj.link._taps import TapFit
from edge_aj.link._traits import on_power, power_of
from edge_aj.link._view import View

Rebase = Sequence[tuple[complex, complex]]

_TAPS_LEARNED_SAMPLES = 1 << 17
_BARELY_HEARD = 0.25  # in amplitude, of the better antenna
_GAIN_DOUBT = 0.02


class Pilot:
    """Methods that leave a plan for a review return whether more samples would improve it."""

    def __init__(self, tracker: Tracker, channels: int) -> None:
        self._tracker = tracker
        self.plan = Plan.idle(channels)
        self.fit: TapFit | None = None
        self._has_heard = False
        self._sender_level = 0.0
        tracker.follow(self.plan, [])

    def _follow(self, plan: Plan, view: View, rebase: Rebase = ()) -> None:
        self.plan, self.fit = plan, view.fit
        self._tracker.follow(plan, rebase)

    @property
    def taps_are_learning(self) -> bool:
        return self.fit is not None and self.plan.antenna is None and self.fit.count < _TAPS_LEARNED_SAMPLES

    def has_branches_of(self, view: View) -> bool:
        """Whether directions seen so far still mean the same in this view."""
        old, new = self.plan.front.lags, view.front.lags
        if old is not None and new is not None:
            return bool(np.abs(new - old).max() < 0.1)
        return self.fit is not None and view.fit is not None and view.fit.hold is self.fit.hold

    def nulls_loudest(self, streams: Streams) -> bool:
        return self._nulls(streams.mixing[:, 0])

    def _nulls(self, direction: Complex) -> bool:
        weights = self._tracker.weights()
        most = np.vdot(weights, weights).real * np.vdot(direction, direction).real
        return bool(abs(np.vdot(weights, direction)) ** 2 < 0.01 * most)

    def _second_power(self, streams: Streams) -> float:
        """Of the plan's second stream, while whatever is in it is on."""
        return float(power_of(self.plan.weights[1].conj().dot(streams.mixing)).dot(streams.on_powers))

    def jammer_is_on(self, streams: Streams) -> bool:
        return self._second_power(streams) > self.plan.jammer_on_power

    def null_is_filled(self, streams: Streams) -> bool:
        """While passing a lone emitter: whether something else has come."""
        return self._second_power(streams) > 2 * float(self.plan.ceilings[1])

    def pass_on_leaks(self, memory: SenderMemory | None) -> None:
        """Add what the tracker has seen of the sender's direction to the memory of it."""
        for k, (leak, information) in enumerate(self._tracker.take_leaks()):
            if memory is not None and information:
                memory.constrain(
                    self.plan.weights[1 + k] - leak.conjugate() * self._tracker.weights(), information
                )

    def gather(self, window: Window, seen_samples: int, *, exploring: bool) -> bool:
        """Add a window's new samples to the covariance behind the taps. Returns whether they were news."""
        if self.fit is None or self.plan.antenna is not None:
            return False
        front = self.plan.front
        sums, count = front.lagged_sums(window, front.taps.shape[1], skip_samples=seen_samples)
        memory = 1.0 if exploring else 0.0 if self._tracker.moving else 0.98
        return count > 4 * len(sums) and self.fit.add(front.corrected(window.x), sums, count, memory=memory)

    def carry_on(self, view: View) -> bool:
        """Keep the plan, through its front as that has been refined."""
        weights = self.plan.weights.copy()
        weights[0] = self._tracker.weights()
        plan = replace(self.plan, front=view.front, weights=weights).covering(view.streams.branches)
        self._follow(plan, view, [(1, 0)] * plan.tracked)
        return self.taps_are_learning

    def refit_taps(self, memory: SenderMemory) -> None:
        """The newest taps' branches add up to the null, which makes what the tracker had added obsolete."""
        assert self.fit is not None
        weights = self.plan.weights.copy()
        weights[0] = 1 / memory.direction.sum().conjugate()
        front = replace(self.plan.front, taps=self.fit.taps())
        self.plan = replace(
            self.plan, front=front, weights=weights, variance=self.plan.overlap / self.fit.count
        )
        self._tracker.follow(self.plan, [])

    def aim_again(self, memory: SenderMemory) -> bool:
        """Use what the tracker has seen of the sender's direction to keep its gain as the null moves."""
        weights = self.plan.weights.copy()
        weights[0] = self._tracker.weights()
        if self._tracker.sees_leak and not self._tracker.moving:
            memory.penalty, memory.anchor = memory.penalty / 4, weights[0] * np.conj(self.plan.gain)
        self.pass_on_leaks(memory)
        mixing = np.linalg.inv(weights.conj())
        past = mixing[:, 1].conj() @ memory.penalty @ mixing
        if not past[1].real > 0 or abs(past[0]) > 0.2 * past[1].real or memory.anchor is None:
            return False
        tilt = -past[0] / past[1].real
        memory.direction = mixing[:, 0] + tilt * mixing[:, 1]
        memory.spread = np.outer(mixing[:, 1], mixing[:, 1].conj()) / past[1].real
        if not _fixes_gain(memory.anchor, memory):
            memory.anchor = weights[0] * np.conj(self.plan.gain)
        weights[1] -= tilt.conjugate() * weights[0]
        self.plan = replace(
            self.plan, weights=weights, gain=complex(np.vdot(memory.anchor, memory.direction))
        )
        self._tracker.follow(self.plan, [(1, 0)])
        return True

    def idle(self, view: View) -> bool:
        """Nothing is on the air, unless a carrier at 0 Hz."""
        if self._has_heard:
            return self.carry_on(view)
        carrier, heard = power_of(view.front.dc), view.window.covariance.diagonal().real
        matters = carrier.max() > view.streams.axis_powers[0] or heard[0] < 0.01 * heard.max()
        antenna = int(heard.argmax()) if matters else 0
        self._follow(passing(view.window, view.front, view.streams, antenna, 1), view)
        return False

    def hand_over(self, memory: SenderMemory) -> None:
        """Have an emitter that is already in the output keep the gain that it has there."""
        plan = self.plan
        if plan.antenna is not None and self._tracker.next_block:
            memory.anchor = np.eye(len(plan.weights))[plan.antenna] * np.conj(plan.gain)
        elif plan.antenna is None and plan.front.is_flat and not plan.jammers:
            memory.anchor = self._tracker.weights() * np.conj(plan.gain)

    def best_antenna(
        self, view: View, memory: SenderMemory, choice: AntennaChoice, allowed: list[bool]
    ) -> tuple[int, complex]:
        """For a lone emitter, and the gain that carries on from the output so far."""
        plan, lags = self.plan, view.front.lags
        new = view.is_arriving and not choice.is_familiar and memory.anchor is None
        if not self._tracker.next_block or not (self._has_heard or view.streams.traits[0].on[0]):
            return choice.best(allowed, None, seamless=True), 1.0
        seamless = new or (view.is_one_direction and lags is not None and not lags.any())
        # The DC would step too, which matters little while the receiver behind is still settling.
        seamless &= new or not view.front.dc.any() or self._tracker.next_block <= SETTLING_BLOCKS
        best = choice.best(allowed, plan.antenna, seamless=seamless)
        if best == plan.antenna:
            return best, plan.gain
        if plan.antenna is not None:
            # What one of them barely hears, or hears at another time, gives no gain to carry on with.
            old, now = choice.now.direction[[plan.antenna, best]]
            shared = min(abs(old), abs(now)) > _BARELY_HEARD * max(abs(old), abs(now))
            return best, plan.gain * old / now if shared and not new else 1.0
        remembered = view.front.is_flat and memory.anchor is not None and memory.direction[best]
        direction = choice.now.direction
        passed = not plan.jammers or not (remembered or self._nulls(direction))
        if passed and plan.front.taps.shape[1] == 1 and direction[best]:
            return best, plan.gain * complex(np.vdot(self._tracker.weights(), direction) / direction[best])
        if remembered and memory.anchor is not None:
            return best, complex(np.vdot(memory.anchor, memory.direction) / memory.direction[best])
        return best, 1.0

    def pass_antenna(self, view: View, memory: SenderMemory, antenna: int, gain: complex) -> None:
        self._has_heard = True
        memory.anchor = np.eye(len(view.window.x))[antenna] * np.conj(gain) if view.front.is_flat else None
        self._sender_level = abs(gain) * on_power(view.window.x[antenna]) ** 0.5 * view.may_be_link
        self._follow(passing(view.window, view.front, view.streams, antenna, gain), view)

    def cancel(
        self,
        view: View,
        memory: SenderMemory,
        sender: int,
        jammers: list[int],
        tilts: Complex,
        *,
        direction_before: Complex | None = None,
        moved: bool = False,
    ) -> None:
        self._has_heard = True
        old, output = self.plan, self._tracker.weights()
        continuing = old.antenna is None and memory.anchor is not None and self.has_branches_of(view)
        if continuing and moved:
            memory.anchor = None
        anchors = [memory.anchor, output * np.conj(old.gain) if continuing else None]
        memory.anchor = next((w for w in anchors if w is not None and _fixes_gain(w, memory)), None)
        continuing &= memory.anchor is not None
        gain = None if memory.anchor is None else complex(np.vdot(memory.anchor, memory.direction))
        plan = cancelling(view.window, view.front, view.streams, sender, jammers, tilts, gain)
        if memory.anchor is None:
            # If this may be the sender of before, only its phase is lost.
            if 0.2 < self._sender_level / abs(plan.gain) < 5:
                plan = replace(plan, gain=plan.gain * self._sender_level / abs(plan.gain))
            memory.anchor = plan.weights[0] * np.conj(plan.gain)
        self._sender_level = abs(plan.gain)
        rebase: Rebase = ()
        if (
            continuing
            and direction_before is not None
            and view.front.taps is old.front.taps
            and old.tracked == plan.tracked
        ):
            rebase = self._rebase(
                view.streams, sender, jammers[: plan.tracked], tilts, output, direction_before
            )
        self._follow(plan, view, rebase)

    def add_branches(self, view: View, memory: SenderMemory) -> None:
        """Cancel with taps whose branches add up to the sender."""
        streams = view.streams
        shares = streams.mixing.conj().sum(axis=0)[: streams.count]
        sender = int(np.abs(shares).argmax())
        tilts = shares / shares[sender]
        tilts[sender] = 0
        direction = streams.mixing[:, : streams.count] @ tilts + streams.mixing[:, sender]
        memory.direction = direction * np.sqrt(streams.on_powers[sender])
        memory.penalty = np.zeros_like(memory.penalty)
        self.cancel(view, memory, sender, [k for k in range(streams.count) if k != sender], tilts)

    def _rebase(
        self,
        streams: Streams,
        sender: int,
        jammers: list[int],
        tilts: Complex,
        output: Complex,
        before: Complex,
    ) -> Rebase:
        """What the followers have learned beyond this window, in the terms of the next plan."""
        passed, expected = streams.mixing.conj().T @ output, streams.weights.conj() @ before
        if abs(expected[sender]) ** 2 < 0.8 * np.vdot(expected, expected).real:
            return ()
        if self._tracker.follows_modulus:
            expected = np.append(tilts, np.zeros(len(before) - len(tilts)))
            expected[sender] = 1
        sizes, rebase = np.sqrt(streams.on_powers), []
        for j, k in enumerate(jammers):
            same = np.vdot(self.plan.weights[1 + j], streams.mixing[:, k]) * sizes[k]
            if not 0.3 < abs(same) < 3:
                return ()
            ahead = passed[k] / passed[sender] - expected[k] / expected[sender]
            scale = same / (passed[sender].conjugate() * sizes[sender])
            rebase.append((complex(scale), complex(-ahead.conjugate() * sizes[k] / sizes[sender])))
        return rebase


def _fixes_gain(weights: Complex, memory: SenderMemory) -> bool:
    """Weights that hear the jammer are only as good as the sender's direction along the jammer's."""
    doubt = np.vdot(weights, memory.spread @ weights).real
    return bool(doubt < _GAIN_DOUBT * abs(np.vdot(weights, memory.direction)) ** 2)
