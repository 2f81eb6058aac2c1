"""The module of each kind of stage. It holds a function of the kind's name."""

_KINDS = {
    "objects": ("objects",),
    "render": ("render",),
    "split": ("split",),
    "pack": ("pack",),
    "encode": ("encode",),
    "train": ("train_multiview", "train_switcher", "train_cross_domain", "train_ablation"),
    "sample": ("sample", "sample_ablation"),
    "enhancer": ("train_enhancer",),
    "mesh": ("mesh",),
    "meshers": ("compare_meshers",),
    "baselines": ("mean", "nearest", "hull", "true_hull"),
    "scene": ("scene",),
    "splat_start": ("splat_start",),
    "splat": ("splat",),
    "outside": ("outside_image_to_3d", "outside_splatting"),
    "score": ("score_image_to_3d", "score_meshers", "score_splatting"),
    "field_data": ("field_data", "field_signals"),
    "fields": ("field_completion", "field_fitting"),
    "score_fields": ("score_fields",),
    "transparent_scene": ("transparent_scene",),
    "transparent": ("transparent_outer", "transparent_inner"),
    "score_transparent": ("score_transparent",),
    "report": ("report",),
}
MODULES = {kind: f"viewbench.pipelines.stages.{module}" for module, kinds in _KINDS.items() for kind in kinds}
