"""The outputs and the report that all commands with a label result share."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import mrfield
from mrfield.cli.destinations import FIGURE_SUFFIXES, ArrayOutput, DocumentOutput, Output
from mrfield.cli.jobs import Job, Outcome
from mrfield.cli.options import Inference


def label_outputs(
    labels: ArrayOutput,
    probabilities: Path | None,
    uncertainty: Path | None,
    figure: Path | None,
    inference: Inference = Inference(),
) -> list[Output]:
    """The outputs whose products `label_outcome` provides, if `inference` can give them."""
    if inference.keywords():
        chosen = mrfield.inference.Estimator.of(**inference.keywords())
        if (probabilities or uncertainty) and not chosen.has_marginals:
            wanted = "--probabilities" if probabilities else "--uncertainty"
            fast = chosen.method == "fast"
            cause = "--method fast" if fast else f"--estimator {chosen.name}"
            cure = "another method" if fast else "--estimator mpm"
            raise ValueError(f"{cause} gives no probabilities, so {wanted} needs {cure}")
    return [
        labels,
        ArrayOutput("probabilities", probabilities, channels=True),
        ArrayOutput("uncertainty", uncertainty),
        DocumentOutput("figure", figure, FIGURE_SUFFIXES),
    ]


def label_outcome(job: Job, result: mrfield.Segmentation) -> Outcome:
    """The products, report and summary of a labelling."""
    if job.run:
        job.run.complete(result, job.scan)

    def draw(path: Path) -> None:
        title = job.scan.path.name if job.scan.path else ""
        image, shown, geometry = job.scan.data, result, job.geometry
        if middle := getattr(result, "middle", None):
            (image, shown), title = middle(), f"{title}, central block"
            geometry["channel_axis"] = None if job.scan.channel_axis is None else -1
        upright = job.scan.format == "nifti"
        figure = mrfield.plots.segmentation_figure(
            image, shown, **geometry, upright=upright, title=title
        )
        figure.savefig(path)

    sizes = _sizes(job, result)
    diagnostics = result.diagnostics
    ending = "converged" if diagnostics.converged else "did not converge"
    effort = f"{ending} in {diagnostics.sweeps} sweeps; " if diagnostics.sweeps > 1 else ""
    shares = ", ".join(f"{size['class']}: {size['share']:.1%}" for size in sizes)
    return Outcome(
        products={
            "labels": lambda: result.labels,
            "probabilities": lambda: result.probabilities,
            "uncertainty": lambda: result.uncertainty,
            "figure": draw,
            "measurement": lambda path: result.measure().save(path),
            "model": lambda path: result.model.save(path),
        },
        report=f"{result.model}\n{effort}labels {shares}",
        summary={
            "shape": job.scan.shape,
            "spacing": job.scan.spacing,
            "unit": job.scan.unit,
            "classes": sizes,
            "model": result.model.to_dict(),
            "diagnostics": asdict(diagnostics),
        },
        rows=[size | {"unit": job.scan.unit, "converged": diagnostics.converged} for size in sizes],
        notes=result.notes,
    )


def _sizes(job: Job, result: mrfield.Segmentation) -> list[dict[str, Any]]:
    import numpy as np

    counts = dict(zip(result.classes.tolist(), result.counts, strict=True))
    cell, total = float(np.prod(job.scan.spacing or 1)), sum(counts.values())
    return [
        {"class": label, "sites": count, "size": count * cell, "share": count / total}
        for label, count in counts.items()
    ]
