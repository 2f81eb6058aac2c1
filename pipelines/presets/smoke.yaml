# What differs from params.yaml. It proves the plumbing, and learns next to nothing.
preset: smoke
objects: {count: 14, test_share: 0.15, validation_share: 0.1}
render: {resolution: 32, samples: 4}
multiview:
  model: {resolution: 32, fold: 3, widths: [32, 32], attention: [false, true], token_width: 16}
  training: {warmup_steps: 5}
  stages:
    multiview: {steps: 20, batch: 2}
    switcher: {steps: 40, batch: 2}
    cross_domain: {steps: 10, batch: 2}
  sampling: {steps: 2, guidance: 1.2}
enhancer:
  model: {tile: 32, widths: [16, 16]}
  schedule: {steps: 10, batch: 2}
cascade:
  grid: 32
  phases:
    - {resolution: 32, steps: 10, edges: [0.06, 0.05], rates: [0.3, 0.15]}
    - {resolution: 48, steps: 5, edges: [0.04, 0.04], rates: [0.15, 0.04]}
  texture_size: 128
  refinement: {fit: {resolution: 64, steps: 2, edges: [0.04, 0.04]}}
meshers: {objects: 1, resolution: 32, views: [generated, enlarged], ablations: []}
fusion: {steps: 40, rays: 256, finest: 32, grid: 32}
splatting:
  tabletop: {views: 9, width: 48, height: 36, samples: 4}
  train:
    steps: 60
    densify: {rounds: 2, max_splats: 2000}
  methods: {sgs-no-ause: drop, sgs-no-kl: drop, ensemble: drop, residual: drop, residual-counted: drop}
fields:
  seeds: [0]
  sets:
    images: {resolution: 12, train: 8, test: 2, sparse: 20}
    objects: {resolution: 12, train: 6, test: 2}
    scenes: drop
  defaults: {width: 16, code_size: 64, steps: 10, points: 32, test_steps: 3}
  methods:
    {encoder-local: drop, auto-decoder-local: drop, hybrid-local: drop, encoder-concatenation: drop, encoder-hypernetwork: drop, encoder-attention: drop, reptile: drop, scratch: drop, maml: {steps: 3}}
  single:
    image:
      count: 1
      resolution: 16
      steps: 10
      backbones: {relu: drop, positional: drop, fourier: drop, dense: drop}
      steps_at_equal_cost: {relu: drop, positional: drop, fourier: drop, dense: drop, siren: 10, hash: 12}
    mesh: drop
transparent:
  scenes: {solid: drop, water: drop, nested: drop, empty: drop}
  rendering: {views: 9, resolution: 24, samples: 4}
  networks: {finest: 16, background_finest: 32}
  outer:
    defaults: {steps: 5, rays: 128, grid: 32}
    methods: {no-refraction-mlp: drop, no-consistency: drop, neus: drop}
  inner:
    defaults: {steps: 3, rays: 128, grid: 32}
    methods: {straight-rays: drop}
tryon:
  data: {validation: 2, figures: {train: 4, validation: 2, test: 3}}
  sizes: {base: 8, super: 16, final: 32}
  base: {shape: {widths: [16, 16], blocks: [1, 1], head_width: 16}, schedule: {steps: 3, batch: 2}}
  super: {shape: {widths: [16], head_width: 16}, schedule: {steps: 3, batch: 2}}
  final: {crop: 16, shape: {widths: [16, 16]}, schedule: {steps: 3, batch: 2}}
  sampling: {levels: [0.0, 0.5], base: {steps: 2, guidance: 2.0}, super: {steps: 2}}
