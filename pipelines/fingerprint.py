"""The first stage: check params.yaml and the downloads, and hash for each stage what DVC cannot see."""

from importlib.util import find_spec
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, digest, file_digest, file_stamp, tree_digest, tree_stamp, write_json
from viewbench.core.hub import weight_file
from viewbench.datasets.objaverse import Objaverse, read_pins, read_uids
from viewbench.datasets.objects import find_objects
from viewbench.datasets.render_sets import stamp_render_set
from viewbench.datasets.scenes.formats import capture_digest
from viewbench.datasets.signals.sets import files_of
from viewbench.eval.protocols import find
from viewbench.models.enhancer.sources import locate_sources
from viewbench.pipelines import layout
from viewbench.pipelines.code_hash import closure
from viewbench.pipelines.downloads import fetch_weights
from viewbench.pipelines.params import Params, read_params
from viewbench.pipelines.plugins import find_plugin
from viewbench.pipelines.sections import Outside
from viewbench.pipelines.stages.registry import MODULES
from viewbench.trainers.transparent.bounds import CLOUD


def code_of(module: str) -> dict[str, str]:
    spec = find_spec(package := module.partition(".")[0])
    if spec is None:
        raise ViewbenchError(f"the package {package} is not installed")
    return closure(Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent, module)


def _outside(method: Outside, seed: int, where: str) -> object:
    if method.plugin is not None:
        plugin = find_plugin(method.plugin)
        return plugin.value, plugin.dist and plugin.dist.version, code_of(plugin.module)
    if not (folder := Path(method.folder or "").expanduser() / str(seed)).is_dir():
        raise ViewbenchError(f"{layout.PARAMS}: {where}: has no predictions for seed {seed}: {folder} is no folder")
    return tree_digest(folder)


def _objects(params: Params) -> list[object]:
    """Files count by their sizes and dates, since there may be terabytes. The `objects` stage hashes what they hold."""
    settings, found = params.objects, list[object]()
    for folder in filter(None, (settings.folder, settings.test_folder)):
        objects = find_objects(Path(folder).expanduser(), file_stamp)
        found.append(digest({item: stamp for item, (_, stamp) in objects.items()}))
    if settings.renders is not None:
        found.append(stamp_render_set(Path(settings.renders).expanduser(), file_stamp))
    if settings.objaverse.uids is not None:
        found.append(digest(sorted(set(read_uids(Path(settings.objaverse.uids).expanduser())))))
    if settings.objaverse.used and params.machine.offline:
        source = Objaverse(params.machine.objaverse)
        source.fetch(pin.path for pin in source.select(settings.objaverse, read_pins(layout.PINS)).values())
    return found


def _inputs(params: Params) -> dict[str, object]:
    """By stage: what it reads outside outputs/."""
    protocols = [find(name)[0] for name in (params.scoring.image_protocol, params.scoring.mesh_protocol)]
    found: dict[str, object] = dict.fromkeys(
        ("score_image_to_3d", "score_meshers", "score_splatting", "score_transparent", "score_tryon"), protocols
    )
    found["objects"] = _objects(params)
    found["render"] = digest(code_of("viewbench.datasets.blender.objects"))  # all that can change a picture
    weights = {part: file_digest(weight_file(folder)) for part, folder in fetch_weights(params).items()}
    if (start := params.multiview.pretrained.unet) is not None:  # now, and not after days of rendering
        from viewbench.models.multiview.loading import check_start

        check_start(params.multiview.model, start)
    found |= {"train_multiview": weights, "train_ablation": weights, "encode": weights | {"unet": None}}
    enhancer = locate_sources(params.enhancer.pretrained)
    found["train_enhancer"] = {part: file_digest(file) for part, file in enhancer.items()}
    for name, path in params.splatting.scenes.items():
        found[f"scene@{name}"] = path and capture_digest(Path(path).expanduser())
    for name, signals in params.fields.sets.items():
        files = (
            find_objects(Path(signals.folder).expanduser(), file_stamp)
            if signals.folder and signals.dimensions == 3
            else {}
        )
        stamps = {item: files[item][1] if files else file_stamp(file) for item, file in files_of(signals).items()}
        found[f"field_data@{name}"] = digest(stamps)
    for name, source in params.transparent.scenes.items():
        capture = Path(source.folder or "").expanduser()
        cloud = (capture / CLOUD).is_file() and file_digest(capture / CLOUD)
        found[f"transparent_scene@{name}"] = source.folder and (capture_digest(capture), cloud)
    folders = filter(None, (params.tryon.data.folder, params.tryon.data.figures.photos))
    found["tryon_data"] = [tree_stamp(Path(folder).expanduser()) for folder in folders]
    for benchmark, methods in params.outside:
        for name, method in methods.items():
            for seed in params.seeds:
                found[f"outside_{benchmark}@{name}-{seed}"] = _outside(method, seed, f"outside.{benchmark}.{name}")
    return found


def write_fingerprints() -> None:
    inputs = _inputs(read_params(layout.PARAMS))
    with atomic_folder(layout.FINGERPRINTS) as out:
        for name in {*MODULES, *inputs}:
            write_json(out / name, {"inputs": inputs.get(name), "code": code_of(MODULES[name.partition("@")[0]])})
