"""Train a network with Lightning, on one device or many, under the shared harness."""

import itertools
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import lightning
import torch
from diffusers.training_utils import EMAModel
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.pytorch.strategies import ModelParallelStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from viewbench.core.errors import ViewbenchError
from viewbench.core.machine import started_by_srun
from viewbench.trainers.fit_settings import FitSettings, StageSettings
from viewbench.trainers.harness import TERMINATED, Monitor, Run
from viewbench.trainers.muon import Muon
from viewbench.trainers.sharding import gathered, placed_like, sharded_copy

Batch = dict[str, Tensor]
Draw = Callable[[int], Batch]
"""The example at a position of the endless training series. It depends on nothing but that position."""


@dataclass(frozen=True)
class Problem:
    network: nn.Module
    loss: Callable[[Any, Batch], Tensor]  # of the network that it is given, which may be a sharded copy
    draw: Draw
    units: Sequence[type[nn.Module]] = ()  # its repeated blocks, which are sharded and compiled one by one


class _Batches(IterableDataset[Batch]):
    """This rank's share of each step's batch, so that any number of ranks trains on the same examples."""

    def __init__(self, draw: Draw, size: int, trainer: lightning.Trainer) -> None:
        self.draw, self.size, self.trainer = draw, size, trainer

    def __iter__(self) -> Iterator[Batch]:
        first, rank, ranks = self.trainer.global_step, self.trainer.global_rank, self.trainer.world_size
        return map(self.draw, itertools.count(first * self.size + rank, ranks))


class _Fit(lightning.LightningModule):
    def __init__(self, problem: Problem, stage: StageSettings, fit: FitSettings, run: Run, stack: ExitStack) -> None:
        super().__init__()
        self.problem, self.stage, self.fit, self.run, self.stack = problem, stage, fit, run, stack
        self.accumulated: list[Tensor] = []

    def configure_model(self) -> None:
        self.model = self.problem.network
        if self.fit.strategy == "fsdp":
            mesh: Any = self.device_mesh
            self.model = sharded_copy(self.model, self.problem.units, mesh["data_parallel"])
        if self.fit.compile:
            self.stack.enter_context(torch._dynamo.config.patch(recompile_limit=64))  # once for each shape of block
            for module in (each for each in self.model.modules() if isinstance(each, tuple(self.problem.units))):
                module.compile()
                self.stack.callback(setattr, module, "_compiled_call_impl", None)
        self.trained = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        self.ema: Any = EMAModel(self.trained.values(), decay=self.fit.ema_decay, foreach=True)

    def train_dataloader(self) -> DataLoader[Batch]:
        share = self.stage.batch // (self.trainer.world_size * self.stage.accumulate)
        return DataLoader(_Batches(self.problem.draw, self.stage.batch, self.trainer), share)

    def configure_optimizers(self) -> Any:
        rate, total = self.stage.learning_rate, self.stage.steps
        label = [p for name, p in self.trained.items() if "class_embedding" in name]
        rest = [p for name, p in self.trained.items() if "class_embedding" not in name]
        groups = [{"params": rest, "lr": rate}, {"params": label, "lr": rate * self.fit.label_rate_factor}]
        groups = [group for group in groups if group["params"]]
        # Lightning leaves a fused optimiser to unscale float16 gradients itself, which would be after the clipping.
        fused = self.fit.precision != "16-mixed"
        optimizer = (
            Muon(groups, self.fit.betas, self.fit.weight_decay)
            if self.fit.optimiser == "muon"
            else torch.optim.AdamW(groups, betas=self.fit.betas, weight_decay=self.fit.weight_decay, fused=fused)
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
        self.monitor.hear_sigterm()  # in place of Lightning's handler, which saves nothing; it restores the first one

    def on_fit_end(self) -> None:
        """Leave the moving average in the caller's network, on every rank."""
        weights = dict(self.problem.network.named_parameters())
        for name, average in zip(self.trained, self.ema.shadow_params, strict=True):
            weights[name].data.copy_(gathered(average))

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.problem.loss(self.model, batch)
        self.accumulated.append(loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        nn.utils.clip_grad_norm_(self.trained.values(), self.fit.clip_norm, foreach=True)

    def on_train_batch_end(self, *_: object) -> None:
        if len(self.accumulated) < self.stage.accumulate:
            return
        self.ema.step(self.trained.values())
        # One collective call carries the loss and the decisions to save and to stop, on which all ranks must agree.
        wishes = [self.trainer.is_global_zero and self.monitor.checkpoint_due(), self.monitor.told_to_stop]
        loss = torch.stack(self.accumulated).mean()
        loss, due, stop = self.trainer.strategy.reduce(torch.cat([loss[None], loss.new_tensor(wishes)]))
        self.accumulated.clear()
        self.monitor.record(self.global_step - 1, {"loss": loss})
        if (due or stop) and self.run.checkpoint is not None:
            scratch = self.run.checkpoint.with_suffix(".partial")
            self.trainer.save_checkpoint(scratch)  # every rank calls this, and the first one writes
            if self.trainer.is_global_zero:
                scratch.replace(self.run.checkpoint)
        if stop:
            self.trainer.strategy.barrier()  # a rank that ended early would take the others with it
            self.monitor.stop(self.global_step)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        averages = [gathered(each) for each in self.ema.shadow_params]
        checkpoint.update(ema=self.ema.state_dict() | {"shadow_params": averages}, step=self.global_step)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = zip(checkpoint["ema"]["shadow_params"], self.ema.shadow_params, strict=True)
        self.ema.load_state_dict(checkpoint["ema"] | {"shadow_params": [placed_like(*pair) for pair in saved]})


def _cluster() -> Any:
    """Who starts the ranks. Lightning would also take a plain allocation, in which nobody does, for srun's."""
    if started_by_srun():
        return SLURMEnvironment(auto_requeue=False)
    return TorchElasticEnvironment() if TorchElasticEnvironment.detect() else LightningEnvironment()


def fit_network(problem: Problem, stage: StageSettings, fit: FitSettings, run: Run) -> bool:
    """Train the parameters that require gradients, and leave their moving average in the network.

    With several devices, and neither srun nor torchrun, Lightning starts this program again for each. Returns whether
    this is the first rank, which alone may write files.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    sharded = ModelParallelStrategy(fit.devices * fit.nodes, 1, save_distributed_checkpoint=False)
    with warnings.catch_warnings(), ExitStack() as stack:
        # Advice on loader workers, on resuming within an epoch and on unused GPUs: none of it applies.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=run.device.type,
            devices=fit.devices,
            num_nodes=fit.nodes,
            strategy=sharded if fit.strategy == "fsdp" else fit.strategy,
            plugins=[_cluster()],
            precision=fit.precision,
            max_steps=stage.steps,
            accumulate_grad_batches=stage.accumulate,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        problem.network.train()
        checkpoint = run.checkpoint if run.resume(mmap=True) else None
        try:
            trainer.fit(_Fit(problem, stage, fit, run, stack), ckpt_path=checkpoint, weights_only=True)
        except SIGTERMException:  # it came before the first step, and would exit with 0
            raise SystemExit(TERMINATED) from None
    if trainer.global_step < stage.steps:
        raise ViewbenchError(f"{run.label}: stopped at step {trainer.global_step} of {stage.steps}")
    return trainer.is_global_zero
