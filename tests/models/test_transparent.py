import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import REPOSITORY
from scipy.special import sph_harm_y

from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.transparent.layers import DeepDistanceField
from viewbench.models.transparent.light import Directions, response, split_sum
from viewbench.models.transparent.settings import Networks
from viewbench.models.transparent.stages import Outer
from viewbench.pipelines.params import read_params
from viewbench.trainers.transparent.settings import InnerSchedule, OuterSchedule

CELLS = (np.array([(25, 127), (127, 127), (127, 255), (255, 255)]) + 0.5) / 256
PUBLISHED = [(0.751, 0.141), (0.836, 0.023), (0.450, 0.003), (0.309, 0.000)]  # in the released code's table


def test_the_split_sum_has_the_released_tables_values():
    np.testing.assert_allclose(split_sum(*CELLS.T), PUBLISHED, atol=2e-3)
    looked_up = torch.cat(response(*torch.tensor(CELLS[:2], dtype=torch.float32).split(1, 1)), 1)
    np.testing.assert_allclose(looked_up, PUBLISHED[:2], atol=4e-3)


def test_directions_are_encoded_by_scipys_harmonics_and_fade_with_roughness():
    ways = F.normalize(torch.randn(20, 3, generator=torch.Generator().manual_seed(0)))
    x, y, z = ways.double().numpy().T
    terms = [(degree, order) for degree in (1, 2, 4, 8, 16) for order in range(degree + 1)]
    expected = [sph_harm_y(n, m, np.arccos(z), np.arctan2(y, x)) * np.exp(-n * (n + 1) * 0.005) for n, m in terms]
    found = torch.view_as_complex(Directions(5)(ways, torch.full((20, 1), 0.01)).view(20, 36, 2))
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_hash_kernels_slopes_are_torchs(dimensions):
    torch.manual_seed(0)
    grid, points, slopes = HashGrid(4, 4, 40, 8), torch.rand(50, dimensions, requires_grad=True), []
    grid.table.data.normal_()
    for grid.compiled in (True, False):
        slopes += torch.autograd.grad(grid(points).square().sum(), points)
    torch.testing.assert_close(*slopes, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("radius", [0.25, 0.5])
def test_the_papers_field_starts_as_a_rough_sphere(radius):
    torch.manual_seed(0)
    field, ways = DeepDistanceField(256, radius), F.normalize(torch.randn(100, 3))
    assert field(0.3 * radius * ways)[0].max() < 0 < field(2 * radius * ways)[0].min()
    assert (F.normalize(field.probe(0.5 * ways)[1]) * ways).sum(1).mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"skip": False}, {"shade_samples": True}])
def test_the_untrained_field_is_drawn_as_its_sphere(options):
    model = Outer(Networks(radius=0.5, **options), "glass")
    model.solid.field.log_sharpness.data.fill_(np.log(300))
    model.solid.refresh()
    origins = torch.tensor([[height, 0, 3.0] for height in (0, 0.3, 0.47, 0.53, 0.8, 1.5)])
    seen = model.look(origins, torch.tensor([[0.0, 0, -1]]).expand(6, 3))
    np.testing.assert_allclose(seen.opacity.detach()[:, 0], [1, 1, 1, 0, 0, 0], atol=0.01)


def test_the_commands_defaults_are_those_of_the_pipeline():
    own = read_params(REPOSITORY / "params.yaml").transparent
    assert (own.networks, own.outer.resolved(OuterSchedule, "")["stage-1"]) == (Networks(), OuterSchedule())
    assert InnerSchedule.parse(own.inner.defaults, "") == InnerSchedule()
