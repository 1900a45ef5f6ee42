"""The kernels behind a link review, each against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

LENGTHS = [37, 1024, 3001]


def noise(*shape, seed=0):
    """Unaligned and read-only, and strided if it has several rows."""
    wider = np.random.default_rng(seed).standard_normal((*shape[:-1], shape[-1] + 1, 2), np.float32)
    x = wider.view(np.complex64)[..., 1:, 0]
    x.flags.writeable = False
    return x


def covariances(count, size, seed=0):
    x = noise(count, size, 3 * size, seed=seed).astype(complex)
    return x @ x.conj().transpose(0, 2, 1) / (6 * size)


def unitary(size):
    return np.linalg.qr(noise(size, size, seed=9).astype(complex))[0]


@pytest.mark.parametrize("samples", LENGTHS)
def test_sample_by_sample(binding, samples):
    moments, (y, other) = binding("_moments"), noise(2, samples)
    assert_allclose(moments.power_of(noise(3, samples)[::2]), abs(noise(3, samples)[::2]) ** 2, rtol=1e-5)
    assert_allclose(moments.modulus_error(y, 2, 0.5), 0.5 * y * (abs(y) ** 2 - 2), atol=1e-4)
    assert_allclose(moments.phases_of(np.append(y, 0)), np.append(y / abs(y), 0), atol=1e-6)
    assert_allclose(moments.beside_mirror(y, np.fft.fft(other)), [y, np.fft.fft(other.conj())], atol=1e-3)
    hann = (1 - np.cos(2 * np.pi * np.arange(samples) / samples)) / 1.5**0.5
    assert_allclose(moments.tapered(np.fft.fft([y, other])), np.fft.fft(hann * [y, other]), atol=1e-3)


@pytest.mark.parametrize("samples", LENGTHS)
def test_means(binding, samples):
    moments, y = binding("_moments"), noise(samples)
    a, b, whole = y.real, y.imag, samples // 35 * 35
    assert moments.mean_of(a) == pytest.approx(a.mean(), abs=1e-6)
    assert moments.mean_product(a, b) == pytest.approx((a * b).mean(), abs=1e-6)
    assert moments.peak_of(-abs(a)) == abs(a).max()
    assert_allclose(moments.run_means(a, 35), a[:whole].reshape(-1, 35).mean(axis=1), atol=1e-6)
    assert_allclose(moments.run_means(a, 35, b), (a * b)[:whole].reshape(-1, 35).mean(axis=1), atol=1e-6)
    assert_allclose(moments.part_means(y, 4), y[: samples // 4 * 4].reshape(4, -1).mean(axis=1), atol=1e-6)
    assert moments.smoothness(y, 5) == pytest.approx(
        abs(np.mean(y[10:] * y[5:-5].conj() ** 2 * y[:-10])), 1e-3
    )


def test_when_on(binding):
    on, count, level = binding("_moments").when_on([0.1, 4, 2, 0.5, 0])
    assert (on.tolist(), count, level) == ([False, True, True, False, False], 2, 3)


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7])
def test_principal_axes_span_a_wide_range(binding, size):
    powers = np.logspace(0, -9, size)
    matrix = unitary(size) * powers @ unitary(size).conj().T
    found, axes = binding("_turning").principal_axes(matrix)
    assert_allclose(found, powers, rtol=1e-5)
    assert_allclose(abs(axes.conj().T @ unitary(size)), np.eye(size), atol=1e-6)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_diagonalise_undoes_a_turn(binding, size):
    turning = binding("_turning")
    matrices = unitary(size) @ (noise(9, size)[:, None] * np.eye(size)) @ unitary(size).conj().T
    given = matrices.copy()
    turn = turning.diagonalise(matrices)
    assert_array_equal(matrices, given)
    assert_allclose(abs(turn.conj().T @ unitary(size)).max(axis=0), 1, atol=1e-4)
    assert_allclose(turning.turned(matrices, turn), turn.conj().T @ matrices @ turn, atol=1e-12)
    assert_array_equal(turning.diagonalise(np.zeros((2, size, size))), np.eye(size))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_stacks(binding, size):
    turning, stack, turn, mixing = binding("_turning"), covariances(7, size), unitary(size), unitary(8) * 2
    assert_array_equal(turning.levels_of(stack), stack.diagonal(axis1=1, axis2=2).real.T)
    assert_allclose(turning.departures(stack, 3), (stack - np.eye(size)) * (3 / 7) ** 0.5, atol=1e-12)
    assert turning.mean_volume(stack) == pytest.approx(
        np.mean(np.linalg.eigvalsh(stack).prod(axis=1) ** (2 / size))
    )
    assert turning.mean_volume(0 * stack) == 0
    levels = (turn.conj().T @ stack @ turn).diagonal(axis1=1, axis2=2).real
    assert_allclose(turning.loudness_after(turn, mixing, stack), 4 * np.mean(levels**2, axis=0))


@pytest.mark.parametrize(("size", "samples"), [(2, 37), (3, 3001), (6, 768)])
def test_cumulant_slices(binding, size, samples):
    y, eye = noise(size, samples), np.eye(size)
    products = y[:, None].astype(complex) * y
    products -= products.mean(axis=2, keepdims=True)
    gaussian = np.einsum("ik,jl->ikjl", eye, eye) + np.einsum("il,jk->ikjl", eye, eye)
    expected = np.einsum("ijn,kln->ikjl", products, products.conj()) / samples - 1.5 * gaussian
    assert_allclose(binding("_turning").cumulant_slices(y, 1.5), expected.reshape(-1, size, size), atol=1e-5)


def test_sums_over_pieces(binding):
    pieces, stack = binding("_pieces"), covariances(12, 3)
    own, other, shared = stack[:, 0, 0].real, stack[:, 2, 2].real, stack[:, 2, 0]
    assert pieces.explained_share(stack, 0, 2, 0.2) == pytest.approx(np.mean(abs(shared) ** 2 / (own + 0.2)))

    weights = 1 / (own + 0.01) - np.mean(own / (own + 0.01))
    expected = [weights.sum(), weights @ other, weights @ shared, weights**2 @ (own * other)]
    assert_allclose(pieces.fading_sums(stack, 0, 2, -1), expected)
    assert pieces.fading_sums(stack, 0, 2, 9) is None

    lines = np.arange(12) == 5
    chances, levels = own * other * (0.01 + lines), (own + 0.2) * 12
    joined_shared, joined_chances = (
        (values * ~lines).reshape(3, 4).sum(axis=1) for values in (shared, chances)
    )
    joined_levels = levels.reshape(3, 4).sum(axis=1)
    by_chance = joined_chances / joined_levels
    excess = np.sum(abs(joined_shared) ** 2 / joined_levels - by_chance)
    expected = [excess, by_chance.sum(), np.linalg.norm(by_chance), chances[5] / levels[5]]
    assert_allclose(pieces.filtered_share(stack, 2, chances, 0.5, 4, 0.2), expected)


def test_contrast_ignores_brief_levels_and_the_loud_stream_s_pauses(binding):
    contrast, levels = binding("_pieces").contrast, [1, 1, 99, 2, 6, 7, 0.1, 0.1]
    assert contrast(levels, [1, 1, 1, 1, 1, 1, 0, 0], 2) == pytest.approx(6)
    assert contrast(levels, [1] * 8, 3) == pytest.approx(20)
    assert contrast(levels, [1, 0] * 4, 2) == 1


@pytest.mark.parametrize("size", [2, 9])
def test_powers_through_weights(binding, size):
    directions, weights, x = binding("_directions"), noise(size, size, seed=1), noise(size, 3001)
    (matrix,) = covariances(1, size)
    assert_allclose(directions.squared_norms(weights), np.sum(abs(weights) ** 2, axis=1), rtol=1e-5)
    assert_allclose(
        directions.squared_norms(weights, of_columns=True), np.sum(abs(weights) ** 2, axis=0), rtol=1e-5
    )
    assert_allclose(
        directions.powers_through(weights, matrix), (weights.conj() @ matrix @ weights.T).diagonal().real
    )
    assert_allclose(
        directions.plus_outer(matrix, x[:, 0], 2), matrix + 2 * np.outer(x[:, 0], x[:, 0].conj()), 1e-5
    )

    streams = binding("_array").weigh(x, weights)
    assert_allclose(streams, weights.conj() @ x, atol=1e-4)
    peaks, loudest = directions.peak_powers(x, weights, 1000)
    assert_allclose(
        peaks, np.mean(abs(streams[:, :3000].reshape(size, 3, -1)) ** 2, axis=2).max(axis=1), 1e-5
    )
    assert loudest == pytest.approx(
        np.sum(abs(x[:, :3000].reshape(size, 3, -1)) ** 2, axis=(0, 2)).max() / 1000, 1e-5
    )


@pytest.mark.parametrize(("count", "sender"), [(1, 0), (2, 1), (6, 2)])
def test_pull_of_past(binding, count, sender):
    (penalty,), rows = covariances(1, 7), noise(7, 7, seed=1).astype(complex)
    others = np.arange(count) != sender
    tilts, information = noise(count, seed=2) * others, np.arange(count) + 1.0
    changes, variances = binding("_directions").pull_of_past(penalty, rows, sender, tilts, information)
    past = rows[:count].conj() @ penalty @ rows[:count].T
    spread = np.linalg.inv((past + np.diag(information))[others][:, others])
    assert_allclose(np.array(changes)[others], -spread @ (past @ (tilts + ~others))[others])
    assert_allclose(np.array(variances)[others], spread.diagonal().real)
    assert changes[sender] == variances[sender] == 0


def test_gaps(binding):
    gaps, x = binding("_gaps"), np.ones((2, 101), np.complex64)
    x[:, 10:26] = x[:, 40:55] = x[:, 100] = x[1, 70] = x[0, 72] = -0.0
    x[1, 57], x[0, 96] = 9j, 8
    zeros, count = gaps.zero_instants(x, False)
    assert (np.flatnonzero(zeros).tolist(), count) == ([*range(10, 26), *range(40, 55), 100], 32)
    on_any, count = gaps.zero_instants(x, True)
    assert (np.flatnonzero(on_any & ~zeros).tolist(), count) == ([70, 72], 34)
    assert np.flatnonzero(gaps.without_chance_zeros(x, zeros, 8)).tolist() == [*range(10, 26), 53, 54]


@pytest.mark.parametrize("width", [1, 21])
def test_out_of_reach(binding, width):
    damaged = np.isin(np.arange(99), [0, 30, 31, 53, 98])
    assert_array_equal(
        binding("_gaps").out_of_reach(damaged, width), np.convolve(damaged, np.ones(width), "valid") == 0
    )


def test_least_step(binding):
    least_step = binding("_gaps").least_step
    assert least_step(np.round(20 * noise(2, 3001)) / 4, 7) == 0.25
    assert least_step(np.zeros((2, 9), np.complex64), 1) == 0


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("_moments", lambda kernels: kernels.mean_product(np.ones(3), np.ones(4))),
        ("_moments", lambda kernels: kernels.mean_of([])),
        ("_moments", lambda kernels: kernels.smoothness(np.ones(4), 2)),
        ("_turning", lambda kernels: kernels.diagonalise(np.ones((1, 7, 7)))),
        ("_turning", lambda kernels: kernels.turned(np.ones((1, 2, 2)), np.eye(3))),
        ("_turning", lambda kernels: kernels.cumulant_slices(noise(7, 9), 1)),
        ("_pieces", lambda kernels: kernels.explained_share(np.ones((1, 2, 2)), 0, 2, 0)),
        ("_directions", lambda kernels: kernels.peak_powers(noise(2, 9), np.ones((2, 3)), 4)),
        (
            "_directions",
            lambda kernels: kernels.pull_of_past(np.eye(2), np.eye(2), 0, np.ones(3), np.ones(3)),
        ),
    ],
)
def test_shapes_that_do_not_fit_are_refused(binding, name, call):
    with pytest.raises((ValueError, IndexError)):
        call(binding(name))
