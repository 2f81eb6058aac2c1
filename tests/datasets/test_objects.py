import numpy as np
import pytest
import trimesh

from viewbench.core.files import write_text
from viewbench.datasets.generated import FAMILIES, generate_object, object_id
from viewbench.datasets.objects import ObjectSettings, find_objects
from viewbench.eval.meshes import alignment, surfaces
from viewbench.eval.protocols import mesh_rules


def test_splits_follow_their_shares_and_depend_on_the_id_alone():
    settings = ObjectSettings(test_share=0.1, validation_share=0.2)
    splits = [settings.split_of(object_id(0, index)) for index in range(5000)]
    assert [splits.count(name) / 5000 for name in ("test", "validation")] == pytest.approx([0.1, 0.2], abs=0.02)
    other = ObjectSettings(test_share=0.1, validation_share=0.2, count=7, seed=3)
    assert splits[:100] == [other.split_of(object_id(0, index)) for index in range(100)]


@pytest.mark.parametrize(
    ("split_by", "family"),
    [("name", "pack {0}/Chair_{0}"), ("folder", "pack/thing{0}")],
)
def test_a_family_stays_in_one_split(split_by, family):
    items = [family.format(index) for index in range(50)]
    assert len({ObjectSettings(test_share=0.5, split_by=split_by).split_of(item) for item in items}) == 1
    assert len({ObjectSettings(test_share=0.5).split_of(item) for item in items}) > 1


@pytest.mark.parametrize("index", range(len(FAMILIES)))
def test_generated_objects_are_seeded_closed_coloured_and_asymmetric(index):
    mesh = generate_object(0, index)
    assert np.array_equal(mesh.vertices, generate_object(0, index).vertices)
    assert not np.allclose(mesh.extents, generate_object(1, index).extents)
    assert len(np.unique(mesh.visual.vertex_attributes["color"], axis=0)) >= 3
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert solid.is_watertight
    mirrored = solid.copy().apply_scale([-1, 1, 1])
    mirrored.apply_transform(alignment.align(mirrored, solid))
    gaps = surfaces.sample(solid, 20_000, "a").nearest(mirrored.sample(2000, seed=0))[0]
    assert gaps.max() > 2 * mesh_rules("viewbench")[1].fscore_threshold * np.linalg.norm(solid.extents)


def test_an_objects_hash_follows_its_textures_and_nothing_else(tmp_path):
    files = {"m/a.obj": "mtllib my look.mtl\n", "m/my look.mtl": "map_Kd -s 1 1 1 ..\\t.png\n", "t.png": "red"}
    hashes = []
    for change in (files, {"m/notes.png": "unrelated"}, {"t.png": "green"}):
        for name, text in change.items():
            write_text(tmp_path / name, text)
        hashes.append(find_objects(tmp_path / "m/a.obj")["a"][1])
    assert hashes[0] == hashes[1] != hashes[2]
