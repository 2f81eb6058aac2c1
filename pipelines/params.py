"""All of params.yaml, typed. A stage reads its own sections alone; the first stage checks the whole."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from viewbench.core.errors import ViewbenchError
from viewbench.core.settings import Settings, read_yaml
from viewbench.datasets.blender.objects import RenderSettings
from viewbench.datasets.blender.tabletop import TabletopSettings
from viewbench.datasets.objects import ObjectSettings
from viewbench.eval import protocols
from viewbench.eval.benchmarks.common import ScoringSettings
from viewbench.eval.meshes.alignment import Frame
from viewbench.models.enhancer.settings import EnhancerSampling, EnhancerSettings, EnhancerSources
from viewbench.models.settings import MultiViewSettings, Pretrained, SamplingSettings
from viewbench.pipelines.field_study.settings import Fields
from viewbench.pipelines.meshers.settings import Study
from viewbench.pipelines.sections import (
    Compute,
    Label,
    Machine,
    Name,
    Outside,
    Photos,
    Report,
    Seeds,
    Tracking,
    once_each,
)
from viewbench.pipelines.transparent.settings import Transparent
from viewbench.pipelines.tryon.settings import TryOn
from viewbench.trainers.enhancer.settings import Degradation, EnhancerTraining
from viewbench.trainers.fit_settings import (
    MultiViewTraining,
    StageSettings,
    TrainingPictures,
    TrainingStages,
)
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.fusion.mesher import Method
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.multiview import ablations
from viewbench.trainers.splats.settings import AnyMethod, SplatSettings, Start

BUILT_IN_METHODS = (
    "wonder3d",
    "hull (wonder3d)",
    "mean",
    "nearest",
    "hull (true views)",
    "true views",
    "nearest photo",
)


class MultiView(Settings):
    model: MultiViewSettings
    pretrained: Pretrained
    pictures: TrainingPictures
    training: MultiViewTraining
    stages: TrainingStages
    sampling: SamplingSettings
    ablations: Annotated[tuple[ablations.Name, ...], AfterValidator(once_each)]

    @model_validator(mode="after")
    def _codec_fits(self) -> Self:
        model = self.model
        if self.pretrained.vae is not None:
            if self.training.mirror or self.training.swap_colours:
                raise ValueError("a VAE's latents are made once, so training.mirror and swap_colours must be false")
        elif self.pictures.backgrounds != (1.0,) or (model.fill or 0) > 0.75:
            raise ValueError("without a VAE, pictures.backgrounds must be [1.0], and model.fill at most 0.75")
        elif model.crop % (stride := model.fold * 2 ** (len(model.widths) - 1)):
            raise ValueError(
                f"3/4 of the resolution, {model.crop}, must be a multiple of fold x 2^(levels - 1), {stride}"
            )
        return self

    @model_validator(mode="after")
    def _batches_divide(self) -> Self:
        for name, stage in self.stages:
            self.training.check_batch(f"stages.{name}", stage)
        return self


class Enhancer(Settings):
    model: EnhancerSettings
    pretrained: EnhancerSources
    degradation: Degradation
    training: EnhancerTraining
    schedule: StageSettings
    sampling: EnhancerSampling

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        self.training.check_batch("schedule", self.schedule)
        return self


class Splatting(Settings):
    dataset: Label
    scenes: dict[Name, str | None] = Field(min_length=1)
    tabletop: TabletopSettings
    photos: Photos
    train: SplatSettings
    starts: dict[Name, Start]
    methods: dict[Name, AnyMethod] = Field(min_length=1)

    @model_validator(mode="after")
    def _scenes_have_paths(self) -> Self:
        for name, path in self.scenes.items():
            if not path and (name, path) != ("tabletop", None):
                raise ValueError(f"scenes.{name} has no path; only `tabletop: null` is generated")
        for name, method in self.methods.items():
            if "start" not in method.model_fields_set or method.start not in self.starts:
                raise ValueError(f"methods.{name}.start should name one of starts: {', '.join(self.starts)}")
        return self


class OutsideMethods(Settings):
    image_to_3d: dict[Name, Outside]
    splatting: dict[Name, Outside]


class Params(Settings):
    preset: Label
    seeds: Seeds
    compute: Compute
    machine: Machine
    objects: ObjectSettings
    render: RenderSettings
    multiview: MultiView
    enhancer: Enhancer
    mesher: Method
    cascade: CascadeSettings
    fusion: NeusSettings
    meshers: Study
    splatting: Splatting
    fields: Fields
    transparent: Transparent
    tryon: TryOn
    outside: OutsideMethods
    scoring: ScoringSettings
    report: Report
    tracking: Tracking

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.render.resolution < self.multiview.model.resolution:
            raise ValueError("render.resolution is below multiview.model.resolution")
        cause = self.multiview.model.against_perspective(self.multiview.pretrained.vae is not None)
        if "perspective" in self.render.cameras and cause:
            raise ValueError(f"render.cameras has perspective, {cause}")
        for benchmark, methods in self.outside:
            taken = {*BUILT_IN_METHODS, *self.multiview.ablations, *self.splatting.methods}
            for name, method in methods.items():
                Frame.parse({"axes": method.axes, "scale": method.scale}, "params.yaml", f"outside.{benchmark}.{name}")
                if (label := method.label or name) in taken:
                    raise ValueError(f"outside.{benchmark}.{name}: another method is called '{label}'")
                taken.add(label)
        try:
            protocols.image_rules(self.scoring.image_protocol)
            protocols.mesh_rules(self.scoring.mesh_protocol)
        except ViewbenchError as error:
            raise ValueError(f"scoring: {error}") from None
        return self


def read_params(path: Path) -> Params:
    return Params.parse(read_yaml(path), str(path))
