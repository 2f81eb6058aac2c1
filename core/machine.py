"""What this process may use."""

import os


def core_count() -> int:
    """The cores that this process may use, which a scheduler or container can make fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_first_rank() -> bool:
    """Of the copies of one command that Lightning, torchrun or srun start, the first alone writes files."""
    names = ["RANK", "LOCAL_RANK", "NODE_RANK", *["SLURM_PROCID"] * started_by_srun()]
    return all(os.environ.get(name, "0") == "0" for name in names)


def started_by_srun() -> bool:
    """As one of several ranks. A plain allocation has SLURM's other variables too."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
