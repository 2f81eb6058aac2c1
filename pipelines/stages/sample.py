"""Generate six colour and normal views from the front view of each test object."""

import torch

from viewbench.core.files import atomic_folder, copy_into, digest
from viewbench.core.images import composite
from viewbench.core.progress import progress
from viewbench.datasets.sixview import COLOUR, SixViews, list_view_folders
from viewbench.models.multiview import MultiViewModel
from viewbench.models.settings import SamplingSettings
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run


def sample(stage: Stage, seed: str) -> None:
    sampling, folder = stage.settings("multiview.sampling", SamplingSettings), layout.MODELS / seed / "cross_domain"
    run = start_run(stage, seed, folder, layout.TRUTH)
    model = MultiViewModel.load(folder).to(run.device).eval()
    with run.reproducibly(), atomic_folder(layout.predictions("image_to_3d", "wonder3d", seed, "views")) as out:
        for item, truth in progress(list_view_folders(layout.TRUTH / "views").items(), "sampling"):
            if not (done := stage.work / digest(item)).exists():
                front = torch.from_numpy(composite(SixViews.read(truth).pixels[COLOUR, 0]))
                with atomic_folder(done) as scratch:
                    views = model.generate(front, sampling, run.generator("sample", item))
                    SixViews.from_white(views.cpu().numpy()).write(scratch)
            copy_into(done, out / item)
