"""The third training stage on the latent path, beside the released recipe written plainly.

    python benchmarks/training_speed.py small|paper [cpu|cuda] [OBJECTS A STEP]

Both use the real Stable Diffusion VAE, the same random UNet and CLIP, AdamW and a moving average. `paper` builds the
full-size networks, saves them in the released layout, and loads them by name.
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from diffusers.training_utils import EMAModel

from viewbench.core.hub import locate
from viewbench.core.images import composite
from viewbench.core.machine import core_count
from viewbench.datasets.packed import Rows
from viewbench.models.multiview.loading import load_model
from viewbench.models.pretrained import load_vae
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings, TrainingPictures
from viewbench.trainers.harness import Run
from viewbench.trainers.multiview.pictures import EncodedPictures, encode_part
from viewbench.trainers.multiview.stages import Examples, train_stage

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import plain_wonder3d as plain
from helpers import cast_views, chiral, packed

size, device, batch = sys.argv[1], (sys.argv[2:] or ["cpu"])[0], int((sys.argv[3:] or [1])[0])
if size == "paper":
    unet = {"widths": [320, 640, 1280, 1280], "attention": [True, True, True, False], "layers": 2, "heads": 8}
    unet |= {"norm_groups": 32, "token_width": 768}
    clip = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
    clip |= {"patch_size": 14, "projection_dim": 768}
    resolution, steps = 256, 3 if device == "cpu" else 20
else:
    unet, clip, resolution, steps = plain.SMALL | {"widths": [128, 128], "attention": [True, True]}, {}, 64, 6

torch.manual_seed(0)
unet, encoder = plain.make_unet(unet, 14, {"mid": "joint_mid"}), plain.make_encoder(**clip)
vae, views = load_vae(locate("stabilityai/sd-vae-ft-mse", "vae")), cast_views(chiral(), resolution)
training = MultiViewTraining(optimiser="adamw", precision="bf16-mixed", condition_dropout=0, warmup_steps=1)
stage, marks, losses = StageSettings(steps=steps, batch=batch, learning_rate=2e-5), [], []
run = Run(
    threads=core_count(), accelerator=device, show_progress=False,
    log=lambda _, values: (marks.append(time.perf_counter()), losses.append(values["loss"])),
)  # fmt: skip


def rate(times):
    """Pictures a second, after the first step."""
    return 12 * batch / np.median([later - earlier for earlier, later in pairwise(times)])


with tempfile.TemporaryDirectory() as folder:
    model = load_model(plain.write_checkpoint(Path(folder, "model"), unet, vae, encoder))
    print(f"loaded all {len(model.unet.state_dict())} tensors, {model.unet.num_parameters() / 1e6:.1f} M parameters")
    start, data = time.perf_counter(), packed([views])
    encode_part(
        data, range(1), False, TrainingPictures(), vae.to(device), encoder.to(device), Path(folder, "00000.npy")
    )
    encoding, pictures = time.perf_counter() - start, EncodedPictures(data, Rows(Path(folder)))
    examples = [Examples(pictures, model.settings, "cross_domain", training, run)(at) for at in range(steps * batch)]
    train_stage(model, pictures, "cross_domain", stage, training, run)
    del model
ours = rate(marks)

for name, weight in unet.to(device).named_parameters():
    weight.requires_grad_("joint_mid" in name)
trained = [weight for weight in unet.parameters() if weight.requires_grad]
optimiser, ema = torch.optim.AdamW(trained, stage.learning_rate, training.betas), EMAModel(trained)
targets = (
    torch.from_numpy(composite(views.pixels)).movedim(4, 2)[:, None].expand(-1, batch, -1, -1, -1, -1).flatten(0, 2)
)
rows, marks, theirs = plain.label_rows([(1, 0), (0, 1)], batch, (0, 1)), [], []
for step in range(steps):
    positions, shape = range(step * batch, (step + 1) * batch), examples[0]["noise"].shape
    streams = [run.generator("cross_domain", "noise", at) for at in positions]
    noises = [torch.stack([torch.randn(shape, generator=s) for s in streams], 1).flatten(0, 2) for _ in range(2)]
    timesteps = torch.stack([examples[at]["timesteps"] for at in positions], 1).repeat_interleave(6)
    arguments = targets[[6 * batch] * len(targets)], targets, rows, timesteps, *noises
    with torch.autocast(device, torch.bfloat16):
        loss = plain.loss(unet, vae, encoder, plain.make_scheduler(), *(each.to(device) for each in arguments))
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(trained, 1)
    optimiser.step()
    ema.step(trained)
    theirs.append(loss.item())
    marks.append(time.perf_counter())
print(f"pictures a second: {ours:.3g} beside {rate(marks):.3g}, {ours / rate(marks):.1f} x")
print(f"encoding an object, once for each background, takes {encoding:.1f} s, and a step {12 * batch / ours:.2f} s")
print("losses:", np.round(losses, 4), "beside", np.round(theirs, 4))
