"""Write the trained splats, and what they predict for a scene's test views."""

from pathlib import Path

import numpy as np

from viewbench.core.images import write_image
from viewbench.datasets.scenes.scene import Scene, write_pictures
from viewbench.trainers.splats.trainer import SplatTrainer


def write_splat_outputs(trainer: SplatTrainer, scene: Scene, out: Path) -> None:
    trainer.result.write_ply(out / "splats.ply")
    write_pictures(scene.test, out / "test/truth")
    for view in scene.test:
        picture, uncertainty = trainer.predict(view)
        write_image(out / f"test/pred/{view.name}.png", picture)
        if uncertainty is not None:
            path = out / f"test/uncertainty/{view.name}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, uncertainty)
