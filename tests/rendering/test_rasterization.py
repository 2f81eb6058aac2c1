import numba
import numpy as np
import pytest
import splat_reference
import torch
from helpers import INRIA, user_report
from hypothesis import example, given, settings
from hypothesis import strategies as st

from viewbench.geometry.cameras import intrinsics, look_at
from viewbench.rendering import rasterization

WIDTH, HEIGHT = 45, 37


def scene(seed, count=40, channels=3, sh=False, opacity=(0.02, 1.0)):
    random = np.random.default_rng(seed)
    arrays = {
        "means": random.normal(size=(count, 3)) * 0.9,
        "quats": random.normal(size=(count, 4)),
        "scales": np.exp(random.normal(-1.8, 0.7, (count, 3))),
        "opacities": random.uniform(*opacity, count),
        "colors": random.normal(size=(count, 16, channels)) * 0.5 if sh else random.random((count, channels)),
    }
    return {name: torch.tensor(value, dtype=torch.float32, requires_grad=True) for name, value in arrays.items()}


def cameras(ortho=False):
    focal = 12 if ortho else 40
    views = np.stack([look_at((0.5, 0.8, 3)), look_at((-2, -1, 0.4))])
    lenses = np.stack([intrinsics(focal, 1.1 * focal, 20.2, 15), intrinsics(focal, focal, 22.5, 18.5)])
    return {
        "viewmats": torch.tensor(views).float(),
        "Ks": torch.tensor(lenses).float(),
        "width": WIDTH,
        "height": HEIGHT,
    }


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**31), channels=st.integers(1, 9), sh_degree=st.none() | st.integers(0, 3),
    ortho=st.booleans(), count=st.integers(5, 40), size=st.tuples(st.integers(20, 70), st.integers(20, 70)),
    needles=st.booleans(),
)  # fmt: skip
@example(seed=8, channels=3, sh_degree=None, ortho=False, count=400, size=(WIDTH, HEIGHT), needles=False)  # opaque
@example(seed=7, channels=3, sh_degree=3, ortho=False, count=40, size=(WIDTH, HEIGHT), needles=True)
def test_pictures_and_gradients_match_the_float64_reference(seed, channels, sh_degree, ortho, count, size, needles):
    splats = scene(seed, count, channels, sh_degree is not None, (0.9, 1.2) if count > 100 else (0.02, 1))
    splats["scales"].data *= torch.tensor([4, 0.1, 0.1] if needles else 1)
    rig = cameras(ortho) | {"width": size[0], "height": size[1]}
    model = "ortho" if ortho else "pinhole"
    image, alpha, _ = rasterization(**splats, **rig, sh_degree=sh_degree, render_mode="RGB+D", camera_model=model)
    ours = torch.cat([image, alpha], -1)

    exact = {name: value.detach().double().requires_grad_() for name, value in splats.items()}
    pictures = [
        splat_reference.render(
            **exact, view=view, lens=lens, width=size[0], height=size[1], sh_degree=sh_degree, ortho=ortho
        )
        for view, lens in zip(rig["viewmats"].double(), rig["Ks"].double(), strict=True)
    ]
    expected = torch.stack([torch.cat([image, alpha[..., None]], -1) for image, alpha in pictures])
    # Rounding can tip an alpha over a threshold at a rare pixel. A needle's length loses digits in float32.
    agree = (ours - expected).abs().amax(-1, keepdim=True) < (5e-4 if needles else 5e-5)
    assert agree.float().mean() > 0.998
    weights = torch.randn(ours.shape, generator=torch.Generator().manual_seed(seed)) * agree
    (ours * weights).sum().backward()
    (expected * weights).sum().backward()
    for name, value in splats.items():
        assert (value.grad - exact[name].grad).norm() < (5e-3 if needles else 1e-3) * exact[name].grad.norm(), name


def test_backgrounds_and_expected_depth():
    splats, rig = scene(0), cameras()
    plain, alpha, _ = rasterization(**splats, **rig, render_mode="RGB+D")
    backgrounds = torch.tensor([[1, 0.5, 0], [0, 0, 1.0]])
    image, _, _ = rasterization(**splats, **rig, backgrounds=backgrounds, render_mode="RGB+ED")
    torch.testing.assert_close(image[..., :3], plain[..., :3] + (1 - alpha) * backgrounds[:, None, None])
    torch.testing.assert_close(image[..., 3:] * alpha, plain[..., 3:])
    torch.testing.assert_close(rasterization(**splats, **rig, render_mode="D")[0], plain[..., 3:])


def test_the_thread_count_changes_no_byte():
    def run(threads):
        torch.set_num_threads(threads)
        splats = scene(0, 3000, sh=True)
        image = rasterization(**splats, **cameras(), sh_degree=3)[0]
        image.backward(torch.ones_like(image))
        assert numba.get_num_threads() == min(threads, numba.config.NUMBA_NUM_THREADS)
        return [image, *(value.grad for value in splats.values())]

    before = torch.get_num_threads()
    assert all(map(torch.equal, run(1), run(2), strict=True))
    torch.set_num_threads(before)


@user_report("nerfstudio-project/nerfstudio/issues/3089")
def test_no_splats_render_the_background():
    image, alpha, _ = rasterization(**scene(0, 0), **cameras(), backgrounds=torch.full((2, 3), 0.25))
    image.sum().backward()
    assert (image == 0.25).all()
    assert (alpha == 0).all()


@pytest.mark.parametrize("field", ["means", "quats", "scales", "opacities"])
def test_a_splat_with_a_nan_is_left_out(field):
    splats = scene(0)
    expected = rasterization(**{name: value[1:] for name, value in splats.items()}, **cameras())[0]
    splats[field].data[0] = torch.nan
    image = rasterization(**splats, **cameras())[0]
    image.sum().backward()
    assert torch.equal(image, expected)
    assert all(value.grad.isfinite().all() for value in splats.values())


@pytest.mark.parametrize("scale", [0, 1e-20, 1e4, 1e12, 1e30, torch.inf])
def test_extreme_sizes_give_finite_pictures(scale):
    splats = scene(0)
    splats["scales"].data[:5] = scale
    splats["scales"].data[5:10, 0] = scale
    assert rasterization(**splats, **cameras())[0].isfinite().all()


def test_the_centres_gradient_is_there_for_densification():
    image, _, meta = rasterization(**scene(0), **cameras())
    meta["means2d"].retain_grad()
    image.square().sum().backward()
    assert meta["radii"].shape == meta["means2d"].grad.shape == (2, 40, 2)
    assert meta["means2d"].grad[meta["radii"][..., 0] == 0].eq(0).all()
    assert meta["means2d"].grad.any()


@pytest.mark.parametrize(
    "options",
    [
        {"packed": True},
        {"absgrad": True},
        {"camera_model": "fisheye"},
        {"rasterize_mode": "antialiased"},
        {"with_ut": True},
    ],
)
def test_unsupported_arguments_are_refused_by_name(options):
    with pytest.raises(NotImplementedError, match=next(iter(options))):
        rasterization(**scene(0), **cameras(), **options)


def test_a_wrong_shape_never_reaches_the_kernel():
    with pytest.raises(ValueError, match="quats"):
        rasterization(**{**scene(0), "quats": torch.ones(39, 4)}, **cameras())
    with pytest.raises(ValueError, match="colors"):
        rasterization(**{**scene(0), "colors": torch.ones(40, 4, 3)}, **cameras(), sh_degree=2)


@user_report(f"{INRIA}/144")
def test_rendering_a_crop_is_cropping_the_render():
    rig, results = cameras(), []
    crop = {**rig, "Ks": rig["Ks"] - torch.tensor([[0, 0, 19], [0, 0, 3], [0, 0, 0]]), "width": 21, "height": 22}
    for options, window in ((rig, np.s_[:, 3:25, 19:40]), (crop, np.s_[:])):
        splats = scene(1, 200)
        splats["scales"].data[:] = splats["scales"].data.clamp(max=0.04)  # larger ones meet the slope's clamp
        splats["means"].data *= 0.5
        image = rasterization(**splats, **options)[0][window]
        image.square().sum().backward()
        results.append([image, *(value.grad for value in splats.values())])
    for whole, cropped in zip(*results, strict=True):
        assert (whole - cropped).norm() < 0.02 * whole.norm()


def test_splats_behind_the_camera_leave_no_trace():
    splats, rig = scene(0), {**cameras(), "viewmats": torch.eye(4).repeat(2, 1, 1)}
    splats["means"].data[:, 2] = -splats["means"].data[:, 2].abs()
    image, alpha, _ = rasterization(**splats, **rig)
    image.sum().backward()
    assert not any(each.any() for each in (image, alpha, *(value.grad for value in splats.values())))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data(), width=st.integers(1, 70), height=st.integers(1, 70))
def test_wild_values_spoil_no_other_splat_and_no_other_memory(data, width, height):
    splats, rig = scene(0, 12, sh=True), cameras() | {"width": width, "height": height}
    before = rasterization(**splats, **rig, sh_degree=3)[0]
    wild = {name: value.detach().clone() for name, value in splats.items()}
    for name in data.draw(st.lists(st.sampled_from(["means", "quats", "scales", "opacities"]), min_size=1, max_size=9)):
        wild[name].view(-1)[data.draw(st.integers(0, wild[name].numel() - 1))] = data.draw(st.floats(width=32))
    image, alpha, _ = rasterization(**{n: v.requires_grad_() for n, v in wild.items()}, **rig, sh_degree=3)
    image.sum().backward()
    assert image.isfinite().all()
    assert ((alpha >= 0) & (alpha <= 1)).all()
    assert torch.equal(rasterization(**splats, **rig, sh_degree=3)[0], before)
