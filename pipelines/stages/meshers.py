"""Run every mesher on some of the test objects."""

from viewbench.core.progress import say
from viewbench.core.seeds import unit_hash
from viewbench.datasets.objects import Manifest
from viewbench.datasets.renderings import INDEX, of_split, read_index
from viewbench.geometry.cameras import upright
from viewbench.models.settings import SamplingSettings
from viewbench.pipelines import layout
from viewbench.pipelines.meshers.making import Maker
from viewbench.pipelines.meshers.settings import Study
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.mesh import read_mesher
from viewbench.pipelines.stages.sample import Sampler
from viewbench.pipelines.stages.spreading import workers_for


def compare_meshers(stage: Stage) -> None:
    study, seed = stage.settings("meshers", Study), str(stage.value("seeds")[0])
    mesher, model = read_mesher(stage, seed), layout.MODELS / seed / "cross_domain"
    sampler = Sampler(str(model), stage.settings("multiview.sampling", SamplingSettings), int(seed), mesher.accelerator)
    work = stage.start(layout.MANIFEST, layout.SPLIT / INDEX, model, layout.MODELS / seed / "enhancer")
    tests = {each.id for each in of_split(read_index(layout.SPLIT)[1], "test")}
    entries = [each for each in Manifest.read(layout.MANIFEST).objects if each.id in tests]
    if not entries and study.objects != 0:
        say("compare_meshers: has nothing to do, as the test objects are renders with no files to take new views of")
    chosen = sorted(entries, key=lambda each: unit_hash("meshers", each.id))[: study.objects]
    objects = {each.id: (each.file(stage.machine.objaverse), upright(each.up)) for each in chosen}
    workers = workers_for(stage), workers_for(stage, mesher.accelerator == "cuda")
    stage.parts = Maker(study, mesher, sampler, work).make(objects, *workers, layout.predictions("meshers"))
