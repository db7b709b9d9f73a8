import numpy as np
import pytest

import mrfield
from mrfield.surface.model import SurfaceModel

ROWS, COLUMNS = np.indices((48, 56), float)
RAMP, STEP = 0.5 * ROWS + 0.2 * COLUMNS, 10.0 * (COLUMNS > 27)
TRUTH = RAMP + STEP
NOISE = np.random.default_rng(0).standard_normal(TRUTH.shape)
LOTS = np.random.default_rng(1).random(TRUTH.shape)
NOISY = TRUTH + 0.5 * NOISE
HOLE = (abs(ROWS - 24) < 15) & (abs(COLUMNS - 28) < 15)


def rmse(values, truth=TRUTH):
    return np.sqrt(np.mean((values - truth) ** 2))


def is_the_step(breaks):
    expected = np.stack([np.zeros(TRUTH.shape, bool), COLUMNS == 27])
    return np.array_equal(breaks > 0.5, expected)


@pytest.fixture(scope="module")
def plain():
    return mrfield.reconstruct(NOISY)


def test_a_step_stays_sharp_and_the_noise_is_found(plain):
    assert rmse(plain.values) < 0.1
    assert is_the_step(plain.breaks)
    assert is_the_step(plain.lines)
    assert plain.model.noise == pytest.approx(0.5, rel=0.1)
    assert plain.diagnostics.converged
    low, high = plain.interval(0.9)
    assert np.mean((low < TRUTH) & (high > TRUTH)) > 0.85
    assert plain.std.mean() < 0.2


def test_ten_times_the_work_changes_little(plain):
    longer = mrfield.reconstruct(NOISY, model=plain.model, tolerance=0.005, max_sweeps=16_000)
    assert longer.diagnostics.sweeps >= 10 * plain.diagnostics.sweeps
    assert rmse(plain.values, longer.values) < 0.25 * plain.std.mean()
    assert not mrfield.reconstruct(NOISY, model=plain.model, max_sweeps=3).diagnostics.converged


@pytest.mark.parametrize("missing", [HOLE, LOTS > 0.04])
def test_a_ramp_stays_a_ramp(missing):
    surface = mrfield.reconstruct(np.where(missing, np.nan, RAMP))
    np.testing.assert_allclose(surface.values, RAMP, atol=0.01)
    assert surface.breaks.max() < 0.5


def test_a_step_crosses_a_hole_and_the_error_bar_grows_there():
    surface = mrfield.reconstruct(np.where(HOLE, np.nan, TRUTH + 0.1 * NOISE))
    assert np.abs(surface.values - TRUTH)[abs(COLUMNS - 27.5) > 3].max() < 0.6
    assert (np.diff(surface.values, axis=1).max(axis=1) > 4).all()
    assert surface.std[HOLE].mean() > 2 * surface.std[~HOLE].mean()


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("missing", [HOLE, LOTS > 0.08])
def test_rolling_ground_gets_no_cliffs(missing, noise):
    hills = 5 * np.sin(ROWS / 10) * np.cos(COLUMNS / 13)
    surface = mrfield.reconstruct(np.where(missing, np.nan, hills + noise * NOISE))
    assert surface.breaks.max() < 0.5
    assert rmse(surface.values, hills) < 0.5


def test_two_exact_values_come_back_exactly():
    surface = mrfield.reconstruct(STEP.astype(np.uint8))
    np.testing.assert_allclose(surface.values, STEP, atol=1e-3)
    assert is_the_step(surface.breaks)


def test_a_fold_is_a_crease_and_no_break():
    roof = -np.abs(COLUMNS - 27.5)
    surface = mrfield.reconstruct(roof + 0.1 * NOISE, lines="creases")
    assert rmse(surface.values, roof) < 0.04
    assert surface.breaks.max() < 0.5
    assert np.mean(surface.lines[1, :, 27] == 2) > 0.8
    assert surface.creases[:, :, :24].mean() < 0.05


@pytest.mark.parametrize("share", [0.001, 0.05, 0.15])
def test_gross_outliers_are_put_aside(share):
    wild = np.random.default_rng(2).choice([-1, 1], TRUTH.shape) * (40 + 900 * LOTS / share)
    surface = mrfield.reconstruct(np.where(share > LOTS, TRUTH + wild, NOISY))
    assert np.median(np.abs(surface.values - TRUTH)) < 0.08
    assert np.abs(surface.values - TRUTH)[abs(COLUMNS - 27.5) > 1].max() < 1
    assert (surface.outliers[share > LOTS] > 0.5).all()
    assert np.mean(surface.outliers[share <= LOTS] > 0.5) < 0.005


def test_confidence_weighs_the_samples():
    deviation = np.where(LOTS < 0.5, 0.2, 5)
    surface = mrfield.reconstruct(STEP + deviation * NOISE, confidence=deviation**-2)
    assert np.median(np.abs(surface.values - STEP)) < 0.04
    assert surface.model.noise == pytest.approx(1, rel=0.15)


def test_a_guide_places_the_breaks():
    depth = np.where(LOTS < 0.04, STEP + 0.3 * NOISE, np.nan)
    picture = np.dstack([STEP, -STEP, 0 * STEP]) + 0.3 * NOISE[::-1, :, None]
    guided = mrfield.reconstruct(depth, guide=picture)
    assert is_the_step(guided.breaks)
    assert rmse(guided.values, STEP) < rmse(mrfield.reconstruct(depth).values, STEP) / 3


@pytest.mark.parametrize("smoothness", ["plate", "membrane"])
@pytest.mark.parametrize("estimator", ["tpm", "map"])
def test_colour_pictures_are_denoised(estimator, smoothness):
    clean = np.stack([STEP, 5 - STEP / 2, 0 * STEP])
    noisy = clean + np.random.default_rng(3).standard_normal(clean.shape)
    surface = mrfield.reconstruct(noisy, channel_axis=0, estimator=estimator, smoothness=smoothness)
    assert rmse(surface.values, clean) < 0.25
    assert (surface.breaks[1, :, 27] > 0.5).all()
    assert (np.delete(surface.breaks, [26, 27, 28], axis=2) < 0.5).all()
    assert (surface.std is None) == (estimator == "map")
    assert surface.diagnostics.converged


@pytest.mark.parametrize("estimator", ["tpm", "mpm", "map"])
def test_levels_are_kept_to(estimator):
    surface = mrfield.reconstruct(STEP + 0.6 * NOISE, levels=[10, 0, 5], estimator=estimator)
    np.testing.assert_array_equal(surface.values, STEP)


def test_tpm_is_the_level_nearest_to_the_mean(plain):
    np.testing.assert_array_equal(
        mrfield.reconstruct(NOISY, levels=np.arange(-5, 60)).values, np.rint(plain.values)
    )
    assert len(np.unique(mrfield.reconstruct(NOISY, levels=7).values)) == 7


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (-1, -1000), (1, 1e9)])
def test_units_do_not_matter(plain, scale, shift):
    surface = mrfield.reconstruct(NOISY * scale + shift)
    assert rmse((surface.values - shift) / scale, plain.values) < 0.05
    assert surface.std.mean() / abs(scale) == pytest.approx(plain.std.mean(), rel=0.1)
    assert is_the_step(surface.breaks)


def test_every_way_to_mark_missing_data_agrees():
    gone = LOTS < 0.2
    expected = mrfield.reconstruct(np.where(gone, np.nan, NOISY)).values
    for depth, options in [
        (np.where(gone, -np.inf, NOISY), {}),
        (np.where(gone, -9999, NOISY), {"nodata": -9999}),
        (np.ma.masked_array(NOISY + 99 * gone, gone), {}),
        (NOISY + 99 * gone, {"confidence": ~gone}),
    ]:
        np.testing.assert_array_equal(mrfield.reconstruct(depth, **options).values, expected)


def test_a_masked_run_is_the_run_on_its_crop(plain):
    mask = np.pad(np.ones(TRUTH.shape), 7)
    mask[0, 0] = 1
    padded = np.pad(NOISY, 7)
    padded[0, 0] = np.nan
    surface = mrfield.reconstruct(padded, mask=mask)
    np.testing.assert_array_equal(surface.values[7:-7, 7:-7], plain.values)
    assert np.isnan(surface.values).sum() == mask.size - TRUTH.size
    assert "1 sites are NaN" in surface.notes[0]


def test_the_layout_of_the_input_does_not_matter(plain):
    depth = np.asfortranarray(NOISY[::-1])[::-1]
    depth.flags.writeable = False
    np.testing.assert_array_equal(mrfield.reconstruct(depth).values, plain.values)


def test_threads_do_not_change_the_result(plain):
    depth = np.tile(NOISY, (9, 2))
    one, three = (
        mrfield.reconstruct(depth, model=plain.model, max_sweeps=40, threads=n) for n in (1, 3)
    )
    for name in ("values", "std", "breaks"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))


def test_a_saved_model_gives_the_same_result(plain, tmp_path):
    plain.model.save(tmp_path / "model.json")
    again = mrfield.reconstruct(NOISY, model=SurfaceModel.load(tmp_path / "model.json"))
    np.testing.assert_array_equal(again.values, plain.values)


@pytest.mark.parametrize("shape", [(1,), (1, 1), (2,), (9,), (1, 9), (9, 1), (2, 2), (5, 7)])
def test_small_shapes_work(shape):
    depth = np.arange(np.prod(shape)).reshape(shape)
    surface = mrfield.reconstruct(depth)
    np.testing.assert_allclose(surface.values, depth, atol=0.01)
    assert surface.breaks.shape == (len(shape), *shape)
    assert np.isfinite(surface.std).all()


def test_a_signal_has_its_one_break():
    surface = mrfield.reconstruct(NOISY[0])
    assert np.flatnonzero(surface.breaks[0] > 0.5).tolist() == [27]


def test_a_constant_is_filled_in():
    surface = mrfield.reconstruct(np.where(LOTS < 0.01, 7.0, np.nan))
    np.testing.assert_allclose(surface.values, 7)


@pytest.mark.parametrize("options", [{"beta": 0}, {"beta": 1e6}, {"noise": 0}, {"noise": 1e9}])
def test_extreme_settings_stay_finite(options):
    surface = mrfield.reconstruct(NOISY[:20, 20:40], **options)
    assert np.isfinite([surface.values, surface.std]).all()
    assert 0 <= surface.breaks.min() <= surface.breaks.max() <= 1


@pytest.mark.parametrize(
    ("depth", "options", "message"),
    [
        (np.full((5, 5), np.nan), {}, "no data"),
        (np.zeros((5, 5)), {"nodata": 0}, "no data"),
        (NOISY, {"guide": np.zeros((5, 5, 3))}, r"\(5, 5, 3\).*\(48, 56\)"),
        (NOISY, {"confidence": np.ones(3)}, r"\(3,\).*\(48, 56\)"),
        (NOISY, {"confidence": -np.ones_like(NOISY)}, "not -1"),
        (NOISY, {"mask": np.zeros_like(NOISY)}, "empty"),
        (np.zeros((9, 9, 3)), {}, "channel_axis"),
        (np.zeros((9, 9, 9)), {}, "one or two axes"),
        (NOISY, {"smoothness": "rubber"}, "rubber"),
        (NOISY, {"smoothness": "membrane", "lines": "creases"}, "no slopes"),
        (NOISY, {"lines": "none", "guide": NOISY}, "guide would have no effect"),
        (NOISY, {"estimator": "map", "tolerance": 0.1}, "tolerance would have no effect"),
        (NOISY, {"estimator": "mpm"}, "levels"),
        (NOISY, {"levels": [0, np.nan]}, "finite"),
        (NOISY, {"model": SurfaceModel(1, 1, 1, 9), "noise": 1}, "noise would have no effect"),
    ],
)
def test_bad_input_is_refused_in_words(depth, options, message):
    with pytest.raises(ValueError, match=message):
        mrfield.reconstruct(depth, **options)


def test_a_grid_beyond_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="GB"):
        mrfield.reconstruct(np.broadcast_to(np.uint8(0), (10**6, 10**6)))
