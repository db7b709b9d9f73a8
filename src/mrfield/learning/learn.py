"""From a user's options to a fitted model."""

from mrfield import checks
from mrfield.inference.settings import Settings
from mrfield.learning.choose import choose_model
from mrfield.learning.fit import NOISE_NAMES, Fitter, fitting_part
from mrfield.learning.fitted import Model
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.survey import Effects
from mrfield.model.noise import Noise
from mrfield.model.noise.base import check_noise
from mrfield.model.observation import Observation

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
    fitter = Fitter(noise, search, settings)
    if noise is not None:  # a named density is taken as it is, unless more is asked for
        effects = effects.without(*_DENSITY_EFFECTS)
    if not fitter.gaussian:
        _check_density(image, noise, effects, settings)
        effects = effects.without("shading")
    if effects.clipped and image.channels > 1:
        raise ValueError(f"clipped=True is for one channel, and the image has {image.channels}")
    return choose_model(image, classes, fitter, effects)


def _check_density(
    image: Observation, noise: str | Noise | None, effects: Effects, settings: Settings
) -> None:
    forced = {name: getattr(effects, name) or None for name in _DENSITY_EFFECTS}
    checks.unused(f"with noise={noise!r}, since only Gaussian classes have that", **forced)
    values, known = fitting_part(image, settings.threads).values()
    values = values[known]
    if not isinstance(noise, str):
        check_noise(noise, values[:64], image.channels)
    elif noise != "texture" and values.min(initial=0) < 0:
        raise ValueError(f"{noise} noise is never negative, but the image holds {values.min():g}")
    elif noise == "poisson" and len(broken := values[values % 1 != 0]):
        raise ValueError(f"poisson noise is for whole counts, but the image holds {broken[0]:g}")
