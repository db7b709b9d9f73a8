"""The options that say how inference runs."""

from dataclasses import dataclass
from typing import Self

from mrfield import checks
from mrfield.inference.chain import Chain, check_device
from mrfield.model.energy import Energy
from mrfield.progress import Reporter, ignore

_PATIENT_SITES, _MOST_PATIENCE = 1 << 18, 8


@dataclass(frozen=True)
class Settings:
    """Checked options. Make them from a user's arguments with `Settings.of`.

    Attributes
    ----------
    tolerance
        Sampling stops once `Diagnostics.error` is this small.
    max_sweeps
        It stops here at the latest, burn-in included.
    polish
        Whether to go past the tolerance on small images, where that costs milliseconds.
    patient
        Whether a small image that has not converged may go past the default `max_sweeps`.
    """

    tolerance: float = 0.08
    max_sweeps: int = 2000
    polish: bool = True
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    report: Reporter = ignore
    patient: bool = False

    @classmethod
    def of(
        cls,
        *,
        tolerance: float | None = None,
        max_sweeps: int | None = None,
        rng: checks.RandomOption = 0,
        threads: int | None = None,
        device: str = "cpu",
        report: Reporter = ignore,
    ) -> Self:
        """Check the options and fill in their defaults."""
        return cls(
            cls.tolerance if tolerance is None else checks.real_number("tolerance", tolerance),
            cls.max_sweeps
            if max_sweeps is None
            else checks.whole_number("max_sweeps", max_sweeps, 1),
            tolerance is None,
            checks.seed_from(rng),
            checks.thread_count(threads),
            check_device(device),
            report,
            max_sweeps is None,
        )

    def sweep_limit(self, sites: int) -> int:
        """Where a sampler stops at the latest, on a lattice of this many sites."""
        if not self.patient or self.max_sweeps != Settings.max_sweeps:
            return self.max_sweeps
        return self.max_sweeps * min(max(_PATIENT_SITES // sites, 1), _MOST_PATIENCE)

    def chain(self, energy: Energy) -> Chain:
        """A new chain that runs as these settings say."""
        return Chain(energy, seed=self.seed, threads=self.threads, device=self.device)
