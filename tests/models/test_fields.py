import math
from itertools import product
from typing import get_args

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.interpolate import RegularGridInterpolator

from viewbench.core.errors import ViewbenchError
from viewbench.models.fields.backbones import make_encoding
from viewbench.models.fields.encoder import SetEncoder
from viewbench.models.fields.field import Field, parameter_count, sized
from viewbench.models.fields.hashgrid import HashGrid, look_up_with_torch
from viewbench.models.fields.injections import cell_weights
from viewbench.models.fields.settings import Backbone, Extent, FieldSettings, Injection


def coded(injection, extent="global", dimensions=2, **more):
    torch.manual_seed(0)
    settings = FieldSettings(finder="encoder", extent=extent, injection=injection, code_size=64, width=12, **more)
    field = Field(settings, dimensions, 3).double()
    shapes = (2, 30, dimensions), (2, *settings.code_shape(dimensions))
    return field, *(2 * torch.rand(shape, dtype=torch.float64) - 1 for shape in shapes)


def code_at(points, codes):
    if codes.shape[1] == 1:
        return codes.expand(-1, points.shape[1], -1)
    grid = codes.mT.unflatten(2, (4, 4))
    return F.grid_sample(grid, points.flip(-1)[:, None], align_corners=True)[:, :, 0].mT


@pytest.mark.parametrize("extent", get_args(Extent))
def test_concatenation_equals_a_bias_that_is_affine_in_the_code(extent):
    field, points, codes = coded("concatenation", extent)
    values = field.encoding(points)
    for layer, inject in zip(field.layers[:-1], field.injections, strict=False):
        joined = torch.cat([values, code_at(points, codes)], -1)
        values = F.linear(joined, torch.cat([layer.weight, inject.shift.weight], 1), layer.bias).relu()
    torch.testing.assert_close(field(points, codes), field.layers[-1](values), atol=1e-12, rtol=0)


@pytest.mark.parametrize(("extent", "backbone"), [*product(get_args(Extent), ["positional", "siren"])])
def test_film_at_scale_one_is_a_shift(extent, backbone):
    (film, points, codes), shift = (
        coded("film", extent, backbone=backbone),
        coded("concatenation", extent, backbone=backbone)[0],
    )
    shift.load_state_dict({name: each for name, each in film.state_dict().items() if ".scale." not in name})
    assert not torch.allclose(film(points, codes), shift(points, codes))
    for inject in film.injections[:-1]:
        inject.scale.weight.data.zero_()
    torch.testing.assert_close(film(points, codes), shift(points, codes), atol=1e-12, rtol=0)


@pytest.mark.parametrize("extent", get_args(Extent))
def test_a_hypernetwork_gives_each_point_the_network_of_its_code(extent):
    field, points, codes = coded("hypernetwork", extent)
    values, code = field.encoding(points)[1, 7], code_at(points, codes)[1, 7]
    for layer, inject in zip(field.layers, field.injections, strict=True):
        mix = inject.hidden(code)
        outputs = (
            (layer.weight + torch.einsum("k,kio->oi", mix, inject.weights)) @ values + layer.bias + inject.biases(mix)
        )
        values = outputs.relu()
    torch.testing.assert_close(field(points, codes)[1, 7], outputs)


@pytest.mark.parametrize("injection", get_args(Injection))
def test_a_local_code_reaches_the_cells_round_it_alone(injection):
    field, points, codes = coded(injection, "local")
    changed = codes.clone()
    changed[:, 0] += 1
    moved = (field(points, codes) - field(points, changed)).abs().amax(-1) > 0
    assert torch.equal(moved, (points < -1 / 3).all(-1))


def test_cells_share_a_point_as_linear_interpolation_does():
    points, values = 2 * torch.rand(50, 3) - 1, torch.randn(5, 5, 5)
    expected = RegularGridInterpolator([np.linspace(-1, 1, 5)] * 3, values.numpy())(points.numpy())
    np.testing.assert_allclose(cell_weights(points, 5) @ values.flatten(), expected, atol=1e-5)


@pytest.mark.parametrize(("backbone", "dimensions"), [("dense", 2), ("dense", 3), ("triplane", 3)])
def test_grids_interpolate_as_grid_sample_does(backbone, dimensions):
    grids, points = (
        make_encoding(FieldSettings(backbone=backbone, grid=5), dimensions),
        2 * torch.rand(40, dimensions) - 1,
    )
    expected = [
        F.grid_sample(
            table.T.view(1, 4, *[5] * len(axes)), points[:, axes].view(*[1] * len(axes), 40, -1), align_corners=True
        )
        for axes, table in zip(grids.axes, grids.table, strict=True)
    ]
    torch.testing.assert_close(grids(points), torch.cat(expected, 1).view(-1, 40).T)


def test_the_flat_hash_grids_kernels_are_torchs_and_reach_the_rows_that_are_counted():
    grid, points, pull = HashGrid(4, 4, 40, 8), torch.rand(20_000, 2), torch.rand(20_000, 8)
    ours, plain = grid(points), look_up_with_torch(points, grid.table, grid.sizes).flatten(1)
    gradients = [torch.autograd.grad((each * pull).sum(), grid.table)[0] for each in (ours, plain)]
    torch.testing.assert_close((ours, gradients[0]), (plain, gradients[1]), rtol=1e-4, atol=1e-7)
    assert (gradients[0] == 0).sum() == pytest.approx(grid.unused(2), abs=4)


def test_sirens_activations_keep_their_spread_through_its_depth():
    field, values = Field(FieldSettings(backbone="siren", width=256, depth=8), 2, 1), 2 * torch.rand(2000, 2) - 1
    for layer in field.layers[:-1]:
        values = (30 * layer(values)).sin()
    assert values.std().item() == pytest.approx(math.sqrt(0.5), abs=0.03)


@pytest.mark.parametrize("backbone", get_args(Backbone))
def test_each_backbone_is_sized_to_the_same_parameters(backbone):
    settings = sized(FieldSettings(backbone=backbone, width=16, grid=48), 3, 1, 6000)
    assert 0.95 * 6000 <= parameter_count(Field(settings, 3, 1)) <= 6000


@pytest.mark.parametrize("extent", get_args(Extent))
def test_the_encoder_takes_a_set(extent):
    field, points, _ = coded("film", extent)
    encoder, values, order = (
        SetEncoder(field.settings, 2, 3).double(),
        torch.rand(2, 30, 3).double(),
        torch.randperm(60) % 30,
    )
    torch.testing.assert_close(encoder(points[:, order], values[:, order]), encoder(points, values))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"finder": "maml", "injection": "film"}, r"finder maml has no code, so it takes no injection \(film\)"),
        ({"finder": "reptile", "extent": "local"}, "finder reptile has no code, so it takes no extent"),
        ({"finder": "hybrid", "extent": "local"}, "finder hybrid needs an injection"),
        ({"backbone": "triplane"}, "triplane is for shapes"),
        (
            {"finder": "encoder", "extent": "local", "injection": "film", "code_size": 40},
            "16 cells of the extent local",
        ),
        ({"finder": "encoder", "extent": "global", "injection": "attention", "code_size": 9}, "8 tokens of attention"),
    ],
)
def test_an_invalid_combination_is_refused_by_name(values, message):
    with pytest.raises(ViewbenchError, match=message):
        Field(FieldSettings.parse(values, ""), 2, 3)


def test_a_hash_table_grows_no_larger_than_its_finest_level():
    assert sized(FieldSettings(backbone="hash", grid=32), 2, 3, 50_000).table_bits == 10
