"""The first stage: check params.yaml, and write for each stage the hashes of what DVC cannot see for itself."""

from importlib.util import find_spec
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, digest, tree_digest, write_json
from viewbench.datasets.objects import find_objects
from viewbench.datasets.scenes.formats import capture_digest
from viewbench.eval.protocols import find
from viewbench.pipelines import layout
from viewbench.pipelines.code_hash import closure
from viewbench.pipelines.params import Params, read_params
from viewbench.pipelines.plugins import find_plugin
from viewbench.pipelines.sections import Outside
from viewbench.pipelines.stages.registry import MODULES


def _code(module: str) -> dict[str, str]:
    spec = find_spec(package := module.partition(".")[0])
    if spec is None:
        raise ViewbenchError(f"the package {package} is not installed")
    return closure(Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent, module)


def _outside(method: Outside, seed: int, where: str) -> object:
    if method.plugin is not None:
        plugin = find_plugin(method.plugin)
        return plugin.value, plugin.dist and plugin.dist.version, _code(plugin.module)
    if not (folder := Path(method.folder or "").expanduser() / str(seed)).is_dir():
        raise ViewbenchError(f"{layout.PARAMS}: {where}: has no predictions for seed {seed}: {folder} is no folder")
    return tree_digest(folder)


def _inputs(params: Params) -> dict[str, object]:
    """By stage: what it reads outside outputs/."""
    protocols = [find(name)[0] for name in (params.scoring.image_protocol, params.scoring.mesh_protocol)]
    found: dict[str, object] = dict.fromkeys(("score_image_to_3d", "score_splatting"), protocols)
    if params.objects.folder is not None:
        objects = find_objects(Path(params.objects.folder).expanduser())
        found["objects"] = digest({item: sha256 for item, (_, sha256) in objects.items()})
    for name, path in params.splatting.scenes.items():
        found[f"scene@{name}"] = path and capture_digest(Path(path).expanduser())
    for benchmark, methods in params.outside:
        for name, method in methods.items():
            for seed in params.seeds:
                found[f"outside_{benchmark}@{name}-{seed}"] = _outside(method, seed, f"outside.{benchmark}.{name}")
    return found


def write_fingerprints() -> None:
    inputs = _inputs(read_params(layout.PARAMS))
    with atomic_folder(layout.FINGERPRINTS) as out:
        for name in {*MODULES, *inputs}:
            write_json(out / name, {"inputs": inputs.get(name), "code": _code(MODULES[name.partition("@")[0]])})
