"""Train a prior on many signals, or a plain field on one."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from viewbench.datasets.signals.samples import Samples, TrainingSignals
from viewbench.trainers.fields.adapting import each_with_own, errors, fit_weights
from viewbench.trainers.fields.prior import Prior
from viewbench.trainers.fields.settings import Method
from viewbench.trainers.harness import Run, State

WARM_UP = 0.03  # of the steps
RATE_OF_RATES = 10  # MAML's inner rates learn this much faster than its weights
RATE_OF_TABLES = 5  # and so do grids of features


def _draw(samples: Samples, items: Tensor, count: int, random: torch.Generator, run: Run) -> tuple[Tensor, Tensor]:
    picks = torch.randint(samples.points.shape[1], (len(items), count), generator=random).numpy()
    rows = items.numpy()[:, None]
    points, values = (torch.from_numpy(each[rows, picks]).to(run.device) for each in (samples.points, samples.values))
    return points, values


def _optimise(prior: Prior, loss_at: Callable[[int], Tensor], run: Run, codes: nn.Embedding | None = None) -> None:
    """`loss_at` gives a step's loss; or it sets the gradients itself, and gives a loss without any."""
    method, groups = prior.method, dict[float, list[Tensor]]()
    for name, weight in prior.named_parameters():
        factor = RATE_OF_RATES if name == "log_rates" else RATE_OF_TABLES if name.endswith("table") else 1
        groups.setdefault(factor * method.learning_rate, []).append(weight)
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.Adam([{"params": each, "lr": rate} for rate, each in groups.items()], betas=(0.9, 0.99), fused=True)
    ]
    optimisers += [] if codes is None else [torch.optim.SparseAdam(codes.parameters(), method.code_rate, (0.5, 0.99))]
    rates = [(group, group["lr"]) for each in optimisers for group in each.param_groups]
    parts: list[nn.Module | torch.optim.Optimizer] = [prior, *optimisers, *([] if codes is None else [codes])]

    def step(index: int) -> dict[str, Tensor]:
        for group, rate in rates:
            group["lr"] = rate * min((index + 1) / (1 + WARM_UP * method.steps), 1, 2 * (1 - index / method.steps))
        for each in optimisers:
            each.zero_grad()
        if (loss := loss_at(index)).requires_grad:
            loss.backward()
        nn.utils.clip_grad_norm_(prior.parameters(), 1.0, foreach=True)
        for each in optimisers:
            each.step()
        return {"loss": loss}

    def state() -> State:
        return {"parts": [each.state_dict() for each in parts]}

    if saved := run.resume():
        for part, values in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(values)
        rates = [
            (group, rate)
            for group, (_, rate) in zip((g for o in optimisers for g in o.param_groups), rates, strict=True)
        ]
    run.optimise(step, method.steps, state, saved["step"] if saved else 0)


def train_prior(method: Method, signals: TrainingSignals, run: Run | None = None) -> Prior:
    """Encoders and MAML see each kind of observation in turn. The finder `scratch` has nothing to train."""
    run = run or Run()
    count, _, dimensions = signals.whole.points.shape
    with run.reproducibly():
        prior = Prior(method, dimensions, signals.whole.values.shape[2]).to(run.device)
        field, shape, codes = prior.field, method.code_shape(dimensions), None
        if method.finder == "auto-decoder":
            codes = nn.Embedding.from_pretrained(
                torch.zeros(count, method.code_size, device=run.device), False, sparse=True
            )

        def loss_at(index: int) -> Tensor:
            random, kind = run.generator("fields", index), signals.partial[index % len(signals.partial)]
            items = torch.randperm(count, generator=random)[: method.batch]
            points, values = _draw(signals.whole, items, method.points, random, run)
            seen = _draw(kind, items, min(kind.observed, method.points), random, run)
            if method.finder == "maml":
                return errors(each_with_own(field, prior.descend(*seen), points), values).mean()
            if method.finder == "reptile":
                fitted = fit_weights(field, points, values, method.inner_steps, method.inner_rate)
                for name, weight in field.named_parameters():
                    weight.grad = (weight.detach() - fitted[name]).mean(0)
                return errors(each_with_own(field, fitted, points), values).mean()
            code = prior.encoder(*seen) if prior.encoder else codes(items.to(run.device)).view(-1, *shape)  # type: ignore[misc]
            loss: Tensor = errors(field(points, code), values).mean() + method.code_penalty * code.square().mean()
            return loss

        if method.finder != "scratch":
            _optimise(prior, loss_at, run, codes)
    return prior


def fit_signal(method: Method, samples: Samples, run: Run | None = None) -> Prior:
    """Fit the first item of `samples`. The result's `field` is that signal."""
    run = run or Run()
    with run.reproducibly():
        prior = Prior(method, samples.points.shape[2], samples.values.shape[2], vectorised=False).to(run.device)

        def loss_at(index: int) -> Tensor:
            points, values = _draw(
                samples, torch.zeros(1, dtype=torch.long), method.points, run.generator("fit", index), run
            )
            return errors(prior.field(points), values).mean()

        _optimise(prior, loss_at, run)
    return prior
