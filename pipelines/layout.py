"""Where things lie in a workspace. dvc.yaml names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PINS = Path("objaverse.json")
OUTPUTS = Path("outputs")
FINGERPRINTS = OUTPUTS / "fingerprints"
OBJECTS = OUTPUTS / "objects"
MANIFEST = OBJECTS / "objects.json"
RENDERS = OUTPUTS / "renders"
SPLIT = OUTPUTS / "split"
MODELS = OUTPUTS / "models"
PACKED = OUTPUTS / "image_to_3d/train"
LATENTS = OUTPUTS / "image_to_3d/latents"
TRUTH = OUTPUTS / "image_to_3d/truth"
SCENES = OUTPUTS / "splatting/scenes"
STARTS = OUTPUTS / "splatting/starts"
FIELD_DATA = OUTPUTS / "fields/data"
FIELD_SIGNALS = OUTPUTS / "fields/signals"
FIELD_TIMES = OUTPUTS / "fields/times"
TRANSPARENT_SCENES = OUTPUTS / "transparent/scenes"
TRYON_DATA = OUTPUTS / "tryon/data"
TRYON_MODELS = OUTPUTS / "tryon/models"
REPORTS = Path("reports")


def predictions(benchmark: str, *parts: str | int) -> Path:
    return OUTPUTS.joinpath(benchmark, "predictions", *map(str, parts))


def scores(benchmark: str) -> Path:
    return OUTPUTS / benchmark / "scores"
