"""viewbench download"""

from contextlib import chdir
from pathlib import Path

from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.objaverse import Objaverse
from viewbench.pipelines import layout
from viewbench.pipelines.downloads import fetch_weights
from viewbench.pipelines.params import read_params


def download(workspace: Path, cache: Path | None) -> None:
    changes = {"cache": str(cache.resolve())} if cache else {}
    with chdir(workspace):
        params = read_params(layout.PARAMS)
        machine = params.machine.model_copy(update={"offline": False, **changes})
        machine.use_cache()
        fetch_weights(params)
        blender_environment()
        wanted = params.objects.objaverse
        count = len(Objaverse(machine.objaverse).obtain(wanted, layout.PINS)) if wanted.used else 0
        place = Path(machine.cache).expanduser().resolve() if machine.cache else "the libraries' usual caches"
    print(f"Blender, all weights{f' and {count} objects' * bool(count)} are in {place}")
    if machine.cache:
        print("On a machine without internet, set machine.cache to a copy of it, and machine.offline to true")
