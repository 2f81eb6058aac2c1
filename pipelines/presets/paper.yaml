# What differs from params.yaml: the published sizes and schedules, for a node of eight GPUs.
preset: paper
compute: {accelerator: cuda, threads: 32}
machine: {checkpoint_seconds: 900}
objects: {objaverse: {categories: [all]}, test_share: 0.001, validation_share: 0.001}
render: {resolution: 512, samples: 16, cameras: [orthographic, perspective], random_rotation: true}
multiview:
  model:
    resolution: 256
    fill: 0.75
    widths: [320, 640, 1280, 1280]
    attention: [true, true, true, false]
    layers: 2
    heads: 8
    norm_groups: 32
    token_width: 768
    mirror_far_views: false
    diffusion: {schedule: stable_diffusion, snr_scale: 1.0, scale_input: false, prediction: epsilon, min_snr: 5.0, spacing: leading}
  pretrained:
    vae: lambdalabs/sd-image-variations-diffusers
    image_encoder: lambdalabs/sd-image-variations-diffusers
    unet: lambdalabs/sd-image-variations-diffusers
  pictures: {backgrounds: [1.0, 0.5, 0.0], masks: true}
  training:
    devices: 8
    strategy: ddp
    precision: bf16-mixed
    gradient_checkpointing: true
    optimiser: adamw
    warmup_steps: 100
    betas: [0.9, 0.999]
    label_rate_factor: 10.0
    ema_decay: 0.9999
    condition_dropout: 0.05
    mirror: false
    swap_colours: false
  stages:
    multiview: {steps: 80000, batch: 576, accumulate: 4, learning_rate: 0.0001, final_rate_share: 1.0}
    switcher: {steps: 80000, batch: 576, accumulate: 4, learning_rate: 0.00005, final_rate_share: 1.0}
    cross_domain: {steps: 80000, batch: 384, accumulate: 2, learning_rate: 0.00002, final_rate_share: 1.0}
  sampling: {steps: 50, guidance: 2.0, eta: 1.0}
fusion:
  steps: 3000
  rays: 8192
  coarse_samples: 128
  samples: 32
  levels: 10
  coarsest: 32
  finest: 388
  table_bits: 19
  width: 64
  view_weights: [1.0, 0.8, 0.2, 1.0, 0.4, 0.7]
  learning_rate: 0.01
  weights: {eikonal: 0.2, sparsity: 0.5, smoothness: 1.0}
  keep: {colour: 0.8, normal: 0.8, mask: 0.9}
  grid: 192
splatting:  # SGS's LLFF set-up
  photos: {max_width: 504}  # an eighth of the photos' size
  tabletop: {width: 504, height: 378, samples: 256}
  train:
    steps: 30000
    sh_interval: 0.03333
    half_size_until: 0.0
    rates: {position: 0.00016, final_position: 0.0000016, base_colour: 0.0025, view_colour: 0.000125, scale: 0.005, rotation: 0.001}
    densify: {start: 0.016667, stop: 0.5, rounds: 145, split_size: 0.00001, max_splats: 6000000}
  starts:
    sgs: {stop: 0.533333}
  methods:
    sgs: {share: 0.466667, prior_deviation: 0.01, rate: 0.0001}
    sgs+: {share: 0.02}
scoring:
  distribution: [fid]
