image_to_3d:
  title: "Published: one picture to 3D on Google Scanned Objects"
  source: >-
    As reported by Wonder3D++ (arXiv:2511.01767). Taken from a third party's transcription and not checked against the
    paper: check before quoting. Other data, model sizes and protocol than in any table of viewbench's own runs.
  header: [Method, Chamfer ↓, Volume IoU ↑, PSNR ↑, SSIM ↑, LPIPS ↓]
  rows:
    Zero123: 0.0339 0.5035 18.93 0.779 0.166
    SyncDreamer: 0.0261 0.5421 20.05 0.798 0.146
    Era3D: 0.0239 0.5340 22.49 0.916 0.069
    Unique3D: 0.0238 0.5134 21.71 0.913 0.083
    Wonder3D: 0.0222 0.5521 22.92 0.919 0.063
    Wonder3D++ (orthographic): 0.0193 0.6402 23.95 0.933 0.051

splatting:
  title: "Published: splatting with uncertainty on Mip-NeRF 360"
  source: >-
    As reported by Auh et al., Enhanced Stochastic Gaussian Splatting (ARSO 2026), in the README of
    github.com/egauh0113/enhanced-stochastic-gaussian-splatting. Other data, schedules and protocol than in any table
    of viewbench's own runs.
  header: [Method, PSNR ↑, SSIM ↑, LPIPS ↓, AUSE-RMSE ↓, AUSE-MAE ↓]
  rows:
    3DGS: 29.79 0.912 0.049 - -
    SGS: 26.30 0.873 0.091 0.0139 0.0084
    E-SGS on 2DGS: 28.58 0.885 0.070 0.0169 0.0087
    E-SGS on 3DGS: 28.95 0.898 0.062 0.0165 0.0082

tryon:
  title: "Published: unpaired try-on on VITON-HD"
  source: >-
    As reported by TryOnDiffusion (arXiv:2306.08276), for models trained on four million private pairs. Other data,
    model sizes and protocol than in any table of viewbench's own runs.
  header: [Method, FID ↓, KID x 1000 ↓]
  rows:
    TryOnGAN: 30.202 18.586
    SDAFN: 33.511 20.929
    HR-VITON: 30.458 17.257
    TryOnDiffusion: 23.352 10.838
    With concatenation: 25.093 12.360
    As two networks: 28.330 17.339
