"""The ablations of Wonder3D. Each takes as many steps in all as the three stages do, counting those that it shares."""

from typing import Literal

from viewbench.trainers.fit_settings import StageSettings, TrainingStages

Name = Literal["no-multiview-attention", "no-cross-domain-attention", "no-staging", "extra-channels", "sequential"]
SHARED = {  # the stages that each has in common with the full model
    "no-multiview-attention": (),
    "no-cross-domain-attention": ("multiview", "switcher"),
    "no-staging": (),
    "extra-channels": ("multiview",),
    "sequential": ("multiview",),
}


def plan(name: str, stages: TrainingStages) -> dict[str, list[tuple[str, StageSettings]]]:
    """For each of its models, by folder: the tasks that follow the shared stages."""

    def switcher(steps: int) -> StageSettings:
        return stages.switcher.model_copy(update={"steps": steps})

    later = stages.switcher.steps + stages.cross_domain.steps
    halves = {"normals": later // 2, "colour": later - later // 2}
    return {
        "no-multiview-attention": {"": list(stages)},
        "no-cross-domain-attention": {"": [("side_by_side", stages.cross_domain)]},
        "no-staging": {"": [("unstaged", switcher(stages.multiview.steps + later))]},
        "extra-channels": {"": [("channels", switcher(later))]},
        "sequential": {task: [(task, switcher(steps))] for task, steps in halves.items()},
    }[name]
