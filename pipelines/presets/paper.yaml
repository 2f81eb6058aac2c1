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
enhancer:
  model:
    views: [front, right, back, left]
    tile: 1024
    detail_gain: null
    diffusion: {schedule: stable_diffusion, snr_scale: 1.0, scale_input: false, prediction: epsilon, min_snr: 5.0, spacing: leading}
  pretrained: {stable_diffusion: stable-diffusion-v1-5/stable-diffusion-v1-5, ip_adapter: h94/IP-Adapter}
  degradation:
    rounds:
      - {chance: 1.0, blur: [0.2, 3.0], scale: [0.15, 1.5], jpeg: [30, 95]}
      - {chance: 0.8, blur: [0.2, 1.5], scale: [0.3, 1.2], jpeg: [30, 95]}
  training:
    devices: 8
    strategy: ddp
    precision: bf16-mixed
    gradient_checkpointing: true
    optimiser: adamw
    warmup_steps: 1
    betas: [0.9, 0.999]
    ema_decay: 0.0
  schedule: {steps: 40000, batch: 32, learning_rate: 0.00001, final_rate_share: 1.0}  # 40 passes over 32,000 objects
  sampling: {steps: 50, guidance: 3.0, strength: 0.2, inversion: 0.1}
cascade:  # the published edges are for a picture 2 wide
  grid: 128
  phases:
    - {resolution: 256, steps: 200, edges: [0.034, 0.012], rates: [0.3, 0.15]}
    - {resolution: 256, steps: 100, edges: [0.007, 0.0055], rates: [0.15, 0.04]}
  view_weights: [2.0, 0.05, 0.2, 1.0, 0.2, 0.05]
  texture_size: 2048
  refinement:
    rounds: 2
    fit: {resolution: 512, steps: 100, edges: [0.0055, 0.0035], rates: [0.15, 0.04]}
meshers: {objects: null, resolution: 256, corruption: {shift_pixels: 3}}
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
fields:  # the survey gives no sizes; these are near DeepSDF's and Functa's. Single signals stay as in quick
  sets:
    images: {resolution: 64, train: 20000, test: 512}
    objects: {resolution: 64, train: 4000, test: 128, sparse: 150}
    scenes: {resolution: 64, train: 4000, test: 128, sparse: 500}
  defaults: {width: 256, depth: 6, octaves: 5, code_size: 512, steps: 50000, batch: 32, points: 2048, learning_rate: 0.0005, test_steps: 400}
  methods: {maml: {steps: 50000}, reptile: {steps: 50000}, scratch: {test_steps: 1000, in: drop}}
transparent:  # the released code's sizes, steps and learning rate
  rendering: {views: 216, resolution: 800, samples: 256}
  networks:
    {encoding: mlp, radius: 0.5, width: 256, depth: 3, octaves: 6, harmonics: 5, view_octaves: 4, indirect: true, skip: false, shade_samples: true, coarse_samples: 64, samples: 128, background_samples: 32}
  outer:
    defaults: {steps: 200000, rays: 512, learning_rate: 0.0005, sharpness: [20, null], hold: 0, smoothness: 0, grid: 512}
  inner:
    defaults: {steps: 150000, rays: 1024, learning_rate: 0.0005, sharpness: [20, null], smoothness: 0, emptiness: 0, tilt: null, grid: 512}
tryon:  # the paper's sizes and schedules; its sampling steps are rounded to divisors of 1000
  methods: [parallel-unet, concatenation, two-networks]
  data: {validation: 200, figures: {train: 20000, validation: 100, test: 3000}}
  sizes: {base: 128, super: 256, final: 1024}
  training:
    {devices: 8, strategy: fsdp, precision: bf16-mixed, optimiser: adamw, warmup_steps: 10000, weight_decay: 0, ema_decay: 0.9999, condition_dropout: 0.1, blur: 0, mirror: false, swap_colours: false}
  base:
    shape:
      {fold: 1, widths: [128, 256, 512, 1024], blocks: [3, 4, 6, 7], attention_levels: 2, head_width: 128, embedding: 512, pose_maps: false, pixel_attention: 0, shortcuts: false, augmentation: 10, diffusion: &noise {snr_scale: 1, scale_input: false, prediction: epsilon, spacing: leading}}
    schedule: &long {steps: 500000, batch: 256, accumulate: 4, learning_rate: 0.0001, final_rate_share: 1}
  super:
    shape:
      {fold: 1, widths: [128, 128, 256, 512, 1024], blocks: [2, 3, 4, 7, 7], garment_blocks: [2, 3, 4, 6, 7], attention_levels: 1, head_width: 128, embedding: 512, pose_maps: false, pixel_attention: 0, shortcuts: false, augmentation: 10, diffusion: *noise}
    schedule: *long
  final:
    crop: 256
    shape: {fold: 2, widths: [128, 256, 512, 1024], blocks: [2, 4, 8, 8], embedding: 512, shortcuts: false, augmentation: 10, diffusion: *noise}
    schedule: *long
  sampling:
    levels: [0.0, 0.05, 0.1, 0.2, 0.3]
    base: {steps: 250, guidance: 2.0, eta: 1.0}
    super: {steps: 125, guidance: 2.0, eta: 1.0}
    final: {steps: 40, guidance: 2.0}
scoring:
  distribution: [fid]
