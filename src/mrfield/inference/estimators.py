"""One entry to every estimator of a label field."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.annealing import anneal, icm
from mrfield.inference.cuts import cut
from mrfield.inference.exact import exact_map, exact_posterior
from mrfield.inference.fast import fast_mpm
from mrfield.inference.independent import cheapest_labels, independent_marginals
from mrfield.inference.posterior import EXACT, Estimate, Posterior
from mrfield.inference.sampling import SAMPLERS, SAMPLING_METHODS, sample_posterior
from mrfield.inference.settings import Settings
from mrfield.model.energy import Energy

__all__ = ["METHODS", "Estimate", "Estimator"]

_MARGINAL_METHODS = (*SAMPLING_METHODS, "exact")
METHODS = {  # each estimator's algorithms, the default first
    "mpm": (*_MARGINAL_METHODS, "fast"),
    "tpm": (*_MARGINAL_METHODS, "fast"),
    "map": ("cut", "anneal", "icm", "exact"),
    "ml": ("exact",),
}
_SEARCHES = {"cut": cut, "anneal": anneal, "icm": icm, "fast": fast_mpm}
_COUNTS_SWEEPS = (*SAMPLING_METHODS, "anneal", "icm", "fast")
_RUNS_ON_GPU = ("auto", *SAMPLERS, "anneal", "icm")


@dataclass(frozen=True)
class Estimator:
    """A checked choice of estimator and algorithm. Call it on an energy."""

    name: str
    method: str

    @classmethod
    def of(
        cls,
        estimator: str = "mpm",
        method: str | None = None,
        *,
        tolerance: float | None = None,
        max_sweeps: int | None = None,
        device: str = "cpu",
    ) -> "Estimator":
        """Check the user's options against each other, before any work is done."""
        methods = METHODS[checks.choice("estimator", estimator, METHODS)]
        method = methods[0] if method is None else method
        checks.choice(f"with estimator={estimator!r}, method", method, methods)
        chosen = "estimator='ml'" if estimator == "ml" else f"method={method!r}"
        if method not in SAMPLING_METHODS:
            checks.unused(f"with {chosen}, which has no Monte Carlo error", tolerance=tolerance)
        if method not in _COUNTS_SWEEPS:
            checks.unused(f"with {chosen}, which makes no sweeps", max_sweeps=max_sweeps)
        if device == "cuda" and method not in _RUNS_ON_GPU:
            others = [repr(name) for name in methods if name in _RUNS_ON_GPU]
            advice = f"; on the GPU use method={' or '.join(others)}" if others else ""
            raise ValueError(f"{chosen} runs only on the CPU, not with device='cuda'{advice}")
        return cls(estimator, method)

    @property
    def has_marginals(self) -> bool:
        """Whether an estimate comes with probabilities."""
        return self.name in ("mpm", "tpm") and self.method in _MARGINAL_METHODS

    def __call__(
        self,
        energy: Energy,
        settings: Settings | None = None,
        levels: NDArray[np.float64] | None = None,
    ) -> Estimate:
        """Estimate the labels. `levels` holds each label's value where labels have an order."""
        settings = settings or Settings.of()
        values = _checked_levels(levels, energy.classes) if self.name == "tpm" else None
        alone = not np.ptp(energy.pair_costs) or energy.lattice.sites == 1
        if self.has_marginals:
            posterior = self._posterior(energy, settings, alone)
            if values is not None and energy.classes > 2:  # with two, TPM is MPM
                labels = posterior.nearest_to_mean(values, energy, settings.threads)
            elif alone:  # float32 marginals can tie where the costs do not
                labels = cheapest_labels(energy, settings.threads)
            else:
                labels = posterior.modes(settings.threads)
            return Estimate(labels, posterior.marginals, posterior.diagnostics)
        if self.method == "fast" and energy.classes > 2:
            raise ValueError(f"method='fast' is for two labels, not {energy.classes}")
        if alone or self.name == "ml":
            return Estimate(cheapest_labels(energy, settings.threads), None, EXACT)
        if self.method == "exact":
            return Estimate(exact_map(energy, settings.report), None, EXACT)
        return _SEARCHES[self.method](energy, settings)

    def _posterior(self, energy: Energy, settings: Settings, alone: bool) -> Posterior:
        if alone:
            return Posterior(independent_marginals(energy, settings.threads), EXACT)
        if self.method == "exact":
            marginals = exact_posterior(energy, settings.report).marginals
            return Posterior(marginals.astype(np.float32), EXACT)
        return sample_posterior(energy, settings, self.method)


def _checked_levels(levels: NDArray[np.float64] | None, classes: int) -> NDArray[np.float64]:
    if levels is None:
        raise ValueError(
            "estimator='tpm' rounds a mean, which needs classes that have an order, and these "
            "have none; use estimator='mpm'"
        )
    values = checks.real_array("levels", levels).astype(np.float64)
    if values.shape != (classes,) or not np.isfinite(values).all():
        raise ValueError(f"levels must be {classes} finite numbers, one for each label: {values}")
    if len(np.unique(values)) < classes:
        raise ValueError(f"estimator='tpm' cannot tell apart classes of one level: {values}")
    return values
