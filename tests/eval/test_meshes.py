import sys

import numpy as np
import pytest
import trimesh
from helpers import chiral, run
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from trimesh import Trimesh
from trimesh.creation import box, icosphere

from viewbench.core.errors import ViewbenchError
from viewbench.eval import score_meshes
from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules
from viewbench.geometry.mesh_files import read_mesh


@pytest.fixture
def score(tmp_path):
    def of(pred, truth, **options):
        pred.export(tmp_path / "pred.ply")
        truth.export(tmp_path / "truth.ply")
        return score_meshes(tmp_path / "pred.ply", tmp_path / "truth.ply", **options)

    return of


def test_surface_metrics_match_brute_force():
    first, second = surfaces.sample(chiral(), 900, "a"), surfaces.sample(chiral().apply_scale(1.05), 1100, "b")
    distances, cosines = cdist(first.points, second.points), np.abs(first.normals @ second.normals.T)
    precision, recall = (distances.min(1) < 0.01).mean(), (distances.min(0) < 0.01).mean()
    agreement = cosines[range(900), distances.argmin(1)].mean() + cosines[distances.argmin(0), range(1100)].mean()
    assert surfaces.compare(first, second, mesh_rules("viewbench")[1]) == pytest.approx(
        {
            "chamfer": (distances.min(0).mean() + distances.min(1).mean()) / 2,
            "fscore": 2 * precision * recall / (precision + recall),
            "normal_consistency": agreement / 2,
        }
    )


@pytest.mark.parametrize(
    ("protocol", "chamfer", "tolerance"),
    [("viewbench", 0.2 / 12**0.5, 0.005), ("pytorch3d", 0.08, 0.005), ("syncdreamer", 0.1, 0.03)],
)
def test_concentric_spheres_in_each_protocols_units(score, protocol, chamfer, tolerance):
    metrics = score(icosphere(5, 0.8), icosphere(5), protocol=protocol, metrics="chamfer,volume_iou").metrics
    assert metrics["chamfer"] == pytest.approx(chamfer, rel=tolerance)
    assert metrics["volume_iou"] == pytest.approx(0.8**3, abs=0.02)


def test_the_truth_itself_scores_the_floor_of_a_poisson_process(score):
    scores = score(chiral(), chiral())
    assert scores.metrics["chamfer"] == scores.metrics["chamfer_floor"]
    assert scores.metrics["chamfer_floor"] == pytest.approx(0.5 * (chiral().area / 100_000) ** 0.5, rel=0.02)
    assert (scores.metrics["volume_iou"], scores.metrics["fscore"], scores.notes) == (1, 1, [])


def flawed_boxes():
    fine = box().subdivide().subdivide().subdivide()
    flipped = np.where(np.random.default_rng(0).random((len(fine.faces), 1)) < 0.4, fine.faces[:, ::-1], fine.faces)
    halves = [box(bounds=[(low, -0.5, -0.5), (high, 0.5, 0.5)]) for low, high in ((-0.5, 0.2), (-0.2, 0.5))]
    return {
        "closed": box(),
        "open": Trimesh(fine.vertices, fine.faces[fine.triangles_center[:, 1] > -0.499]),
        "self-crossing": trimesh.util.concatenate(halves),
        "one part inside out": trimesh.util.concatenate(
            [halves[0], Trimesh(halves[1].vertices, halves[1].faces[:, ::-1])]
        ),
        "inside out": Trimesh(fine.vertices, fine.faces[:, ::-1]),
        "mixed winding": Trimesh(fine.vertices, flipped),
        "double-sided": Trimesh(fine.vertices, np.vstack([fine.faces, fine.faces[:, ::-1]])),
        "soup": Trimesh(fine.vertices[flipped].reshape(-1, 3), np.arange(flipped.size).reshape(-1, 3), process=False),
    }


@pytest.mark.parametrize("flaw", flawed_boxes())
def test_volume_iou_is_right_for_flawed_meshes(score, flaw):
    mesh, shifted = flawed_boxes()[flaw], box().apply_translation((0.5, 0, 0))
    for pair in ((mesh, shifted), (shifted, mesh)):
        assert score(*pair, metrics="volume_iou").metrics["volume_iou"] == pytest.approx(1 / 3, abs=0.005)


def test_volume_iou_of_a_cavity_a_giant_and_a_sheet(score):
    def iou(*pair):
        return score(*pair, metrics="volume_iou")

    sheet = Trimesh([(0, 0, 0), (1, 0, 0.3), (0, 1, 0.4)], [(0, 1, 2)])
    assert iou(box().difference(box([0.5] * 3)), box()).metrics["volume_iou"] == pytest.approx(7 / 8, abs=0.005)
    assert iou(box([4] * 3), box()).metrics["volume_iou"] == pytest.approx(1 / 64, rel=0.05)
    hollow = box().difference(box([0.5] * 3))
    assert iou(Trimesh(hollow.vertices, hollow.faces[:, ::-1]), hollow).metrics["volume_iou"] == 1
    assert iou(sheet, box()).metrics["volume_iou"] == 0
    assert "volume_iou is over 0 of 1" in iou(box(), sheet).notes[-1]


@pytest.mark.parametrize("seed", range(3))
def test_alignment_recovers_a_known_similarity(score, seed):
    random, transform = np.random.default_rng(seed), np.eye(4)
    transform[:3] = np.column_stack(
        [random.uniform(0.1, 10) * Rotation.random(rng=random).as_matrix(), random.normal(size=3)]
    )
    scores = score(chiral().apply_transform(transform), chiral(), align=True, metrics="chamfer")
    np.testing.assert_allclose(np.array(scores.items[0]["transform"]) @ transform, np.eye(4), atol=2e-3)
    assert scores.metrics["chamfer"] < 1.05 * scores.metrics["chamfer_floor"]
    assert scores.protocol == "viewbench-v1+aligned"


def test_alignment_does_not_mirror(score):
    assert score(chiral().apply_scale([-1, 1, 1]), chiral(), align=True, metrics="chamfer").metrics["chamfer"] > 0.008


def test_another_frame_is_pointed_out_and_can_be_declared(score):
    z_up = Trimesh(100 * chiral().vertices[:, [0, 2, 1]] * (1, -1, 1), chiral().faces)
    [note] = score(z_up, chiral(), metrics="chamfer").notes
    assert "another frame" in note
    assert "axes x,z,-y" in note
    assert "times the truth's size" in note
    declared = score(z_up, chiral(), axes="x, z, -y", scale=0.01, metrics="chamfer")
    assert declared.notes == []
    assert declared.metrics["chamfer"] == pytest.approx(declared.metrics["chamfer_floor"], rel=0.02)
    turned = chiral().apply_transform(trimesh.transformations.rotation_matrix(np.radians(225), (0, 1, 0)))
    assert "turned by 135 degrees" in score(turned, chiral(), metrics="chamfer").notes[0]
    assert score(icosphere(2, 0.3), chiral(), metrics="chamfer").notes == []  # merely bad
    with pytest.raises(ViewbenchError, match="each axis once"):
        score(z_up, chiral(), axes="x,x,y")


def test_every_format_and_a_scene_with_node_transforms_score_alike(tmp_path):
    (pred := tmp_path / "pred").mkdir()
    (truth := tmp_path / "truth").mkdir()
    scene, shift = trimesh.Scene(), trimesh.transformations.translation_matrix((1, 2, 3))
    scene.graph.update("parent", matrix=np.diag([2.0, 2, 2, 1]))
    scene.add_geometry(
        chiral().apply_scale(0.5).apply_translation((-1, -2, -3)), parent_node_name="parent", transform=shift
    )
    scene.export(pred / "scene.glb")
    for name in ("o.obj", "p.ply", "s.STL"):
        chiral().export(pred / name, file_type=name[2:].lower())
    for name in ("scene", "o", "p", "s"):
        chiral().export(truth / f"{name}.glb")
    for item in score_meshes(pred, truth, metrics="chamfer").items:
        assert item["chamfer"] == pytest.approx(item["chamfer_floor"], rel=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "empty"), ("v 0 0 0\nv 1 0 0\nv 0 1 0\n", "empty"), ("v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "NaN")],
)
def test_a_bad_mesh_is_named(tmp_path, text, message):
    (tmp_path / "bad.obj").write_text(text)
    box().export(tmp_path / "truth.glb")
    with pytest.raises(ViewbenchError, match=rf"bad\.obj: .*{message}"):
        score_meshes(tmp_path / "bad.obj", tmp_path / "truth.glb")


@pytest.mark.parametrize("arguments", [["--help"], ["score", "mesh", "box.glb", "box.glb"]])
def test_help_and_mesh_scoring_do_not_import_torch(tmp_path, arguments):
    box().export(tmp_path / "box.glb")
    script = "import sys; from viewbench.pipelines.launch import main\n"
    script += "try: main()\nfinally: print('torch' in sys.modules)"
    assert run(sys.executable, "-c", script, *arguments, cwd=tmp_path).stdout.split()[-1] == "False"


def test_rough_meshes_together_show_their_axes(tmp_path):
    for name in ("truth", "rough", "z_up"):
        (tmp_path / name).mkdir()
    for index in range(6):
        size = np.array([0.4 + 0.1 * index, 1, 0.5])
        box(size).export(tmp_path / f"truth/{index}.ply")
        icosphere(2, 0.6).apply_scale(size).export(tmp_path / f"rough/{index}.ply")
        icosphere(2, 0.6).apply_scale(size[[0, 2, 1]]).export(tmp_path / f"z_up/{index}.ply")
    assert score_meshes(tmp_path / "rough", tmp_path / "truth", metrics="volume_iou").notes == []
    assert "axes x,z,-y" in score_meshes(tmp_path / "z_up", tmp_path / "truth", metrics="volume_iou").notes[0]


SQUARES = (
    "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf -4 -3 -2 -1\no b\nv 0 0 1\nv 2 0 1\nv 2 2 1\nv 0 2 1\nf 5/1 6/1 7//1 8\n"
)
NOTCHED = "v 0 0 0\nv 3 0 0\nv 3 0 3\nv 2 0 3\nv 2 0 1\nv 1 0 1\nv 1 0 3\nv 0 0 3\nf 1 2 3 4 5 6 7 8\n"


@pytest.mark.parametrize(
    ("content", "area"),
    [
        (SQUARES.encode(), 5),
        (SQUARES.replace("\n", "\r\n").encode("utf-8-sig"), 5),
        (SQUARES.replace("\n", " # é\r  ").replace(" ", "\t").encode("latin-1"), 5),
        (NOTCHED.encode(), 7),
    ],
)
def test_obj_files_as_other_tools_write_them(tmp_path, content, area):
    (tmp_path / "m.obj").write_bytes(content)
    assert read_mesh(tmp_path / "m.obj").area == pytest.approx(area)


def test_what_would_be_misread_is_refused(tmp_path):
    (tmp_path / "cut.ply").write_bytes(b"\n".join(box().export(file_type="ply", encoding="ascii").splitlines()[:-3]))
    with pytest.raises(ViewbenchError, match="cut short"):
        read_mesh(tmp_path / "cut.ply")
    (tmp_path / "many.gltf").write_text('{"extensionsUsed": ["EXT_mesh_gpu_instancing"]}')
    with pytest.raises(ViewbenchError, match="uses EXT_mesh_gpu_instancing"):
        read_mesh(tmp_path / "many.gltf")
