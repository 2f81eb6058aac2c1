"""Pass each training picture through the frozen VAE and image encoder, once. Without a VAE there is nothing to do."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from viewbench.core.files import atomic_folder, write_record
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.renderings import INDEX
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import make_parts, publish_parts
from viewbench.trainers.fit_settings import TrainingPictures


@cache
def _encoders(vae: str, image_encoder: str | None, device: Any) -> list[Any]:
    from viewbench.models.pretrained import load_frozen_parts

    return [None if part is None else part.to(device) for part in load_frozen_parts(vae, image_encoder)]


def _encode(
    sources: tuple[str, str | None],
    mirror_far: bool,
    pictures: TrainingPictures,
    accelerator: str,
    rows: range,
    out: Path,
) -> None:
    from viewbench.trainers.harness import Run
    from viewbench.trainers.multiview.pictures import encode_part

    with (run := Run(accelerator=accelerator)).reproducibly():
        vae, encoder = _encoders(*sources, run.device)
        encode_part(PackedViews.read(layout.PACKED), rows, mirror_far, pictures, vae, encoder, out)


def encode(stage: Stage) -> None:
    sources = stage.value("multiview.pretrained.vae"), stage.value("multiview.pretrained.image_encoder")
    mirror_far, accelerator = stage.value("multiview.model.mirror_far_views"), stage.value("compute.accelerator")
    job = partial(_encode, sources, mirror_far, stage.settings("multiview.pictures", TrainingPictures), accelerator)
    stage.start(layout.PACKED / INDEX, layout.FINGERPRINTS / "encode")
    rows = len(PackedViews.read(layout.PACKED).ids) if sources[0] else 0
    parts = make_parts(stage, rows, lambda part: partial(job, part), "encoding", accelerator == "cuda")
    with atomic_folder(layout.LATENTS) as out:
        write_record(out / INDEX, "latents", {"rows": rows, "content": publish_parts(parts, out)})
