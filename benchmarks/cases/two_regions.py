"""Two regions that differ in mean or in variance, by Mumford-Shah and by `segment`."""

from functools import partial

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs, white_noise
from benchmarks.measure import timed
from benchmarks.peers.chan_vese import chan_vese_labels
from benchmarks.scores import error

SHAPE, GRAIN = (512, 512), 16
TUNED_MU = 0.03


@case
def two_means(bench: Bench) -> None:
    """Means 0 and 1 in noise of sd 1, against tuned chan_vese."""
    image, truth = noisy_blobs(SHAPE, 2, GRAIN, noise=1)
    result, seconds = timed(partial(mrfield.mumford_shah, image))
    given, given_seconds = timed(partial(mrfield.mumford_shah, image, nu=result.nu))
    theirs, peer_seconds = timed(partial(chan_vese_labels, image, TUNED_MU), 2)
    bench.figure("mumford_shah error", error(result.labels, truth), "%", at_most=0.0126)
    bench.figure("mumford_shah time", seconds, "s")
    bench.figure("mumford_shah error, nu given", error(given.labels, truth), "%")
    bench.figure("mumford_shah time, nu given", given_seconds, "s")
    bench.figure("chan_vese error", error(theirs, truth), "%")
    bench.figure("chan_vese time", peer_seconds, "s")
    bench.figure("speed against chan_vese", peer_seconds / seconds, "x", at_least=4)
    bench.figure("speed with nu given", peer_seconds / given_seconds, "x", at_least=10)
    labels = mrfield.segment(image, classes=2).labels
    bench.figure("segment error", error(labels, truth), "%", at_most=0.011)


@case
def two_variances(bench: Bench) -> None:
    """The same regions with mean 0, and sd 1 and 2."""
    _, truth = noisy_blobs(SHAPE, 2, GRAIN, noise=1)
    image = truth * white_noise(SHAPE)
    result, seconds = timed(partial(mrfield.mumford_shah, image))
    bench.figure("mumford_shah error", error(result.labels, truth), "%", at_most=0.015)
    bench.figure("mumford_shah time", seconds, "s")
    labels = mrfield.segment(image, classes=2).labels
    bench.figure("segment error", error(labels, truth), "%", at_most=0.012)
