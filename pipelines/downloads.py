"""All that a workspace needs from the internet."""

from pathlib import Path

from viewbench.core.hub import locate
from viewbench.eval.benchmarks.common import ScoringSettings
from viewbench.eval.images.scoring import NETWORKS
from viewbench.eval.images.weights import WEIGHTS
from viewbench.eval.protocols import image_rules
from viewbench.models.enhancer.sources import locate_sources
from viewbench.pipelines.params import Params


def fetch_metric_weights(scoring: ScoringSettings) -> None:
    for metric in (*image_rules(scoring.image_protocol)[1].metrics, *scoring.distribution):
        if (network := NETWORKS.get(metric, metric.removeprefix("lpips_"))) in WEIGHTS:
            WEIGHTS[network].fetch()


def fetch_weights(params: Params) -> dict[str, Path]:
    """Download those that are not in the cache. Returns the folder of each pretrained part of the multi-view model."""
    folders = {part: locate(source, part) for part, source in params.multiview.pretrained if source is not None}
    locate_sources(params.enhancer.pretrained)
    fetch_metric_weights(params.scoring)
    return folders
