import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import blobs
from scipy import special

import mrfield
from mrfield.inference.cuda import DeviceFullError
from mrfield.segmentation import segment as in_memory

IMAGE, TRUTH = blobs((150, 200), 3, noise=0.7)


def error(labels, truth=TRUTH):
    return np.mean(np.asarray(labels) != truth)


def test_dask_and_zarr_give_one_answer_as_good_as_the_whole_image():
    lazy = mrfield.segment(da.from_array(IMAGE, chunks=(50, 70)), 3)
    assert lazy.labels.numblocks == (3, 4)
    labels, probabilities, uncertainty = da.compute(
        lazy.labels, lazy.probabilities, lazy.uncertainty
    )
    assert error(labels) == pytest.approx(error(mrfield.segment(IMAGE, 3).labels), rel=0.08)
    np.testing.assert_array_equal(probabilities.argmax(axis=-1) + 1, labels)
    np.testing.assert_allclose(1 - probabilities.max(axis=-1), uncertainty)
    assert lazy.counts == tuple(np.bincount(labels.ravel())[1:])
    stored = mrfield.segment(zarr.array(IMAGE, chunks=(32, 32)), 3, threads=1)
    np.testing.assert_array_equal(stored.labels, labels)


def test_channels_masks_seeds_and_nodata():
    image = np.stack([IMAGE, blobs(IMAGE.shape, 3, noise=0.7)[1] + np.flip(IMAGE - TRUTH)])
    image[:, 20:24, 150:154] = -99
    mask = np.ones(IMAGE.shape, bool)
    mask[:, :100] = False
    seeds = np.zeros(IMAGE.shape, int)
    seeds[:40:3, 110::3] = 10 * TRUTH[:40:3, 110::3]
    options = {"channel_axis": 0, "mask": da.from_array(mask), "seeds": seeds, "nodata": -99}
    labels = mrfield.segment(da.from_array(image), **options).labels.compute()
    assert not labels[~mask].any()
    assert error(labels[mask], 10 * TRUTH[mask]) < 0.04


def test_one_shading_field_serves_all_blocks():
    image, truth = blobs((150, 200), 2, grain=3, noise=0.2)
    shaded = image + np.linspace(-1, 1, 200)
    assert error(mrfield.segment(da.from_array(shaded), 2).labels, truth) < 0.01


def test_refine_with_a_guide():
    probabilities = special.softmax(-((IMAGE[..., None] - [1, 2, 3]) ** 2), axis=-1)
    result = mrfield.refine(zarr.array(probabilities), guide=da.from_array(TRUTH))
    assert error(result.labels, TRUTH - 1) < 0.01
    with pytest.raises(ValueError, match="softmax"):
        mrfield.refine(da.log(da.from_array(probabilities)))


def test_an_estimator_with_no_marginals():
    result = mrfield.segment(da.from_array(IMAGE), 3, estimator="map")
    assert result.probabilities is None
    assert error(result.labels) < 0.06


def test_an_image_beyond_the_gpu_goes_through_blocks(monkeypatch):
    real = in_memory.Estimator.__call__

    def cramped(self, energy, *rest):
        if energy.lattice.size == IMAGE.size:
            raise DeviceFullError
        return real(self, energy, *rest)

    monkeypatch.setattr(in_memory.Estimator, "__call__", cramped)
    result = mrfield.segment(IMAGE, 3)
    assert isinstance(result.probabilities, np.ndarray)
    assert error(result.labels) < 0.05
