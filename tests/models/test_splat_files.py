from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from helpers import INRIA, user_report
from scipy.spatial.transform import Rotation

from viewbench.core.errors import ViewbenchError
from viewbench.geometry.harmonics import C0
from viewbench.models.gaussians import Gaussians
from viewbench.models.splat_files import read_ply, write_ply
from viewbench.models.splat_models import load_model
from viewbench.trainers.harness import Run

USUAL = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"


def random_splats(count, degree):
    random = np.random.default_rng(0)
    return Gaussians.from_arrays(
        *(random.normal(size=(count, *s)) for s in ([3], [4], [3], [], [(degree + 1) ** 2, 3]))
    )


def ply(path, encoding="binary_little_endian", **elements):
    kinds, header, body = {"f4": "float", "f8": "double", "u4": "uint", "u1": "uchar"}, "", b""
    for element, columns in elements.items():
        order = ">" if "big" in encoding else "<"
        table = np.rec.fromarrays(columns.values(), [(n, order + c.dtype.str[1:]) for n, c in columns.items()])
        header += f"element {element} {len(table)}\n"
        header += "".join(f"property {kinds[column.dtype.str[1:]]} {name}\n" for name, column in columns.items())
        body += (
            "".join(f"{' '.join(map(str, r))}\n" for r in table).encode() if encoding == "ascii" else table.tobytes()
        )
    path.write_bytes(f"ply\nformat {encoding} 1.0\ncomment by another tool\n{header}end_header\n".encode() + body)
    return path


@pytest.mark.parametrize(("count", "degree"), [(7, 0), (1, 1), (7, 3), (0, 2)])
def test_splats_read_back_exactly(tmp_path, count, degree):
    write_ply(splats := random_splats(count, degree), tmp_path / "a.ply")
    torch.testing.assert_close(vars(read_ply(tmp_path / "a.ply")), vars(splats), rtol=0, atol=0)


def test_the_layout_is_the_original_codes(tmp_path):
    write_ply(splats := random_splats(5, 3), tmp_path / "a.ply")
    header, _, body = (tmp_path / "a.ply").read_bytes().partition(b"end_header\n")
    names, rows = [line.split()[-1] for line in header.decode().splitlines()[3:]], np.frombuffer(body, "<f4")
    assert names == [
        *USUAL.split()[:3],
        "nx",
        "ny",
        "nz",
        *USUAL.split()[3:6],
        *(f"f_rest_{k}" for k in range(45)),
        *USUAL.split()[6:],
    ]
    assert rows[62 + 9 + 15 + 2] == splats.harmonics[1, 3, 1]  # green follows all of red


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_other_encodings_orders_and_extra_columns_are_read(tmp_path, encoding):
    names = sorted([*USUAL.split(), *(f"f_rest_{k}" for k in range(24)), "confidence"])
    columns = {name: np.array([k, k, np.nan if name == "rot_1" else 1.0]) for k, name in enumerate(names)}
    splats = read_ply(ply(tmp_path / "a.ply", encoding, vertex=columns))
    assert (len(splats), splats.sh_degree) == (2, 2)
    assert splats.harmonics[1, 3, 1] == names.index("f_rest_10")


def test_the_compressed_layout_is_decoded(tmp_path):
    ranges = {"": "xyz", "scale_": "xyz"}
    chunk = {
        f"{end}_{kind}{axis}": np.float32([value])
        for end, value in (("min", -1), ("max", 3))
        for kind, axes in ranges.items()
        for axis in axes
    }
    packed = {
        "position": 2047 << 21,
        "scale": 1023 << 11,
        "color": 255 << 24 | 51,
        "rotation": 2 << 30 | 1023 << 20 | 512 << 10 | 511,
    }
    vertex = {f"packed_{name}": np.uint32([value]) for name, value in packed.items()}
    higher = {f"f_rest_{k}": np.uint8([32 * k % 256]) for k in range(9)}
    splats = read_ply(ply(tmp_path / "a.ply", chunk=chunk, vertex=vertex, sh=higher))
    np.testing.assert_allclose([splats.means[0], splats.log_scales[0]], [(3, -1, -1), (-1, 3, -1)])
    np.testing.assert_allclose(
        [*(splats.harmonics[0, 0] * C0 + 0.5), splats.logits[0].sigmoid()], (1, 0, 0, 0.2), atol=1e-6
    )
    np.testing.assert_allclose(
        Rotation.from_quat(splats.quats[0], scalar_first=True).as_rotvec(True), (0, 90, 0), atol=0.2
    )
    np.testing.assert_allclose(splats.harmonics[0, 1], (-4, -1, 2), atol=0.02)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (USUAL.replace(" scale_2", ""), "2-D Gaussian surfels"),
        ("x y z red green blue", "plain point cloud"),
        (USUAL + " filter_3D", "Mip-Splatting"),
        (USUAL + " t motion_0", "move over time"),
        (USUAL + " f_rest_0", "1 f_rest values"),
        (USUAL.replace("f_dc", "feature"), "without f_dc_0"),
    ],
)
def test_an_unsupported_variant_is_named(tmp_path, names, message):
    with pytest.raises(ViewbenchError, match=message):
        read_ply(ply(tmp_path / "a.ply", vertex={name: np.ones(3, "f4") for name in names.split()}))


def test_a_mesh_and_a_cut_file_are_refused(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.ply")
    write_ply(random_splats(9, 1), cut := tmp_path / "cut.ply")
    cut.write_bytes(cut.read_bytes()[:-50])
    for name, message in (("box", "a mesh"), ("cut", "cannot be read")):
        with pytest.raises(ViewbenchError, match=message):
            read_ply(tmp_path / f"{name}.ply")


@user_report(f"{INRIA}/379")
def test_a_ply_is_not_taken_for_a_posterior_or_a_checkpoint(tmp_path):
    write_ply(random_splats(3, 0), file := tmp_path / "splats.ply")
    with pytest.raises(ViewbenchError, match="a PLY holds splats alone"):
        load_model(file)
    with pytest.raises(ViewbenchError, match=r"splats\.ply: cannot be read as a checkpoint"):
        replace(Run(), checkpoint=file).resume()


@pytest.mark.parametrize(("name", "count"), [("dreamgaussian_name_model", 12146), ("guitar.compressed", 90854)])
def test_other_tools_files_are_read(real_data, name, count):
    splats = read_ply(real_data / f"splats/{name}.ply")
    assert (len(splats), splats.sh_degree) == (count, 0)
    assert 0.1 < (splats.harmonics * C0 + 0.5).mean() < 0.9
