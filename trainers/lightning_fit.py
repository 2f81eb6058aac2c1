"""Train a network with Lightning, on one device or many, under the shared harness."""

import itertools
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import lightning
import torch
from diffusers.training_utils import EMAModel
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from viewbench.core.errors import ViewbenchError
from viewbench.trainers.fit_settings import FitSettings, StageSettings
from viewbench.trainers.harness import Monitor, Run
from viewbench.trainers.muon import Muon

Batch = dict[str, Tensor]
Draw = Callable[[int], Batch]
"""The example at a position of the endless training series. It depends on nothing but that position."""


class _Batches(IterableDataset[Batch]):
    """This rank's share of each step's batch, so that any number of ranks trains on the same examples."""

    def __init__(self, draw: Draw, size: int, trainer: lightning.Trainer) -> None:
        self.draw, self.size, self.trainer = draw, size, trainer

    def __iter__(self) -> Iterator[Batch]:
        first, rank, ranks = self.trainer.global_step, self.trainer.global_rank, self.trainer.world_size
        return map(self.draw, itertools.count(first * self.size + rank, ranks))


class _Fit(lightning.LightningModule):
    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[Batch], Tensor],
        draw: Draw,
        stage: StageSettings,
        fit: FitSettings,
        run: Run,
    ) -> None:
        super().__init__()
        self.model, self.loss, self.draw, self.stage, self.fit, self.run = model, loss, draw, stage, fit, run
        self.trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
        self.ema: Any = EMAModel(self.trained.values(), decay=fit.ema_decay, foreach=True)
        self.accumulated: list[Tensor] = []

    def train_dataloader(self) -> DataLoader[Batch]:
        share = self.stage.batch // (self.trainer.world_size * self.stage.accumulate)
        return DataLoader(_Batches(self.draw, self.stage.batch, self.trainer), share)

    def configure_optimizers(self) -> Any:
        rate, total = self.stage.learning_rate, self.stage.steps
        label = [p for name, p in self.trained.items() if "class_embedding" in name]
        rest = [p for name, p in self.trained.items() if "class_embedding" not in name]
        groups = [{"params": rest, "lr": rate}, {"params": label, "lr": rate * self.fit.label_rate_factor}]
        optimizer = (
            Muon(groups, self.fit.betas, self.fit.weight_decay)
            if self.fit.optimiser == "muon"
            else torch.optim.AdamW(groups, betas=self.fit.betas, weight_decay=self.fit.weight_decay, fused=True)
        )

        def factor(step: int) -> float:
            return min(1, (step + 1) / self.fit.warmup_steps) * (
                1 - (1 - self.stage.final_rate_share) * step / max(total, 1)
            )

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_start(self) -> None:
        self.ema.to(self.device)
        run = self.run if self.trainer.is_global_zero else replace(self.run, log=None, show_progress=False)
        self.monitor = Monitor(run, self.stage.steps, self.global_step)

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        self.accumulated.append(loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        nn.utils.clip_grad_norm_(self.trained.values(), self.fit.clip_norm, foreach=True)

    def on_train_batch_end(self, *_: object) -> None:
        if len(self.accumulated) < self.stage.accumulate:
            return
        self.ema.step(self.trained.values())
        # One collective call carries the loss and the decision to save, on which all ranks must agree.
        due = torch.tensor(self.trainer.is_global_zero and self.monitor.checkpoint_due(), device=self.device)
        loss, due = self.trainer.strategy.reduce(torch.stack([torch.stack(self.accumulated).mean(), due]))
        self.accumulated.clear()
        self.monitor.record(self.global_step - 1, {"loss": loss})
        if due and self.run.checkpoint is not None:
            scratch = self.run.checkpoint.with_suffix(".partial")
            self.trainer.save_checkpoint(scratch)  # every rank calls this, and the first one writes
            if self.trainer.is_global_zero:
                scratch.replace(self.run.checkpoint)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(ema=self.ema.state_dict(), step=self.global_step)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.ema.load_state_dict(checkpoint["ema"])


def fit_network(
    model: nn.Module, loss: Callable[[Batch], Tensor], draw: Draw, stage: StageSettings, fit: FitSettings, run: Run
) -> bool:
    """Train the parameters that require gradients, and leave their moving average in `model`.

    With several devices Lightning starts this program again for each. Returns whether this is the first rank,
    which alone may write files.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    module = _Fit(model, loss, draw, stage, fit, run)
    with warnings.catch_warnings():
        # Advice on loader workers, on resuming within an epoch and on unused GPUs: none of it applies.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=run.device.type,
            devices=fit.devices,
            num_nodes=fit.nodes,
            strategy=fit.strategy,
            precision=fit.precision,
            max_steps=stage.steps,
            accumulate_grad_batches=stage.accumulate,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, ckpt_path=run.checkpoint if run.resume() else None, weights_only=True)
    if trainer.global_step < stage.steps:
        raise ViewbenchError(f"{run.label}: stopped at step {trainer.global_step} of {stage.steps}")
    module.ema.copy_to(module.trained.values())
    return trainer.is_global_zero
