"""viewbench try-on"""

from dataclasses import dataclass, replace
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import IMAGE_SUFFIXES, write_image
from viewbench.core.progress import say
from viewbench.datasets.tryon.layouts import beside
from viewbench.datasets.tryon.photos import Parser, Product, Worn
from viewbench.datasets.tryon.preprocessing import PairFiles, Square
from viewbench.pipelines.commands.outputs import check_outputs


@dataclass(frozen=True)
class Given:
    """A picture, and those of its companion files that the user named."""

    picture: Path
    parse: Path | None = None
    pose: Path | None = None
    mask: Path | None = None

    def resolve(self, parser: Parser) -> Worn | Product:
        if not self.picture.is_file():
            raise ViewbenchError(f"{self.picture}: no such file")
        if self.parse is not None and self.mask is not None:
            raise ViewbenchError(f"{self.picture}: give a parse map or a mask, and not both")
        if self.mask is not None and self.pose is None:
            return Product(self.picture, self.mask)
        found = None if self.parse and self.pose else beside(self.picture)
        if self.parse is not None:
            return Worn(self.picture, self.parse, self.pose or getattr(found, "pose", None), parser)
        if isinstance(found, Worn) and self.mask is None:
            return replace(found, pose=self.pose or found.pose)
        if self.pose is not None:
            raise ViewbenchError(f"{self.picture}: a pose needs a parse map too")
        return found or Product(self.picture)


def try_on(
    person: Given,
    garment: Given,
    parser: Parser,
    model: Path,
    out: Path,
    seed: int,
    threads: int,
    accelerator: str,
    overwrite: bool,
) -> None:
    if out.suffix.lower() not in IMAGE_SUFFIXES:
        raise ViewbenchError(f"{out}: --out should be a picture, such as result.png")
    wearer, source = person.resolve(parser), garment.resolve(parser)
    if isinstance(wearer, Product) or wearer.pose is None:
        raise ViewbenchError(
            f"{person.picture}: needs --parse and --pose, unless it lies in a VITON-HD or DressCode folder"
        )
    check_outputs(
        [out],
        [each for files in (wearer, source) for each in vars(files).values() if isinstance(each, Path)],
        overwrite,
    )
    if source == Product(garment.picture) and beside(garment.picture) is None:
        say(f"{garment.picture}: is taken as a product shot; if somebody wears it, give --garment-parse")
    if not (photo := wearer.read()).pose.any():
        say(f"{wearer.pose}: holds no person, so the model must guess the pose")

    from viewbench.models.tryon.cascade import Cascade
    from viewbench.trainers.harness import Run

    run, files = Run(seed=seed, threads=threads, accelerator=accelerator), PairFiles(wearer, source)
    with run.reproducibly():
        cascade = Cascade.load(model / "cascade" if (model / "cascade").is_dir() else model, run.device)
        [result] = cascade({files.id: files.read(cascade.size)}, seed)
    write_image(out, Square(*photo.parse.shape).undo(result))
    print(f"Wrote {out}")
