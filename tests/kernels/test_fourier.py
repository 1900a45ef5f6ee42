import numpy as np
import pytest

from edge_aj.dsp.fourier import fft, ifft


def noise(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


@pytest.mark.parametrize("samples", [16, 48, 64 * 63, 1024, 3072, 15 * 1024, 1 << 16])
@pytest.mark.parametrize("inverse", [False, True])
def test_transform(binding, samples, inverse):
    x = noise(3, samples + 1)[::2, 1:]
    x.flags.writeable = False
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.astype(complex), norm="ortho")
    np.testing.assert_allclose(binding("_fourier").transform(x, samples**-0.5, inverse), expected, atol=5e-6)


@pytest.mark.parametrize("samples", [0, 8, 1000, 64 * 65, 1 << 17])
def test_other_lengths_are_refused(binding, samples):
    assert not binding("_fourier").can_transform(samples)
    with pytest.raises(ValueError, match="no transform"):
        binding("_fourier").transform(noise(samples), 1, False)


@pytest.mark.parametrize("samples", [192, 193])
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_the_wrappers_agree_with_numpy_at_any_length(samples, norm):
    x = noise(2, samples)
    for size in (None, 128, 1024, 1025):
        np.testing.assert_allclose(fft(x, size, norm=norm), np.fft.fft(x, size, norm=norm), atol=1e-4)
    np.testing.assert_allclose(ifft(x[0].real, norm=norm), np.fft.ifft(x[0].real, norm=norm), atol=1e-4)
    assert fft(x).dtype == ifft(x).dtype == np.complex64
