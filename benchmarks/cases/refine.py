"""Refining pixel classifiers, and the coverage of the intervals of class areas."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs
from benchmarks.measure import timed
from benchmarks.peers.expansion import alpha_expansion
from benchmarks.scores import error

BETAS = (0.5, 1, 1.5, 2, 3, 4, 6, 8)


@case
def indian_pines(bench: Bench) -> None:
    """Refine pixel classifiers trained on 10% of the labels, against tuned alpha-expansion."""
    bands = np.load(bench.data("indian_pines/scene.npz"))["image"].astype(float)
    truth = mrfield.io.read(bench.data("indian_pines/scene_truth.png"), indices=True).data
    features = (bands - bands.mean(axis=(0, 1))) / bands.std(axis=(0, 1))
    trained = _training_sites(truth)
    scored = (truth > 0) & ~trained
    for name, classifier in _classifiers().items():
        classifier.fit(features[trained], truth[trained])
        rows = classifier.predict_proba(features.reshape(truth.size, -1))
        _compare(bench, name, rows.reshape(*truth.shape, -1), truth, scored)


def _classifiers() -> dict[str, Any]:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    return {
        "random forest": RandomForestClassifier(100, random_state=0),
        "SVM": CalibratedClassifierCV(SVC(C=100), cv=2),
        "logistic regression": LogisticRegression(C=10, max_iter=2000),
    }


def _training_sites(truth: NDArray[Any]) -> NDArray[np.bool_]:
    rng, chosen = np.random.default_rng(0), np.zeros(truth.shape, bool)
    for label in range(1, truth.max() + 1):
        sites = np.flatnonzero(truth == label)
        chosen.flat[rng.choice(sites, max(round(len(sites) / 10), 2), replace=False)] = True
    return chosen


def _compare(
    bench: Bench, name: str, probabilities: NDArray[Any], truth: NDArray[Any], scored: NDArray[Any]
) -> None:
    def wrong(labels: NDArray[Any]) -> float:
        return error(labels[scored], truth[scored])

    alone = wrong(probabilities.argmax(axis=-1) + 1)
    result, seconds = timed(partial(mrfield.refine, probabilities), 1)
    refined = wrong(result.labels + 1)
    bench.figure(f"{name}: error", alone, "%")
    bench.figure(f"{name}: error refined", refined, "%", at_most=alone / 2)
    bench.figure(f"{name}: time to refine", seconds, "s")
    with bench.optional("alpha-expansion"):
        cost = -np.log(np.maximum(probabilities, 1e-3))
        tuned = min(wrong(alpha_expansion(cost, beta)) for beta in BETAS)
        bench.figure(f"{name}: error of tuned alpha-expansion", tuned, "%", at_least=refined)


@case
def area_intervals(bench: Bench) -> None:
    """How often the 90% interval of a class's area holds the truth, over 40 images of each kind."""
    makers = {
        "simulate": lambda seed, k: mrfield.simulate((128, 128), k, noise=0.5, rng=seed),
        "blob": lambda seed, k: noisy_blobs((128, 128), k, grain=5, noise=0.7, seed=seed),
    }
    for name, make in makers.items():
        held: list[bool] = []
        for seed in range(40):
            classes = 2 + seed % 3
            image, truth = make(seed, classes)
            measured = mrfield.segment(image, classes).measure()
            areas = np.bincount(truth.ravel(), minlength=classes + 1)[1:]
            held.extend((measured.lower <= areas) & (areas <= measured.upper))
        bench.figure(f"coverage on {name} images", np.mean(held), "%", at_least=0.8, at_most=0.97)
