"""Every metric: how it is shown, which way is better, and in which table it stands."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    label: str
    table: Literal["pictures", "agreement", "meshes", "uncertainty"]
    digits: int
    better: Literal[1, -1, 0]  # higher, lower, or neither
    enough_samples: int | None = None  # for a metric of a whole set: with fewer pictures it is marked

    @property
    def arrow(self) -> str:
        return {1: "↑", -1: "↓", 0: ""}[self.better]


METRICS = {
    "psnr": Metric("PSNR", "pictures", 2, 1),
    "ssim": Metric("SSIM", "pictures", 3, 1),
    "lpips_vgg": Metric("LPIPS-VGG", "pictures", 3, -1),
    "lpips_alex": Metric("LPIPS-Alex", "pictures", 3, -1),
    "garment_psnr": Metric("Garment PSNR", "pictures", 2, 1),
    "garment_ssim": Metric("Garment SSIM", "pictures", 3, 1),
    "garment_lpips": Metric("Garment LPIPS", "pictures", 3, -1),
    "outside_psnr": Metric("Outside PSNR", "pictures", 2, 1),
    "kept_psnr": Metric("Kept PSNR", "pictures", 2, 1),
    "retrieval": Metric("Retrieval", "pictures", 2, 1),
    "normal_psnr": Metric("Normal PSNR", "pictures", 2, 1),
    "normal_angle": Metric("Normal angle", "pictures", 1, -1),
    "fid": Metric("FID", "pictures", 1, -1, 10_000),
    "fid_torchvision": Metric("FID-torchvision", "pictures", 1, -1, 10_000),
    "fd_dinov2": Metric("FD-DINOv2", "pictures", 1, -1, 10_000),
    "kid": Metric("KID", "pictures", 4, -1, 1000),
    "kid_torchvision": Metric("KID-torchvision", "pictures", 4, -1, 1000),
    "outline_agreement": Metric("Outline agreement", "agreement", 3, 1),
    "colour_disagreement": Metric("Colour disagreement", "agreement", 4, -1),
    "domain_agreement": Metric("Domain agreement", "agreement", 3, 1),
    "chamfer": Metric("Chamfer", "meshes", 4, -1),
    "chamfer_floor": Metric("Chamfer floor", "meshes", 4, 0),
    "fscore": Metric("F-score", "meshes", 3, 1),
    "normal_consistency": Metric("Normal consistency", "meshes", 3, 1),
    "volume_iou": Metric("Volume IoU", "meshes", 3, 1),
    "watertight": Metric("Watertight", "meshes", 2, 1),
    "outer_chamfer": Metric("Outer Chamfer", "meshes", 4, -1),
    "outer_chamfer_floor": Metric("Outer floor", "meshes", 4, 0),
    "outer_fscore": Metric("Outer F-score", "meshes", 3, 1),
    "inner_chamfer": Metric("Inner Chamfer", "meshes", 4, -1),
    "inner_chamfer_floor": Metric("Inner floor", "meshes", 4, 0),
    "inner_fscore": Metric("Inner F-score", "meshes", 3, 1),
    "index_error": Metric("Index error", "meshes", 3, -1),
    "false_filling": Metric("False filling", "meshes", 4, -1),
    "ause_rmse": Metric("AUSE-RMSE", "uncertainty", 4, -1),
    "ause_mae": Metric("AUSE-MAE", "uncertainty", 4, -1),
    "ause_rmse_normalised": Metric("Norm. AUSE-RMSE", "uncertainty", 3, -1),
    "ause_mae_normalised": Metric("Norm. AUSE-MAE", "uncertainty", 3, -1),
    "aurg_rmse": Metric("AURG-RMSE", "uncertainty", 4, 1),
    "aurg_mae": Metric("AURG-MAE", "uncertainty", 4, 1),
    "nll": Metric("NLL", "uncertainty", 2, -1),
    "calibration_error": Metric("Calibration error", "uncertainty", 3, -1),
}


def names_in(table: str) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.table == table]
