"""Choosing the model: flat classes in independent noise, and whatever more the image shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from mrfield.learning import blending, symptoms
from mrfield.learning.counting import count_by_peaks
from mrfield.learning.fit import Fitter, check_variety, class_order, fitting_part, merit
from mrfield.learning.fitted import Model
from mrfield.learning.flatten import Overview
from mrfield.learning.patches import mosaic
from mrfield.learning.projection import along_classes, fewer_bands
from mrfield.learning.sketch import Profile, Sketcher
from mrfield.learning.survey import Effects, Survey
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Gaussian, Mixture
from mrfield.model.noise.mixture import UNLIMITED
from mrfield.model.observation import Observation
from mrfield.progress import Progress

_SHADED = 0.03  # of the variance within classes
_APART = 2.2  # deviations between classes; nearer, noise hides what blur does to a boundary
_BLENDING_SITES = 1 << 17
_FULL_STRENGTH, _LEAST_STRENGTH = 5.5, 1.8
_MIXTURE_GAIN = 4e-3  # nats a site
_DISCOUNT = 0.8  # the power of the sites that share a draw of noise, by which evidence falls


def choose_model(
    image: Observation, classes: int | None, fitter: Fitter, effects: Effects
) -> Model:
    """Fit the simplest model that the image bears out. `classes` is counted if None."""
    fitter.settings.report(Progress("Fitting", 0.0))
    part = fitting_part(image, fitter.settings.threads)
    check_variety(part, classes or 1)
    if fitter.gaussian and (bands := fewer_bands(part, classes)) is not None:
        image = replace(image, projection=bands)
        part = fitting_part(image, fitter.settings.threads)
    survey = Survey.of(part, classes, fitter, effects)
    model = None
    if effects.shading or effects.partial_volume or survey.troubled:
        model = _untidy(image, classes, survey, fitter, effects)
    if model is None:
        model = replace(_by_likelihood(survey, effects), projection=image.projection)
    if model.projection is not None and not image.guided:  # its first column is the mean channel
        noise: Any = model.noise
        order = class_order(noise, slice(1))
        abundance = None if model.abundance is None else model.abundance[order]
        model = replace(model, noise=noise.reordered(order), abundance=abundance)
    return model


def _untidy(
    image: Observation, classes: int | None, survey: Survey, fitter: Fitter, effects: Effects
) -> Model | None:
    """A model with shading or partial volume, or None if the image has neither."""
    if effects.shading is False and effects.partial_volume is False:
        return None
    settings, by_peaks = fitter.settings, classes is None and survey.blurred
    settings.report(Progress("Fitting", 0.3))
    count = count_by_peaks(Sample(survey.part)) if by_peaks else survey.classes
    whole = image
    if survey.blurred and count <= survey.classes and effects.partial_volume is not False:
        image = along_classes(image, survey.scout.noise.means)
    overview, fit = _flattened(image, count, survey, effects)
    shaded = replace(image, shading=fit.shading and overview.in_image(fit))
    if (
        by_peaks
        and shaded.shading
        and (recount := count_by_peaks(Sample(mosaic(shaded, _BLENDING_SITES)))) != count
    ):
        return _untidy(whole, recount, replace(survey, classes=recount), fitter, effects)
    if effects.partial_volume or (
        effects.partial_volume is None and fit.profile.gaps.mean() > _APART
    ):
        blended = _blended(shaded, fit.profile, survey, effects)
        if blended is not None:
            return blended
    if shaded.shading is None:
        return None
    part = fitting_part(shaded, settings.threads)
    flatter = Survey.of(part, classes, fitter, effects, limits=survey.limits)
    if classes is None and flatter.classes < count:  # the others had stood in for the shading
        return _untidy(
            whole, None, replace(survey, classes=flatter.classes, blurred=False), fitter, effects
        )
    model = _by_likelihood(flatter, effects)
    return replace(model, projection=image.projection, shading=shaded.shading)


def _flattened(
    image: Observation, classes: int, survey: Survey, effects: Effects
) -> tuple[Overview, Any]:
    """The classes on an overview, with its shading if that is wanted or explains enough."""
    settings = survey.fitter.settings
    limits = survey.limits if image.projection is None else UNLIMITED
    overview = Overview(image, limits, settings.seed, survey.reach)
    fit = overview.flatten(classes, settings, shaded=effects.shading is not False)
    if effects.shading or (effects.shading is None and overview.explained(fit) > _SHADED):
        return overview, overview.with_contrast(fit)
    return overview, replace(fit, shading=None)


def _blended(
    image: Observation, profile: Profile, survey: Survey, effects: Effects
) -> Model | None:
    """A model with partial volume, or None if edges are sharp and it was not asked for."""
    search, settings = survey.fitter.search, survey.fitter.settings
    sample = Sample(mosaic(image, _BLENDING_SITES // min(image.channels, 3), settings.threads))
    values, known = sample.image.values()
    values[~known] = profile.levels[0]
    sketcher, classes = Sketcher(sample.image, known, settings.seed), len(profile.levels)
    floor = sample.histogram.resolution(classes)
    for _ in range(3):
        labels = sketcher.labels(values, profile)
        profile = Profile.of(values, labels, profile.levels, floor)
    if not effects.partial_volume and symptoms.edge_blur(sample.grid, labels) < symptoms.BLURRED:
        return None
    like = (
        survey.defects if image.channels == survey.part.channels else Survey.blank(image.channels)
    )
    if image.channels == 1:
        noise = blending.graded(sample.histogram, profile, like, free=effects.mixture is not False)
    else:
        pure = Gaussian.blank(
            classes, values[known], floor, shared=survey.fitter.noise != "gaussian"
        )
        noise = blending.mixed_colours(values, labels, pure, like)
    smoothing = search.first()
    if search.beta is None:
        strength = _FULL_STRENGTH * blending.separation(noise, profile.sizes) ** 2
        smoothing = search.with_strength(smoothing, max(strength, _LEAST_STRENGTH))
    # A strong prior favours the common classes by itself; a weak one needs to be told.
    untold = max(1 - search.strength(smoothing) / _FULL_STRENGTH, 0)
    order = np.arange(classes) if image.guided else np.argsort(noise.means.mean(axis=1))
    rarity = -untold * np.log((profile.sizes[order] + 1) / (profile.sizes.max() + 1))
    return Model(
        noise.reordered(order),
        smoothing,
        projection=image.projection,
        shading=image.shading,
        evidence=_evidence(survey) if effects.correlated else 1.0,
        abundance=rarity if image.atlas is None else None,
    )


def _by_likelihood(survey: Survey, effects: Effects) -> Model:
    """Classes with sharp edges, fitted to the end."""
    fitter = survey.fitter
    trial = fitter.polish(survey.scout, survey.independent)
    if effects.mixture is not False:
        trial = _with_free_shapes(trial, fitter, forced=bool(effects.mixture))
    model = fitter.finish(trial)
    if effects.correlated is False:
        return model
    if survey.reach == 1 and survey.troubled:
        survey = replace(survey, correlation=survey.correlation_of(trial))
    if effects.correlated or survey.reach > 1 or survey.correlation > 2 * symptoms.CORRELATED:
        model = replace(model, evidence=_evidence(survey))
    return model


def _evidence(survey: Survey) -> float:
    axes = sum(length > 1 for length in survey.part.shape)
    sharing = survey.sharing if survey.reach > 1 else (1 + 2 * survey.correlation) ** axes
    return float(min(sharing**-_DISCOUNT, 0.999))


def _with_free_shapes(trial: Trial[Any], fitter: Fitter, *, forced: bool) -> Trial[Any]:
    """Give each class three components, if its values are not Gaussian and that predicts better."""
    noise, labels = Mixture.of(trial.noise), trial.chain.labels
    classes = len(noise.means)
    if not forced:
        scores = symptoms.residuals(trial.sample.grid, labels, classes)
        if not symptoms.misshapen(scores, labels, classes):
            return trial
    freer = trial.with_noise(noise.split())
    for _ in range(3):
        freer.refit(4, steps=5)
    if not forced and merit(freer) < merit(trial) + _MIXTURE_GAIN:
        return trial
    fitter.tune(freer)
    freer.refit(4, steps=5)
    return freer
