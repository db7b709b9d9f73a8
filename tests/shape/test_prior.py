import numpy as np
import pytest
from drawn_shapes import claw, claws, is_simple, mallet

from mrfield import ShapePrior
from mrfield.shape import curves

KINDS = pytest.mark.parametrize("kind", ["kernel", "gaussian"])


def outline(mask):
    return curves.outline_of(mask)


@KINDS
def test_energy_ignores_pose_start_point_and_direction(kind):
    prior, points = claws(kind), outline(claw(20))
    moved = np.roll(points, 77)[::-1] * 3.7 * np.exp(2.1j) + (400 - 90j)
    energy = prior.energy(curves.as_rows(points))
    assert prior.energy(curves.as_rows(moved)) == pytest.approx(energy, rel=1e-6)
    assert prior.energy(claw(20)) == pytest.approx(energy)
    assert 3 * energy < prior.energy(mallet(0))


@KINDS
def test_mirroring_is_an_option(kind):
    shape = claw(20)
    assert claws(kind).energy(shape[::-1]) > 2 * claws(kind).energy(shape)
    both = claws(kind, mirror=True)
    assert both.energy(shape[::-1]) == pytest.approx(both.energy(shape), rel=0.05)


def test_the_kernel_prior_keeps_two_classes_apart():
    masks = [draw(seed) for draw in (claw, mallet) for seed in range(4)]
    kernel, gaussian = (ShapePrior.fit(masks, kind=kind) for kind in ("kernel", "gaussian"))

    def strays(prior):
        """How far samples lie from the nearest training shape."""
        splines = (curves.spline_through(each @ [1, 1j]) for each in prior.sample(30))
        return np.mean([kernel.distances(spline).min() for spline in splines])

    assert strays(kernel) < 0.5 * strays(gaussian)
    side = np.sign(kernel.project([claw(9), claw(10), mallet(9), mallet(10)])[:, 0])
    assert side[0] == side[1] == -side[2] == -side[3]


@KINDS
def test_samples_are_simple_varied_and_repeatable(kind):
    draws = claws(kind).sample(12, rng=3)
    assert draws.shape == (12, 256, 2)
    assert all(map(is_simple, draws))
    np.testing.assert_array_equal(draws, claws(kind).sample(12, rng=3))
    assert not np.allclose(draws[0], draws[1], atol=0.01)
    assert claws(kind).energy(draws[0]) < claws(kind).energy(mallet(0)) / 2


def test_holes_are_filled_and_lesser_parts_left_out(caplog):
    flawed = claw(0)
    flawed[50:54, 46:50], flawed[82:94, 82:94] = False, True
    np.testing.assert_array_equal(
        ShapePrior.fit({"a.png": flawed}).shapes, ShapePrior.fit([claw(0)]).shapes
    )
    assert "a.png has several parts" in caplog.text


def test_every_label_of_a_label_image_is_object():
    labels = claw(0) * np.where(np.arange(96) < 40, 1, 7)
    np.testing.assert_array_equal(ShapePrior.fit([labels]).shapes, ShapePrior.fit([claw(0)]).shapes)


@KINDS
def test_duplicates_count_once(kind):
    prior = ShapePrior.fit([claw(0), 255 * claw(0).astype("uint8"), np.rot90(claw(0))], kind=kind)
    assert prior.energy(claw(0)) < prior.energy(claw(1)) < prior.energy(mallet(0)) < np.inf
    assert len(ShapePrior.fit([claw(0)] * 3, kind=kind).shapes) == 1


@KINDS
def test_threads_and_storage_change_nothing(kind, tmp_path):
    masks, done = [claw(seed) for seed in range(3)], []
    prior = ShapePrior.fit(masks, kind=kind, mirror=True, threads=1, progress=done.append)
    ShapePrior.fit(iter(masks), kind=kind, mirror=True, threads=2).save(tmp_path / "prior")
    loaded = ShapePrior.load(tmp_path / "prior")
    assert (repr(loaded), loaded.energy(claw(9))) == (repr(prior), prior.energy(claw(9)))
    np.testing.assert_array_equal(loaded.sample(3), prior.sample(3))
    assert done[-1].fraction == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version is 2"),
        ({"format": "other"}, "something else"),
        ({"means": np.array([print], object)}, "allow_pickle"),
        ({"means": np.zeros((6, 5), complex)}, "means"),
        ({"slacks": np.full(6, np.nan)}, "slacks"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, change, message):
    claws().save(tmp_path / "prior.npz")
    with np.load(tmp_path / "prior.npz") as stored:
        np.savez(tmp_path / "altered.npz", **{**stored, **change})
    with pytest.raises(ValueError, match=message):
        ShapePrior.load(tmp_path / "altered.npz")


def test_a_cut_file_is_refused(tmp_path):
    claws().save(tmp_path / "prior.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "prior.npz").read_bytes()[:900])
    with pytest.raises(ValueError, match=r"cut\.npz as a shape prior"):
        ShapePrior.load(tmp_path / "cut.npz")


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([], "no masks"),
        (claw(0), r"pass \[mask\]"),
        ([claw(0), np.zeros((9, 9))], "shape 1 is empty"),
        ([np.ones((9, 9))], "no background"),
        ([~claw(0)[:60]], "invert"),
        ([np.random.default_rng(0).random((30, 30))], "no silhouette"),
        ([np.pad([[1]], 4)], "too small"),
        ([np.zeros((9, 9, 3))], "2-D mask"),
        ([[[0, 0], [1, 1], [2, 2]]], "no area"),
        ([[[0, 0], [1, np.nan], [2, 0]]], "NaN"),
    ],
)
def test_bad_training_shapes_are_named(masks, message):
    with pytest.raises(ValueError, match=message):
        ShapePrior.fit(masks)
