"""Named, versioned rules of scoring. The built-in ones are in protocols.yaml; a user's own is a file of that form."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.files import digest
from viewbench.core.settings import Fraction, Settings, read_yaml

DEFAULT = "viewbench-v1"


class ImageRules(Settings):
    metrics: tuple[str, ...]
    background: Fraction
    eight_bit: bool
    ssim_border: Literal["valid", "zeros", "reflect"]
    ssim_range: PositiveFloat | None
    lpips_input: Literal["signed", "unit"]
    psnr_cap: PositiveFloat = 60.0
    fractions: int = Field(100, ge=2, le=10_000)


class MeshRules(Settings):
    metrics: tuple[str, ...]
    unit: Literal["diagonal", "longest_side", "none"]
    points: Literal["surface", "depth_maps"]
    squared: bool
    directions: Literal["mean", "sum"]
    volume: Literal["sampled", "grid"]
    samples: PositiveInt = Field(100_000, le=10_000_000)
    fscore_threshold: PositiveFloat = 0.01


class Protocol(Settings):
    aliases: tuple[str, ...] = ()
    images: ImageRules | None = None
    meshes: MeshRules | None = None


def _read(path: Path) -> dict[str, Protocol]:
    return {str(name): Protocol.parse(fields, str(path), name) for name, fields in read_yaml(path).items()}


@cache
def built_in() -> dict[str, Protocol]:
    return _read(Path(__file__).with_name("protocols.yaml"))


def find(name: str) -> tuple[str, Protocol]:
    """The full name and the rules. A name without a version means the first, so its numbers never change."""
    if name.lower().endswith((".yaml", ".yml")):
        own = _read(Path(name))
        if len(own) != 1:
            raise ViewbenchError(f"{name}: should hold one protocol under its name, and holds {len(own)}")
        [(label, protocol)] = own.items()
        # With the hash, neither an edited file nor a borrowed name can pass for another protocol.
        return f"{label}#{digest(protocol.model_dump(mode='json'))[:8]}", protocol
    for label, protocol in built_in().items():
        if {name.lower(), f"{name.lower()}-v1"} & {label, *protocol.aliases}:
            return label, protocol
    raise ViewbenchError(f"unknown protocol '{name}'; {suggest(name, built_in())}")


def image_rules(name: str) -> tuple[str, ImageRules]:
    label, protocol = find(name)
    if protocol.images is None:
        raise ViewbenchError(f"the protocol {label} has rules for meshes only")
    return label, protocol.images


def mesh_rules(name: str) -> tuple[str, MeshRules]:
    label, protocol = find(name)
    if protocol.meshes is None:
        raise ViewbenchError(f"the protocol {label} has rules for images only")
    return label, protocol.meshes
