"""Splats in PLY files: the layout of the original 3DGS code, which viewers expect, and PlayCanvas's compressed one."""

import os
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from scipy.special import logit

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import atomic
from viewbench.core.images import Array
from viewbench.geometry.harmonics import C0
from viewbench.models.gaussians import Gaussians

Columns = dict[str, Array]
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
CHUNK = 256  # splats that share their ranges in a compressed file


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{index}" for index in range(count)]


def write_ply(gaussians: Gaussians, path: Path) -> None:
    base, rest = gaussians.harmonics[:, 0], gaussians.harmonics[:, 1:].mT.flatten(1)
    names = ["x", "y", "z", "nx", "ny", "nz", *_numbered("f_dc", 3), *_numbered("f_rest", rest.shape[1])]
    names += ["opacity", *_numbered("scale", 3), *_numbered("rot", 4)]
    columns = gaussians.means, torch.zeros_like(base), base, rest, gaussians.logits[:, None], gaussians.log_scales
    table = torch.cat([*columns, gaussians.quats], 1).detach().cpu().numpy()
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(gaussians)}"]
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write("\n".join([*lines, *(f"property float {name}" for name in names), "end_header\n"]).encode())
        table.astype("<f4", copy=False).tofile(file)


def _elements(file: BinaryIO) -> dict[str, Columns]:
    """The tables before the first that has lists, which only a mesh's faces need. trimesh insists on x, y and z."""
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not begin with 'ply'")
    lines = takewhile(lambda line: line.strip() != b"end_header", file)
    header, found = [line.decode(errors="replace").split() for line in lines], {}
    encoding = next(words[1] for words in header if words[:1] == ["format"])
    declared = [words for words in header if words[:1] in (["element"], ["property"])]
    for at, (keyword, name, count, *_) in enumerate(declared):
        if keyword == "element":
            properties = list(takewhile(lambda words: words[0] == "property", declared[at + 1 :]))
            if any(words[1] == "list" for words in properties):
                break
            row = np.dtype([(column, TYPES.get(kind, kind)) for _, kind, column in properties])
            row = row.newbyteorder(">" if encoding == "binary_big_endian" else "<")
            if encoding == "ascii":
                table = np.array([tuple(line.split()) for line in islice(file, int(count))], row)
            else:
                table = np.fromfile(file, row, min(int(count), os.fstat(file.fileno()).st_size))
            if len(table) < int(count):
                raise ValueError(f"it ends after {len(table)} of its {count} rows")
            found[name] = {column: table[column] for _, _, column in properties}
    return found


def _unpack(packed: Array, *widths: int) -> list[Array]:
    """Bit fields, from the highest down to bit 0, each as a share of its range."""
    return [(packed >> sum(widths[k + 1 :]) & 2**width - 1) / (2**width - 1) for k, width in enumerate(widths)]


def _decompress(packed: Columns, chunks: Columns, harmonics: Columns) -> Columns:
    chunk = np.arange(len(packed["packed_position"])) // CHUNK

    def stretch(name: str, share: Array) -> Array:
        low, high = chunks[f"min_{name}"][chunk], chunks[f"max_{name}"][chunk]
        return np.asarray(low + share * (high - low))

    found = {name: (values + 0.5) / 32 - 4 for name, values in harmonics.items()}
    positions, scales = (_unpack(packed[f"packed_{name}"], 11, 10, 11) for name in ("position", "scale"))
    *colours, opacity = _unpack(packed["packed_color"], 8, 8, 8, 8)
    for k, (axis, channel) in enumerate(zip("xyz", "rgb", strict=True)):
        found[axis], found[f"scale_{k}"] = stretch(axis, positions[k]), stretch(f"scale_{axis}", scales[k])
        found[f"f_dc_{k}"] = ((stretch(channel, colours[k]) if "min_r" in chunks else colours[k]) - 0.5) / C0
    # A rotation is the index of its largest component, and the other three.
    others = (np.column_stack(_unpack(packed["packed_rotation"], 10, 10, 10)) - 0.5) * np.sqrt(2)
    largest, quats = np.arange(4) == (packed["packed_rotation"] >> 30)[:, None], np.empty((len(chunk), 4))
    quats[largest], quats[~largest] = np.sqrt(np.maximum(1 - np.square(others).sum(1), 0)), others.ravel()
    return found | {
        "opacity": logit(opacity.clip(1e-6, 1 - 1e-6)),
        **dict(zip(_numbered("rot", 4), quats.T, strict=True)),
    }


def _unsupported(columns: Columns) -> str | None:
    wanted = ["x", "y", "z", *_numbered("f_dc", 3), "opacity", *_numbered("scale", 3), *_numbered("rot", 4)]
    missing, rest = [name for name in wanted if name not in columns], sum("f_rest_" in name for name in columns)
    if missing == ["scale_2"]:
        return "2-D Gaussian surfels, with two scales"
    if "rot_0" in missing and "scale_0" in missing:
        return "a mesh or a plain point cloud, with no scales or rotations"
    if missing:
        return f"a variant of splats without {some(missing)}"
    if moving := sorted({"t", "motion_0", "trbf_center"} & columns.keys()):
        return f"splats that move over time, with {some(moving)}"
    if "filter_3D" in columns:
        return "Mip-Splatting's splats, whose filter_3D has not been fused into them"
    if any(columns[name].dtype.kind != "f" for name in wanted):
        return "splats quantised to integers"
    return None if rest in (0, 9, 24, 45) else f"{rest} f_rest values, which are no harmonics of degree 0 to 3"


def read_ply(path: Path | str) -> Gaussians:
    """Splats that hold a NaN cannot be seen, and are left out."""
    path = Path(path)
    with reading(path, "a PLY of splats"), path.open("rb") as file:
        columns = (elements := _elements(file))["vertex"]
        if "packed_position" in columns:
            columns = _decompress(columns, elements["chunk"], elements.get("sh", {}))
        if variant := _unsupported(columns):
            raise ViewbenchError(f"{path}: holds {variant}; only 3-D Gaussian splats are read")
        count, higher = len(columns["x"]), sum("f_rest_" in name for name in columns) // 3

        def table(names: list[str]) -> Array:
            return np.array([columns[name] for name in names], np.float32).reshape(len(names), count).T

        rest_by_channel = table(_numbered("f_rest", 3 * higher)).reshape(count, 3, higher)
        harmonics = np.concatenate([table(_numbered("f_dc", 3))[:, None], rest_by_channel.swapaxes(1, 2)], 1)
        shapes = table(list("xyz")), table(_numbered("rot", 4)), table(_numbered("scale", 3))
        splats = Gaussians.from_arrays(
            *shapes, np.nan_to_num(columns["opacity"], nan=np.nan, posinf=30, neginf=-30), harmonics
        )
    values = splats.means, splats.quats / splats.quats.norm(dim=1, keepdim=True), splats.log_scales
    return splats[torch.cat([*values, splats.logits[:, None], splats.harmonics.flatten(1)], 1).isfinite().all(1)]
