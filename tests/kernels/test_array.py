import numpy as np
import pytest

from edge_aj import InputError


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def shifted_by_bytes(x, count):
    raw = np.empty(x.nbytes + count, np.uint8)
    moved = raw[count:].view(np.complex64).reshape(x.shape)
    moved[:] = x
    return moved


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "off by one byte": lambda x: shifted_by_bytes(x, 1),
    "off by one float": lambda x: shifted_by_bytes(x, 4),
    "off by three samples": lambda x: shifted_by_bytes(x, 24),
    "every other sample": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "rows reversed": lambda x: x[::-1].copy()[::-1],
    "interleaved": np.asfortranarray,
    "read-only": read_only,
    "double": lambda x: x.astype(np.complex128),
    "big-endian": lambda x: x.astype(">c8"),
    "lists": lambda x: x.tolist(),
}


def reference_covariance(x):
    x = x.astype(np.complex128)
    return x @ x.conj().T / x.shape[1]


def reference_combine(x, w):
    taps = w.reshape(len(x), -1).conj()
    return sum(np.convolve(row.astype(complex), k)[: x.shape[1]] for row, k in zip(x, taps, strict=True))


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 7, 8, 16, 64])
def test_covariance_matches_numpy(binding, channels):
    rng = np.random.default_rng(channels)
    for samples in (1, 7, 33, 1023, 8197):
        x = noise(rng, channels, samples)
        np.testing.assert_allclose(binding("_array").covariance(x), reference_covariance(x), atol=1e-6)


@pytest.mark.parametrize("samples", [4096, 1 << 19])
@pytest.mark.parametrize("jammer", ["noise", "tone"])
def test_covariance_resolves_a_signal_70_db_under_the_jammer(binding, samples, jammer):
    rng = np.random.default_rng(1)
    strong = (
        noise(rng, samples) if jammer == "noise" else np.sqrt(2) * np.exp(0.25j * np.pi * np.arange(samples))
    )
    x = np.outer([1, np.exp(0.7j)], strong) + 10**-3.5 * np.outer([1, np.exp(2.9j)], noise(rng, samples))
    x = x.astype(np.complex64)
    weakest = np.linalg.eigvalsh(binding("_array").covariance(x))[0]
    # Rounding moves it by 0.1 dB rms at 4096 samples, and depends on the array's alignment.
    assert abs(10 * np.log10(weakest / np.linalg.eigvalsh(reference_covariance(x))[0])) < 0.5


@pytest.mark.parametrize(("channels", "taps", "samples"), [(1, 3, 3), (2, 21, 5001), (3, 2, 77), (5, 7, 301)])
def test_lagged_covariance_matches_numpy(binding, channels, taps, samples):
    x = noise(np.random.default_rng(2), channels, samples)
    delayed = np.array([row[taps - 1 - k : samples - k] for row in x for k in range(taps)])
    np.testing.assert_allclose(
        binding("_array").lagged_covariance(x, taps), reference_covariance(delayed), atol=1e-6
    )


@pytest.mark.parametrize("length", [1, 7, 64, 300])
def test_segment_covariances_match_numpy(binding, length):
    x = noise(np.random.default_rng(5), 3, 1001)
    expected = [
        reference_covariance(x[:, start : start + length]) for start in range(0, 1002 - length, length)
    ]
    np.testing.assert_allclose(binding("_array").segment_covariances(x, length), expected, atol=2e-6)


@pytest.mark.parametrize("shape", [(1,), (2,), (3,), (13,), (16,), (2, 1), (2, 21), (5, 4)])
def test_combine_matches_numpy(binding, shape):
    rng = np.random.default_rng(3)
    w = noise(rng, *shape)
    for samples in (1, 7, 9, 33, 1023, 2051):
        x = noise(rng, shape[0], samples)
        for weights in (w, w.astype(np.complex128), w.tolist(), np.asfortranarray(w)):
            y = binding("_array").combine(x, weights)
            assert y.dtype == np.complex64
            np.testing.assert_allclose(y, reference_combine(x, w), atol=3e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_memory_layout_gives_the_same_result(binding, layout):
    rng = np.random.default_rng(4)
    x, w = noise(rng, 3, 517), noise(rng, 3, 5)
    kernels, given = binding("_array"), LAYOUTS[layout](x)
    np.testing.assert_allclose(kernels.covariance(given), reference_covariance(x), atol=1e-6)
    np.testing.assert_allclose(kernels.combine(given, w), reference_combine(x, w), atol=3e-5)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.ones((2, 8)), "real-valued"),
        (np.ones((100, 2), np.complex64), "transpose"),
        (np.ones((2, 2, 2), np.complex64), "shape"),
        (np.ones((2, 0), np.complex64), "samples"),
        ([[1j, 2j], [1j]], "same number"),
    ],
)
def test_bad_samples_are_named(binding, x, cause):
    with pytest.raises(InputError, match=cause):
        binding("_array").covariance(x)


@pytest.mark.parametrize("w", [[1], np.ones((2, 0)), np.ones((2, 1, 1)), "text"])
def test_bad_weights_are_named(binding, w):
    with pytest.raises(InputError, match="weights"):
        binding("_array").combine(np.ones((2, 8), np.complex64), w)
