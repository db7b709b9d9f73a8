import itertools

import numpy as np
import pytest
from drawn_shapes import claw, claws, dice, mallet, noisy

from mrfield import ShapePrior, track

SHAPE = (90, 170)


def moving(count=14):
    return [claw(20, (45, 40 + 6 * t), 26, 0.05 * t, SHAPE) for t in range(count)]


def filmed(masks):
    return [noisy(mask, 0.25, seed) for seed, mask in enumerate(masks)]


def scores(fits, truths):
    return [dice(fit.mask, truth) for fit, truth in zip(fits, truths, strict=True)]


def test_an_object_is_followed_behind_a_post():
    truths, post = moving(), np.abs(np.arange(SHAPE[1]) - 85) < 6
    fits = list(track(filmed([mask & ~post for mask in truths]), claws(), start=truths[0]))
    assert min(scores(fits, truths)) > 0.88
    assert all(fit.found for fit in fits)
    assert fits[8].confidence < fits[0].confidence - 0.1


def test_a_lost_object_is_reported_and_found_again_elsewhere():
    later = [claw(20, (50, 130 - t), 28, 2.5, SHAPE) for t in range(3)]
    truths = [*moving(3), *[np.zeros(SHAPE, bool)] * 3, *later]
    frames = filmed(truths)
    frames[4][:] = np.nan
    fits = list(track(frames, claws(), start=truths[0]))
    assert [fit.found for fit in fits] == [True] * 3 + [False] * 3 + [True] * 3
    assert not any(fit.mask.any() or fit.confidence > 0.3 for fit in fits[3:6])
    assert min(scores(fits[6:], later)) > 0.93


def test_the_look_is_kept_up_to_date():
    truths = [claw(20, (45, 40 + 2 * t), 26, 0, SHAPE) for t in range(30)]
    rng, hues = np.random.default_rng(0), np.linspace(0, np.pi, 30)
    paints = np.stack([np.cos(hues), np.sin(hues), 0 * hues], axis=1)
    frames = [
        m[..., None] * p + rng.normal(0, 0.2, (*SHAPE, 3))
        for m, p in zip(truths, paints, strict=True)
    ]
    assert min(scores(track(frames, claws(), start=truths[0], channel_axis=-1), truths)) > 0.93


def test_a_change_of_view_changes_the_example():
    prior = ShapePrior.fit([claw(0), claw(1), mallet(0), mallet(1)])
    truths = [claw(20)] * 3 + [mallet(20)] * 3
    fits = list(track(filmed(truths), prior, start=truths[0]))
    assert [fit.example // 2 for fit in (fits[2], fits[5])] == [0, 1]
    assert dice(fits[5].mask, truths[5]) > 0.93


@pytest.mark.parametrize("with_prior", [True, False])
def test_frames_are_streamed_and_need_no_start(with_prior):
    truths = moving(4)
    frames = iter(filmed(truths))
    fits = list(itertools.islice(track(frames, claws() if with_prior else None), 3))
    assert len(list(frames)) == 1
    assert min(scores(fits, truths[:3])) > 0.93


def test_threads_and_a_reused_buffer_change_nothing():
    frames, start = filmed(moving(4)), moving(1)[0]

    def camera():
        buffer = np.empty(SHAPE)
        for frame in frames:
            buffer[:] = frame
            yield buffer

    one, two = (
        track(np.array(frames), claws(), start=start, threads=1),
        track(camera(), claws(), start=start, threads=2),
    )
    np.testing.assert_array_equal([fit.contour for fit in one], [fit.contour for fit in two])


def test_bad_input_is_named():
    frames = filmed(moving(2))
    with pytest.raises(ValueError, match="frame 1 has"):
        list(track([frames[0], frames[1][1:]], claws(), start=moving(1)[0]))
    with pytest.raises(ValueError, match="weight"):
        track(frames, claws(), weight=-1)
    with pytest.raises(ValueError, match="single image"):
        track(frames[0], claws())
    with pytest.raises(TypeError, match="sequence of images"):
        track("film.tif", claws())
