import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import blobs

import mrfield

IMAGE, TRUTH = blobs((60, 70), 3)
COUNTS = np.round(IMAGE * 20 + 40)


def labels_of(image, classes=3, **options):
    return mrfield.segment(image, classes, **options).labels


@pytest.mark.parametrize(
    "changed",
    [
        COUNTS * 1e-8,
        COUNTS * 1e8,
        (COUNTS + 30_000).astype(np.uint16),
        (COUNTS - 1000).astype(">i2"),
    ],
)
def test_units_do_not_matter(changed):
    np.testing.assert_array_equal(labels_of(changed), labels_of(COUNTS))


def test_views_give_the_answer_of_a_copy_and_are_untouched():
    view = IMAGE.T[::-1]
    view.flags.writeable = False
    np.testing.assert_array_equal(labels_of(view), labels_of(view.copy()))


@pytest.mark.parametrize("kind", ["nan", "inf", "masked", "nodata"])
def test_missing_data_are_labelled_from_their_neighbours(kind):
    holes = np.random.default_rng(0).random(IMAGE.shape) < 0.2
    image = np.where(holes, {"nan": np.nan, "inf": -np.inf}.get(kind, -9999), IMAGE)
    image = np.ma.array(image, mask=holes) if kind == "masked" else image
    labels = labels_of(image, nodata=-9999 if kind == "nodata" else None)
    assert (labels == TRUTH)[holes].mean() > 0.92


def test_a_masked_block_in_zeros_agrees_with_its_crop():
    block, _ = blobs((12, 14, 13), 2, grain=2)
    volume, window = np.zeros((40, 40, 40)), np.s_[5:17, 20:34, 9:22]
    volume[window] = block
    result = mrfield.segment(volume, 2, mask=volume != 0)
    assert (result.labels[window] == labels_of(block, 2)).mean() > 0.99
    assert not result.labels[volume == 0].any()
    assert not result.uncertainty[volume == 0].any()
    assert np.isfinite(mrfield.segment(volume, 3).probabilities).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
def test_a_clean_image_comes_back_exactly(dtype):
    clean = (TRUTH == 2) ^ (np.random.default_rng(0).random(TRUTH.shape) < 0.002)
    np.testing.assert_array_equal(labels_of(clean.astype(dtype), 2), clean + 1)


@pytest.mark.parametrize("shape", [(1, 40), (40,), (40, 1), (1, 5, 9), (7, 1, 7), (1, 2)])
def test_thin_shapes(shape):
    truth = 1 + (np.arange(np.prod(shape)).reshape(shape) >= np.prod(shape) / 2)
    image = truth + np.random.default_rng(0).normal(0, 0.05, shape)
    np.testing.assert_array_equal(labels_of(image, 2), truth)


def test_a_single_site():
    assert labels_of(np.ones((1, 1)), 1).tolist() == [[1]]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_give_the_same_answer():
    image, _ = blobs((300, 300), 3)
    expected = mrfield.segment(image, 3, threads=1)
    np.testing.assert_array_equal(
        mrfield.segment(image, 3, threads=3).probabilities, expected.probabilities
    )
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(labels_of, [image] * 3))
    if "fork" in multiprocessing.get_all_start_methods():
        receiver, sender = multiprocessing.Pipe(duplex=False)
        multiprocessing.get_context("fork").Process(
            target=lambda: sender.send(labels_of(image))
        ).start()
        assert receiver.poll(60)
        answers.append(receiver.recv())
    for answer in answers:
        np.testing.assert_array_equal(answer, expected.labels)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.ones((9, 9)), {}, "1 distinct value"),
        (TRUTH > 1, {}, "2 distinct values"),
        (np.full((9, 9), np.nan), {}, "no data"),
        (np.zeros((0, 9)), {}, "at least one site"),
        (np.zeros((9, 9, 3)), {}, "channel_axis=-1.*spacing"),
        (np.zeros((5, 5, 5, 5)), {}, "channel_axis"),
        (IMAGE + 0j, {}, "complex"),
        ("scan.png", {}, "str"),
        (IMAGE, {"classes": 2.5}, "whole number"),
        (IMAGE, {"classes": 0}, "classes"),
        (IMAGE, {"mask": np.zeros(IMAGE.shape)}, "empty"),
        (IMAGE, {"mask": np.ones((3, 4))}, r"\(3, 4\).*\(60, 70\)"),
        (IMAGE, {"spacing": (1, 1, 1)}, "3 values"),
        (IMAGE, {"spacing": (1, 0)}, "spacing"),
        (IMAGE, {"beta": -1}, "beta"),
        (IMAGE, {"beta": np.nan}, "beta"),
        (IMAGE, {"connectivity": 8}, "from 1 to 2"),
        (IMAGE, {"noise": "pink"}, "gaussian"),
        (IMAGE, {"estimator": "best"}, "mpm"),
        (IMAGE, {"method": "magic"}, "gibbs"),
        (IMAGE, {"tolerance": 0}, "tolerance"),
        (IMAGE, {"threads": 0}, "threads"),
        (IMAGE, {"rng": -1}, "rng"),
        (IMAGE, {"device": "tpu"}, "cuda"),
        (IMAGE, {"model": "model.json"}, "Model.load"),
    ],
)
def test_bad_arguments_are_named(image, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        mrfield.segment(image, **{"classes": 3, **options})


def test_an_image_beyond_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="GB"):
        mrfield.segment(np.broadcast_to(np.uint8(1), (20_000,) * 3), 3)
