"""From a user's options to a fitted model."""

from dataclasses import replace

import numpy as np

from mrfield import checks
from mrfield.inference.settings import Settings
from mrfield.learning import textured
from mrfield.learning.choose import choose_model
from mrfield.learning.fit import NOISE_NAMES, Fitter, check_variety, fitting_part
from mrfield.learning.fitted import Model
from mrfield.learning.projection import fewer_bands
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.survey import Effects
from mrfield.model.noise import Noise
from mrfield.model.noise.base import check_noise
from mrfield.model.observation import Observation
from mrfield.progress import Progress

_AGREED = 0.005  # of the seeds
_DENSITY_EFFECTS = ("partial_volume", "mixture", "clipped", "outliers")


def learn(
    image: Observation,
    classes: int | None,
    noise: str | Noise | None,
    effects: Effects,
    search: SmoothingSearch,
    settings: Settings,
) -> Model:
    """Choose and fit a model. Only slices of `image.data` are read, so it may be a lazy array."""
    if isinstance(noise, str):
        checks.choice("noise", noise, (*NOISE_NAMES, "texture"))
    settings.report(Progress("Fitting", 0.0))
    fitter, part = Fitter(noise, search, settings), fitting_part(image, settings.threads)
    check_variety(part, classes or 1)
    if (fitter.gaussian or noise == "texture") and (
        bands := fewer_bands(part, classes)
    ) is not None:
        image = replace(image, projection=bands)
        part = fitting_part(image, settings.threads)
    if noise == "texture":
        checks.unused("with noise='texture'", **vars(effects))
        if classes is None or image.seeds is None:
            return textured.without_seeds(image, classes, fitter)
        return textured.from_seeds(image, classes, search, settings, patterns=True)[0]
    open_choice = noise is None and effects == Effects()
    if noise is not None:  # a named density is taken as it is, unless more is asked for
        effects = effects.without(*_DENSITY_EFFECTS)
    if not fitter.gaussian:
        _check_density(part, noise, effects)
        effects = effects.without("shading")
    if effects.clipped and image.channels > 1:
        raise ValueError(f"clipped=True is for one channel, and the image has {image.channels}")
    model = choose_model(image, part, classes, fitter, effects)
    if open_choice and image.seeds is not None and any(model.effects.values()):
        return _truest_to_seeds(model, image, fitter)
    return model


def _truest_to_seeds(model: Model, image: Observation, fitter: Fitter) -> Model:
    """`model`, unless the seeds mean something that values alone do not show."""
    settings = fitter.settings
    part = fitting_part(
        replace(image, shading=model.shading, projection=model.projection), settings.threads
    )
    assert part.seeds is not None
    wrong = textured.seed_errors(model, replace(part, seeds=None), part.seeds, settings)
    error = wrong / np.count_nonzero(part.seeds)
    if error <= _AGREED:
        return model
    trained, rival = textured.from_seeds(
        image, model.classes, fitter.search, settings, patterns=False
    )
    return model if error <= 0.8 * rival else trained


def _check_density(part: Observation, noise: str | Noise | None, effects: Effects) -> None:
    forced = {name: getattr(effects, name) or None for name in _DENSITY_EFFECTS}
    checks.unused(f"with noise={noise!r}, since only Gaussian classes have that", **forced)
    values, known = part.values()
    values = values[known]
    if not isinstance(noise, str):
        check_noise(noise, values[:64], part.channels)
    elif values.min(initial=0) < 0:
        raise ValueError(f"{noise} noise is never negative, but the image holds {values.min():g}")
    elif noise == "poisson" and len(broken := values[values % 1 != 0]):
        raise ValueError(f"poisson noise is for whole counts, but the image holds {broken[0]:g}")
