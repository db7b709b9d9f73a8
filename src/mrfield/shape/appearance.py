"""What object and background look like, as evidence from -1 (background) to 1 (object)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.model.noise import Gaussian
from mrfield.shape.curves import Mask, Reals
from mrfield.shape.view import View, filtered

Codes = NDArray[np.intp]

_GREYS, _COLOURS = 16, 32
_SAMPLE = 2000
_PALETTE_ROUNDS = 3
RESOLUTION = 0.03  # of a channel's deviation
_FENCE = 2  # ranges of the usual values, past which a value is wild
_MOST_CHANNELS = 6
_OUTLYING = 20  # deviations, past which values count alike
_STRANGE = 10  # deviations
_GLARING = 3  # deviations; more would let one glaring speck draw every guess
_MOST_FEATURES = 3


@dataclass(frozen=True, eq=False)
class Palette:
    """Gaussians that between them cover an image's values. Each region is a mixture of them."""

    centre: Reals
    scale: Reals
    axes: Reals | None  # principal ones, where channels are too many for full covariances
    noise: Gaussian

    @classmethod
    def of(cls, values: Reals, generator: np.random.Generator) -> Self:
        """Fit values of shape (n, channels)."""
        sample = values[generator.integers(len(values), size=_SAMPLE)]
        centre, scale = robust_scale(sample)
        sample = standardised(sample, centre, scale)
        axes = None
        if len(scale) > _MOST_CHANNELS:
            axes = _whitening(sample, floor=1.0)[:, :_MOST_CHANNELS]
            sample = sample @ axes
        channels = sample.shape[1]
        count = _GREYS if channels == 1 else _COLOURS
        resolution = np.full(channels, RESOLUTION)
        codes = _seeded_clusters(sample, count, generator)
        noise = Gaussian.blank(int(codes.max()) + 1, sample, resolution, shared=False)
        for _ in range(_PALETTE_ROUNDS):
            noise = noise.refit(sample, (codes == np.arange(len(noise.means))[:, None]).T * 1.0)
            codes = noise.likeliest(sample)
        # One wide Gaussian takes the values that are like none of these, such as an occluder's.
        means = np.vstack([noise.means, np.zeros(channels)])
        covariances = np.concatenate([noise.covariances, [_STRANGE**2 * np.eye(channels)]])
        return cls(centre, scale, axes, Gaussian(means, covariances))

    def __len__(self) -> int:
        return len(self.noise.means)

    def codes(self, view: View) -> Codes:
        """Each cell's likeliest Gaussian, and one past the last where there are no data."""
        codes = self.nearest(view.values.reshape(-1, len(self.scale)))
        return np.where(view.known, codes.reshape(view.shape), len(self))

    def nearest(self, values: Reals) -> Codes:
        """Each value's likeliest Gaussian."""
        plain = standardised(values, self.centre, self.scale)
        return self.noise.likeliest(plain if self.axes is None else plain @ self.axes)


def robust_scale(values: Reals) -> tuple[Reals, Reals]:
    """Each channel's mean and deviation, which a few wild values do not move."""
    low, high = np.quantile(values, [0.02, 0.98], axis=0)
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    tame = np.clip(values, low - reach, high + reach)
    scale = np.where(np.ptp(tame, axis=0) > 0, tame.std(axis=0), 0)
    return tame.mean(axis=0), np.where(scale > 0, scale, 1.0)


def standardised(values: Reals, centre: Reals, scale: Reals) -> Reals:
    """Values of shape (n, channels), in deviations from the centre."""
    by_channel = np.subtract(values.T, centre[:, None], order="C")  # long rows vectorise
    by_channel /= scale[:, None]
    return np.asarray(by_channel.clip(-_OUTLYING, _OUTLYING, out=by_channel).T)


def _whitening(values: Reals, floor: float) -> Reals:
    """The matrix that evens out the principal components, but leaves the faintest faint."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values.T)))
    return np.asarray((axes / np.sqrt(variances + floor * variances[-1] + 1e-12))[:, ::-1])


def _seeded_clusters(values: Reals, count: int, generator: np.random.Generator) -> Codes:
    """The nearest of up to `count` values that are drawn far apart, as in k-means++."""
    white = np.ascontiguousarray((values @ _whitening(values, floor=0.02)).T)
    codes, nearest = np.zeros(len(values), np.intp), np.full(len(values), np.inf)
    chosen = 0
    for code in range(count):
        squares = ((white - white[:, chosen, None]) ** 2).sum(axis=0)
        codes[squares < nearest] = code
        nearest = np.minimum(nearest, squares)
        if nearest.max() < RESOLUTION**2:
            break
        chosen = int(np.searchsorted(nearest.cumsum(), generator.random() * nearest.sum()))
    return codes


def standard_values(view: View) -> Reals:
    """A view's values, free of their units."""
    flat = view.values.reshape(view.known.size, -1)
    return standardised(flat, *robust_scale(flat[view.known.ravel()])).reshape(view.values.shape)


def levelled(view: View) -> Reals:
    """Standard values less their quadratic trend, which a membrane would flatten at its rim."""
    values = standard_values(view)
    rows, columns = np.indices(view.shape) / max(view.shape)
    terms = np.dstack([rows**i * columns**j for i in range(3) for j in range(3 - i)])
    trend = terms @ np.linalg.lstsq(terms[view.known], values[view.known])[0]
    return np.asarray((values - trend) * view.known[..., None])


def features(view: View, uneven: bool) -> Reals:
    """A few channels in which an object of unknown look may stand out, even in `uneven` light."""
    values = levelled(view) if uneven else standard_values(view)
    main = values @ _whitening(values[view.known], floor=0.005)[:, :_MOST_FEATURES]
    main = main.clip(-_GLARING, _GLARING)
    if main.shape[2] > 1:
        return np.asarray(main)
    # In a grey image, the object may differ only in its grain.
    grain = np.abs(main - filtered(main, np.ones(3)))
    return np.dstack([main, grain])


def _evidence(for_object: Reals, for_background: Reals) -> Reals:
    """The difference between the two posterior probabilities, given the two likelihoods."""
    return (for_object - for_background) / (for_object + for_background)


def evidence_of_costs(costs: Reals) -> Reals:
    """The evidence from the costs of background and object, along the last axis."""
    return np.tanh(np.nan_to_num(costs[..., 0] - costs[..., 1]) / 2)


def tally(codes: Codes, inside: Mask, trusted: Mask, colours: int) -> Reals:
    """How many trusted cells of background and of object have each code."""
    pairs = (codes + inside * (colours + 1))[trusted]
    return np.bincount(pairs, minlength=2 * colours + 2).reshape(2, -1)[:, :-1].astype(np.float64)


def evidence_table(counts: Reals) -> Reals:
    """The evidence of each code, and 0 for missing data."""
    shares = counts / (counts.sum(axis=1, keepdims=True) + 1)
    shares += 2 / (counts.sum(axis=1).min() + 1)  # a rare code says little
    return np.append(_evidence(shares[1], shares[0]), 0.0)
