"""The `paper` enhancer at its full size, with random weights: training steps, and the whole cascade. It needs a GPU.

python benchmarks/enhancer_speed.py SIX_VIEW_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

from viewbench.core.settings import read_yaml
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.sixview import SixViews
from viewbench.models.enhancer.enlarging import Enlarger
from viewbench.models.enhancer.model import CONTROL_WIDTHS, Enhancer
from viewbench.models.enhancer.network import EnhancerNetwork
from viewbench.models.enhancer.settings import PUBLISHED_ENHANCING, EnhancerSettings
from viewbench.trainers.enhancer.settings import Degradation, EnhancerTraining
from viewbench.trainers.enhancer.training import train_enhancer
from viewbench.trainers.fit_settings import StageSettings
from viewbench.trainers.fusion.cascade.cascade import reconstruct
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.harness import Run

paper = read_yaml(Path(__file__).parents[1] / "pipelines/presets/paper.yaml")
own, views, marks = paper["enhancer"], SixViews.read(Path(sys.argv[1])).resized(256), []
with torch.device("cuda"):
    sizes = {"image_width": 1024, "control_channels": 3, "control_widths": CONTROL_WIDTHS, "prompt_tokens": 77}
    network = EnhancerNetwork({"unet": {"cross_attention_dim": 768}, **sizes})
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    vae = AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks)
    clip = {"hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 32, "num_attention_heads": 16}
    encoder = CLIPVisionModelWithProjection(CLIPVisionConfig(patch_size=14, projection_dim=1024, **clip))
model = Enhancer(EnhancerSettings(**own["model"]), network, vae.eval(), encoder.eval())
print(f"UNet {network.unet.num_parameters() / 1e6:.0f} M, ControlNet {network.controlnet.num_parameters() / 1e6:.0f} M")

run = Run(threads=4, accelerator="cuda", show_progress=False, log=lambda *_: marks.append(time.perf_counter()))
training = EnhancerTraining(**own["training"] | {"devices": 1, "strategy": "auto"})
schedule = StageSettings(steps=5, batch=own["schedule"]["batch"] // own["training"]["devices"], learning_rate=1e-5)
with tempfile.TemporaryDirectory() as folder:
    views.resized(512).write(Path(folder))
    renderings = [Rendering("object", "train", views.camera, "", folder)]
    train_enhancer(model, renderings, Degradation(**own["degradation"]), schedule, training, run)
print(
    f"a step of {schedule.batch}: {np.median(np.diff(marks)):.2f} s, {torch.cuda.max_memory_allocated() / 1e9:.0f} GB"
)

network.cuda().eval()
for name, enlarger in (("without", None), ("with", Enlarger(model, PUBLISHED_ENHANCING))):
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    mesh = reconstruct(views, CascadeSettings(**paper["cascade"]), run, enlarger)
    memory = torch.cuda.max_memory_allocated() / 1e9
    print(f"{name} refinement: {time.perf_counter() - start:.0f} s, {memory:.0f} GB, {len(mesh.faces):,} faces")
