"""Choosing the model: flat classes in independent noise, and whatever more the image shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from mrfield.learning import blending, symptoms
from mrfield.learning.counting import CROWDED, count_by_peaks
from mrfield.learning.fit import Fitter, class_order, closest_pair, fitting_part, merit
from mrfield.learning.fitted import Model
from mrfield.learning.flatten import Flattener
from mrfield.learning.overview import Overview
from mrfield.learning.patches import mosaic
from mrfield.learning.projection import along_classes
from mrfield.learning.sketch import Profile, Sketcher
from mrfield.learning.survey import Effects, Survey
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Gaussian, Mixture
from mrfield.model.noise.base import Table
from mrfield.model.noise.mixture import UNLIMITED
from mrfield.model.observation import Observation
from mrfield.progress import Progress

_SHADED = 0.03  # of the variance within classes
_APART = 1.9  # deviations between classes; nearer, noise hides what blur does to a boundary
_BLENDING_SITES = 1 << 17
_FULL_STRENGTH = 5.5
_LEAST_STRENGTHS = (1.8, 4.0)  # for thin classes and for thick ones
_PLACED_BY_DATA = (0.3, 0.5)  # separations, from wholly to no longer
_MIXTURE_GAIN = 4e-3  # nats a site
_FEW_OUTLIERS = 0.01
_DISCOUNT = 0.8  # the power of the sites that share a draw of noise, by which evidence falls
_MOST_UNDER_SHADING = 6  # classes that are tried in turn


def choose_model(
    image: Observation, part: Observation, classes: int | None, fitter: Fitter, effects: Effects
) -> Model:
    """The simplest model that `image` bears out. `part` is its `fitting_part`."""
    survey = Survey.of(part, classes, fitter, effects)
    fitter.settings.report(Progress("Fitting", 0.3))
    model = None
    if classes is None and survey.blurred:
        model = _untidy(image, _peaks(image, survey, effects), survey, effects)
    elif classes is None:
        model = _fewer_under_shading(image, survey, effects)
    if model is None and (effects.shading or effects.partial_volume or survey.findings.troubled):
        model = _untidy(image, survey.classes, survey, effects)
    if model is None:
        model = _by_likelihood(image, survey, effects)
    if model.projection is not None and not image.guided:  # its first column is the mean channel
        order = class_order(model.noise, slice(1))
        abundance = None if model.abundance is None else model.abundance[order]
        model = replace(model, noise=model.noise.reordered(order), abundance=abundance)
    return model


def _peaks(image: Observation, survey: Survey, effects: Effects) -> int:
    """The number of classes of an image with blurred edges, once any shading is out of the way."""
    count = count_by_peaks(survey.part)
    if effects.shading is False:
        return count
    # A field that is fitted beside too few classes would soak up the others.
    shaded, _ = _flattened(image, max(count, len(image.shape)), survey, effects)
    return count_by_peaks(mosaic(shaded, _BLENDING_SITES)) if shaded.shading else count


def _fewer_under_shading(image: Observation, survey: Survey, effects: Effects) -> Model | None:
    """A model with fewer classes than were counted, if the others had stood in for shading."""
    suspect = survey.findings.troubled or closest_pair(survey.scout.noise) < CROWDED
    if effects.shading is False or not suspect:
        return None
    for classes in range(2, min(survey.classes, _MOST_UNDER_SHADING + 1)):
        shaded, _ = _flattened(image, classes, survey, effects)
        if shaded.shading is not None:
            flatter = _resurveyed(shaded, classes, survey, effects)
            if not flatter.findings.troubled:
                return _untidy(image, classes, survey, effects)
    return None


def _untidy(image: Observation, classes: int, survey: Survey, effects: Effects) -> Model | None:
    """A model with shading or partial volume, or None if the image has neither."""
    if effects.shading is False and effects.partial_volume is False:
        return None
    if survey.blurred and classes <= survey.classes and effects.partial_volume is not False:
        image = along_classes(image, survey.scout.noise.means)
    image, profile = _flattened(image, classes, survey, effects)
    if effects.partial_volume or (effects.partial_volume is None and profile.gaps.mean() > _APART):
        blended = _blended(image, profile, survey, effects)
        if blended is not None:
            return blended
    if image.shading is None and classes == survey.classes:
        return None
    return _by_likelihood(image, _resurveyed(image, classes, survey, effects), effects)


def _resurveyed(image: Observation, classes: int, survey: Survey, effects: Effects) -> Survey:
    part = fitting_part(image, survey.fitter.settings.threads)
    return Survey.of(part, classes, survey.fitter, effects, survey.limits)


def _flattened(
    image: Observation, classes: int, survey: Survey, effects: Effects
) -> tuple[Observation, Profile]:
    """The image with its shading, if that is wanted or explains enough, and its classes."""
    settings = survey.fitter.settings
    overview = Overview(image, survey.limits, survey.reach)
    flattener = Flattener(overview, classes, settings.seed)
    fit = flattener.fit(settings.threads, shaded=effects.shading is not False)
    if effects.shading or (effects.shading is None and flattener.explained(fit) > _SHADED):
        fit = flattener.with_contrast(fit)
        return replace(image, shading=flattener.in_image(fit)), fit.profile
    return image, fit.profile


def _blended(
    image: Observation, profile: Profile, survey: Survey, effects: Effects
) -> Model | None:
    """A model with partial volume, or None if edges are sharp and it was not asked for."""
    fitter, classes = survey.fitter, len(profile.levels)
    sites = _BLENDING_SITES // min(image.channels, 3)
    part, like = _without_outliers(mosaic(image, sites, fitter.settings.threads), survey, effects)
    sample = Sample(part)
    values, known = sample.image.values()
    values[~known] = profile.levels[0]
    sketcher = Sketcher(sample.image, known, fitter.settings.seed)
    floor = sample.histogram.resolution(classes)
    for _ in range(3):
        labels = sketcher.labels(values, profile)
        profile = Profile.of(values, labels, profile.levels, floor)
    if not effects.partial_volume and symptoms.edge_blur(sample.grid, labels) < symptoms.BLURRED:
        return None
    if image.channels == 1:
        noise = blending.graded(sample.histogram, profile, like, free=effects.mixture is not False)
    else:
        pure = Gaussian.blank(classes, values[known], floor, shared=fitter.noise != "gaussian")
        noise = blending.mixed_colours(values, labels, pure, like, free=bool(effects.mixture))
    order = np.arange(classes) if image.guided else np.argsort(noise.means.mean(axis=1))
    model = _with_prior(
        noise.reordered(order), profile.sizes[order], profile.thickness.min(), fitter
    )
    return replace(
        model,
        projection=image.projection,
        shading=image.shading,
        evidence=_evidence(survey, survey.findings) if effects.correlated else 1.0,
        abundance=model.abundance if image.atlas is None else None,
    )


def _without_outliers(
    part: Observation, survey: Survey, effects: Effects
) -> tuple[Observation, Mixture]:
    """`part` without its hot sites, and a mixture that holds its clipping and its outliers."""
    found = survey.fitter.defects or Mixture.blank(part.channels)
    if not found.outliers:
        return part, found
    values, known = part.values()
    hot, share = symptoms.hot_sites(part), found.outliers
    if share < _FEW_OUTLIERS and not effects.outliers:  # the classes' tails take the milder ones
        share = np.count_nonzero(hot) / np.count_nonzero(known)
    span = np.ptp(values[known], axis=0)
    like = replace(Mixture.blank(part.channels), limits=found.limits, outliers=share)
    return symptoms.without(part, hot), replace(like, span=np.where(span > 0, span, 1))


def _with_prior(noise: Mixture, sizes: Table, thickness: float, fitter: Fitter) -> Model:
    """Smoothing to suit partial volume. Prediction would overdo it, since blur is predictable."""
    search, smoothing = fitter.search, fitter.search.first()
    if search.beta is None:
        apart = blending.separation(noise, sizes)
        # Where the data place the boundaries, more smoothing only clears specks from thick classes.
        clearing = thickness * np.interp(apart, _PLACED_BY_DATA, (1, 0))
        least = float(np.interp(clearing, (0, 1), _LEAST_STRENGTHS))
        strength = _FULL_STRENGTH * apart**2
        smoothing = search.with_strength(smoothing, max(strength, least))
    # A strong prior favours the common classes by itself; a weak one needs to be told.
    untold = max(1 - search.strength(smoothing) / _FULL_STRENGTH, 0)
    return Model(noise, smoothing, abundance=-untold * np.log((sizes + 1) / (sizes.max() + 1)))


def _by_likelihood(image: Observation, survey: Survey, effects: Effects) -> Model:
    """Classes with sharp edges, fitted to the end."""
    trial, findings = survey.polished(), survey.findings
    if findings.troubled or findings.misshapen:
        findings = trial.findings()
    if effects.outliers is None and survey.limits != UNLIMITED and findings.misshapen:
        trial = _with_outliers_at_limits(trial, survey.fitter)
    if effects.mixture or (effects.mixture is None and findings.misshapen):
        trial = _with_free_shapes(trial, survey.fitter, forced=bool(effects.mixture))
    shown = survey.reach > 1 or findings.near > 2 * symptoms.CORRELATED
    correlated = shown if effects.correlated is None else effects.correlated
    return replace(
        survey.fitter.finish(trial),
        projection=image.projection,
        shading=image.shading,
        evidence=_evidence(survey, findings) if correlated else 1.0,
    )


def _evidence(survey: Survey, findings: symptoms.Findings) -> float:
    axes = sum(length > 1 for length in survey.part.shape)
    sharing = survey.sharing if survey.reach > 1 else (1 + 2 * findings.near) ** axes
    return float(min(sharing**-_DISCOUNT, 0.999))


def _with_outliers_at_limits(trial: Trial[Any], fitter: Fitter) -> Trial[Any]:
    """Take the piles at the limits for salt and pepper, if that predicts better."""
    low, high = trial.sample.histogram.values[[0, -1], 0]
    salted = trial.with_noise(replace(trial.noise, outliers=0.02, span=high - low))
    fitter.tune(salted)
    salted.refit(12, precision=0.005)
    return salted if merit(salted) > merit(trial) + 3 * _MIXTURE_GAIN else trial


def _with_free_shapes(trial: Trial[Any], fitter: Fitter, *, forced: bool) -> Trial[Any]:
    """Give each class three components, if that predicts better."""
    freer = trial.with_noise(Mixture.of(trial.noise).split())
    binned = trial.sample.image.channels == 1
    freer.refit(12 if binned else 6, steps=5 if binned else 1)
    if not forced and merit(freer) < merit(trial) + _MIXTURE_GAIN:
        return trial
    fitter.tune(freer)
    freer.refit(4, steps=5 if binned else 1)
    return freer
