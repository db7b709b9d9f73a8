import numpy as np
import pytest
from scenes import blobs

import mrfield
from mrfield.cli import run


def test_draws_average_to_the_probabilities_and_outlive_the_input():
    image, _ = blobs((40, 40), 3, noise=0.7)
    mask = np.ones(image.shape, bool)
    mask[:, :5] = False
    result = mrfield.segment(image, 3, mask=mask)
    image[...] = 0
    draws = result.sample(150)
    assert not draws[:, ~mask].any()
    frequencies = (draws[..., None] == result.classes).mean(axis=0)
    assert np.abs(frequencies - result.probabilities).mean() < 0.01
    assert (draws[0] != draws[1]).any()


def test_sizes_are_in_physical_units_with_an_interval_that_is_neither_empty_nor_vague():
    image, truth = mrfield.simulate((80, 80), 3, beta=1.0, noise=0.4)
    measured = mrfield.segment(image, 3, spacing=(0.5, 0.5)).measure()
    widths = measured.upper - measured.lower
    assert measured.size.sum() == pytest.approx(40 * 40)
    assert np.all((widths > 5) & (widths < 40))
    assert np.all(np.abs(measured.size - np.bincount(truth.ravel())[1:] / 4) < widths)
    assert [row["class"] for row in measured.rows()] == [1, 2, 3]


def test_the_command_writes_the_measurement(tmp_path):
    image, _ = blobs((40, 40), 2)
    np.save(tmp_path / "in.npy", image)
    paths = [str(tmp_path / name) for name in ("in.npy", "out.npy", "sizes.csv")]
    assert run(["segment", paths[0], "-k", "2", "-o", paths[1], "--measure", paths[2]]) == 0
    written = np.genfromtxt(paths[2], delimiter=",", names=True)
    np.testing.assert_array_equal(written["upper"], mrfield.segment(image, 2).measure().upper)


def test_intervals_allow_for_a_strong_prior_and_only_for_that():
    image, _ = blobs((160, 160), 3, noise=0.7)
    for beta, widened in ((1.0, False), (1.4, True)):
        result = mrfield.segment(image, 3, beta=beta)
        low, high = np.quantile((result.sample(100) == 2).sum(axis=(1, 2)), [0.05, 0.95])
        measured = result.measure()
        assert (measured.upper[1] - measured.lower[1] > 1.05 * (high - low)) == widened
