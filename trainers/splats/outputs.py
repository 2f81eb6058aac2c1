"""Write a trained model, and what it predicts for a scene's test views."""

from pathlib import Path

import numpy as np
import torch

from viewbench.core.files import atomic, write_record
from viewbench.core.images import write_image
from viewbench.datasets.scenes.scene import Scene, write_pictures
from viewbench.models.splat_files import write_ply
from viewbench.models.splat_models import PlainModel, SplatModel, save_model


@torch.no_grad()
def write_splat_outputs(model: SplatModel, scene: Scene, out: Path) -> None:
    write_ply(splats := model.splats, out / "splats.ply")
    if type(model) is not PlainModel:
        save_model(model, out / "posterior.safetensors")
    facts = {"sh_degree": splats.sh_degree, "splats": model.count, "renders": model.renders}
    sides = {side: {v.name: v.camera.to_json() for v in getattr(scene, side)} for side in ("train", "test")}
    write_record(out / "model.json", "splat-model", {**facts, "background": model.background, **sides})
    write_pictures(scene.test, out / "test/truth")
    for view in scene.test:
        picture, uncertainty = model.predict(view.camera)
        write_image(out / f"test/pred/{view.name}.png", picture.cpu().numpy())
        for folder, values in (("depth", splats.depth(view.camera)[0]), ("uncertainty", uncertainty)):
            if values is not None:
                with atomic(out / f"test/{folder}/{view.name}.npy") as scratch:
                    np.save(scratch, values.cpu().numpy())
