"""A fitted model on other images, on blocks, and in files."""

import json

import numpy as np
import pytest
from scenes import blobs
from scipy import ndimage

import mrfield
from mrfield.inference import Settings
from mrfield.learning.learn import learn
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.survey import Effects
from mrfield.model.observation import Observation


def scene(seed, shape=(120, 140)):
    """Blurred blobs under a light that falls off to one side or the other."""
    noisy, truth = blobs(shape, 2, grain=6, noise=0.08, seed=seed)
    light = np.linspace(0.7, 1.3, shape[-1])[:: (-1) ** seed]
    return ndimage.gaussian_filter(truth * 1.0, 1) * light + noisy - truth, truth


@pytest.fixture(scope="module")
def fitted():
    return mrfield.segment(scene(0)[0], 2)


def test_a_stored_model_gives_the_same_result(fitted, tmp_path):
    assert fitted.model.effects["shading"]
    assert fitted.model.effects["partial_volume"]
    fitted.model.save(tmp_path / "model.json")
    again = mrfield.segment(scene(0)[0], model=mrfield.Model.load(tmp_path / "model.json"))
    np.testing.assert_array_equal(again.probabilities, fitted.probabilities)


@pytest.mark.parametrize("shape", [(120, 140), (90, 200)])
def test_another_image_keeps_the_classes_and_gets_its_own_shading(fitted, shape):
    image, truth = scene(1, shape)
    result = mrfield.segment(image, model=fitted.model)
    assert result.model.noise is fitted.model.noise
    assert (result.labels != truth).mean() < 0.02
    assert result.shading[:, 0].mean() > 0.25 > -0.25 > result.shading[:, -1].mean()


def test_a_block_has_the_costs_of_its_window(fitted):
    image, window = scene(0)[0], np.s_[31:90, 55:133]
    whole = fitted.model.energy(Observation.of(image)).cost_table()
    model = mrfield.segment(image[window], model=fitted.model.within(window)).model
    block = model.energy(Observation.of(image[window])).cost_table()
    np.testing.assert_allclose(block, whole[window], atol=1e-4)


def test_fitting_reads_only_small_slices_of_a_lazy_array():
    image = np.tile(scene(0)[0], (8, 8))[..., None]
    sizes = []

    class Lazy:
        shape = image.shape

        def __getitem__(self, window):
            sizes.append(image[window].size)
            return image[window]

    lazy = Observation(Lazy(), None, (1.0, 1.0))
    model = learn(
        lazy, 2, None, Effects(), SmoothingSearch(lazy.shape, lazy.spacing), Settings.of()
    )
    assert model.effects["shading"]
    assert max(sizes) < image.size / 10


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["noise"], None),
        (["noise", "kind"], "shading"),
        (["noise", "weights"], [[1.0]]),
        (["noise", "outliers"], 2),
        (["noise", "limits"], [3, 1]),
        (["noise", "components", "means"], "abc"),
        (["noise", "components", "covariances", 0], [[-1.0]]),
        (["noise", "components", "means", 0], [float("nan")]),
        (["smoothing", "beta"], -1),
        (["smoothing", "connectivity"], 1.5),
        (["shading", "knots", "base64"], "AAAA"),
        (["shading", "step"], [0, 0]),
        (["shading", "levels"], None),
        (["abundance"], [1.0]),
        (["labels"], [2, 2]),
        (["evidence"], 0),
        (["projection"], [[1.0, 2.0]]),
    ],
)
def test_a_damaged_model_is_refused(fitted, path, value, tmp_path):
    data = part = fitted.model.to_dict()
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(data))
    with pytest.raises(ValueError, match=r"model\.json: the model is damaged"):
        mrfield.Model.load(tmp_path / "model.json")
