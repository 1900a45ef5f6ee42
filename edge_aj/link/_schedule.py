"""When to review, and how far back to look. A review costs as much as a few hundred tracked blocks."""

from edge_aj.kernels._tracker import BLOCK_SAMPLES, LOOK_AHEAD_BLOCKS

_LONG_WINDOW_BLOCKS = 16
_SHORT_WINDOW_BLOCKS = 6
SETTLING_BLOCKS = 7
_LEARNING_BLOCKS = 256
_WATCHING_BLOCKS = 1024
_EXPLORING_BLOCKS = 64
_PATIENCE_BLOCKS = 256
_LONGEST_WAIT_BLOCKS = 4096


class Schedule:
    """Reviews come often after the scene has changed, then ever more rarely."""

    def __init__(self) -> None:
        self.now_block = self._start = self._steady_from = self._checked = 0
        self._exploring_from = self._exploring_until = 0
        self.blocks = range(0)
        self._window_blocks = _LONG_WINDOW_BLOCKS
        self._overloaded_from = self._overloaded_to = -2 * _PATIENCE_BLOCKS

    @property
    def age_blocks(self) -> int:
        return self.now_block - self._start

    @property
    def has_settled(self) -> bool:
        return self.age_blocks > SETTLING_BLOCKS

    def open_window(self, next_block: int, *, changed: bool, moving: bool) -> None:
        """Begin a review, and choose the `blocks` to look at."""
        self.now_block, stop = next_block, next_block + LOOK_AHEAD_BLOCKS
        if changed:
            first = self._start = next_block
            self._steady_from = stop - 1 if next_block else 0
        else:
            # The tracker has not checked the last block yet, and the start of something there would mislead.
            stop -= self.age_blocks > 2
            length = LOOK_AHEAD_BLOCKS + 1 if moving else self._window_blocks
            first = min(max(stop - length, self._steady_from), next_block)
        self.seen_samples = max(self.blocks.stop - first, 0) * BLOCK_SAMPLES
        """How much of this window the last one covered."""
        self.blocks = range(first, stop)

    def overloaded(self) -> bool:
        """Whether to wait an overload out: not once it has lasted too long."""
        if self.now_block > self._overloaded_to + _PATIENCE_BLOCKS:
            self._overloaded_from = self.now_block
        self._overloaded_to = self.now_block
        if self.now_block > self._overloaded_from + _PATIENCE_BLOCKS:
            return False
        self.leave_behind()
        return True

    def leave_behind(self) -> None:
        """Keep this window out of later ones."""
        self._start, self._steady_from = self.now_block, self.blocks.stop - 1

    def is_checkup_due(self) -> bool:
        due = self.now_block - self._checked >= min(3 * (self._checked - self._start), _LONGEST_WAIT_BLOCKS)
        self._checked = self.now_block if due else self._checked
        return due

    def explore(self) -> None:
        """The jammer has shown a new frequency, so look at every block until it has long shown none."""
        if self.now_block > self._exploring_until + _PATIENCE_BLOCKS:
            self._exploring_from = self.now_block
        so_far = self.now_block - self._exploring_from
        self._exploring_until = self.now_block + min(max(so_far, SETTLING_BLOCKS + 1), _EXPLORING_BLOCKS)

    @property
    def is_exploring(self) -> bool:
        return self.now_block < self._exploring_until

    def restart(self) -> None:
        self._start = self.now_block

    def wait(
        self, *, learning: bool, sure: bool = False, watching: bool = False, moving: bool = False
    ) -> int:
        """Blocks until the next review."""
        if self.is_exploring:
            self._window_blocks = _SHORT_WINDOW_BLOCKS
            return LOOK_AHEAD_BLOCKS - 1
        age = self.age_blocks
        unbroken = (learning and age < _LEARNING_BLOCKS) or (watching and age < _WATCHING_BLOCKS)
        self._window_blocks = _LONG_WINDOW_BLOCKS if learning or watching else _SHORT_WINDOW_BLOCKS
        if age < SETTLING_BLOCKS:
            return min(SETTLING_BLOCKS - age, 4) if learning else SETTLING_BLOCKS - age
        if unbroken:
            return min(age, _LONG_WINDOW_BLOCKS - 1)
        if moving:
            return min(max(age // 3, 16), _LONGEST_WAIT_BLOCKS // 4)
        return min((15 if sure or age > 20 else 4) * age, _LONGEST_WAIT_BLOCKS)
