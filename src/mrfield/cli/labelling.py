"""The outputs and the report that all commands with a label result share."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import mrfield
from mrfield.cli.destinations import FIGURE_SUFFIXES, ArrayOutput, DocumentOutput, Output
from mrfield.cli.jobs import Job, Outcome


def label_outputs(
    labels: ArrayOutput, probabilities: Path | None, uncertainty: Path | None, figure: Path | None
) -> list[Output]:
    """The outputs whose products `label_outcome` provides."""
    return [
        labels,
        ArrayOutput("probabilities", probabilities, channels=True),
        ArrayOutput("uncertainty", uncertainty),
        DocumentOutput("figure", figure, FIGURE_SUFFIXES),
    ]


def label_outcome(job: Job, result: mrfield.Segmentation) -> Outcome:
    """The products, report and summary of a labelling."""

    def draw(path: Path) -> None:
        title = job.scan.path.name if job.scan.path else None
        upright = job.scan.format == "nifti"
        mrfield.plots.segmentation_figure(
            job.scan.data, result, **job.geometry, upright=upright, title=title
        ).savefig(path)

    sizes = _sizes(job, result)
    diagnostics = result.diagnostics
    ending = "converged" if diagnostics.converged else "did not converge"
    shares = ", ".join(f"{size['class']}: {size['share']:.1%}" for size in sizes)
    return Outcome(
        products={
            "labels": lambda: result.labels,
            "probabilities": lambda: result.probabilities,
            "uncertainty": lambda: result.uncertainty,
            "figure": draw,
            "model": result.model.save,
        },
        report=f"{result.model}\n{ending} in {diagnostics.sweeps} sweeps; labels {shares}",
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

    counts = {int(k): int(np.count_nonzero(result.labels == k)) for k in result.classes}
    cell, total = float(np.prod(job.scan.spacing or 1)), sum(counts.values())
    return [
        {"class": label, "sites": count, "size": count * cell, "share": count / total}
        for label, count in counts.items()
    ]
