# Every setting of the pipeline. Change one and run `dvc repro`: only the stages that read it run again.
# Paths start from this folder. `viewbench check` names a misspelt key or a bad value. A key that is left out takes
# the default of the single commands, which for step counts and sizes is not always the value below.

preset: quick  # only the name that tables state; `viewbench init --preset` sets the values
seeds: [0]  # each method is trained and scored once for each

compute:  # results depend on these, as they do on the seed
  accelerator: cpu  # or cuda
  threads: 2  # for one training run; the devices of multiview.training share them

machine:  # these change no result, and rerun nothing
  workers: null  # processes for rendering, packing, sampling and meshing; null is one for each core
  checkpoint_seconds: 60  # a stopped stage goes on from its last checkpoint
  cache: null  # a folder for Objaverse and the weights, which can be moved; null is the libraries' own places
  offline: false  # download nothing, and check before the run that the cache has it all
  slurm:  # for `viewbench submit`, and for jobs above 0
    jobs: 0  # rendering, packing, encoding, sampling and meshing spread over so many jobs, in place of processes here
    cpus: 8  # for each job that does not train
    minutes: 1440  # the wall time, at which a job requeues
    grace_seconds: 300  # so long before it, a job saves and stops
    options: {}  # for sbatch, such as {partition: cpu, account: lab, mem-per-cpu: 4G}
    gpu_options: {}  # further ones for jobs with GPUs

objects:  # from one of folder, objaverse and renders; with none, they are generated
  folder: null  # your GLB, glTF, OBJ, FBX, PLY and STL files
  objaverse:  # each object's hash, licence and author are pinned in objaverse.json
    uids: null  # a file that lists them
    categories: []  # of LVIS, such as [teapot, chair], or [all]
    exclude: []  # uids
    licences: [cc0, by, by-sa, by-nc, by-nc-sa]  # objects under any other are left out
    limit: null  # take only so many, by lot
  renders: null  # six-view folders that exist already, ours or Wonder3D's; they are only read
  count: 800  # of generated objects
  seed: 0  # of the generator
  up: y  # the axis of the files that points up
  test_folder: null  # meshes, such as GSO's, to test on in place of test_share
  test_up: y
  test_share: 0.04
  validation_share: 0.04  # neither trained on nor scored: for tuning
  split_by: id  # what is hashed to decide a split; name (its first word) and folder keep a family together
  duplicate_distance: 0.002  # in box diagonals: an object this near a held-out one's shape is dropped; 0 is off

render:
  resolution: 128  # the enhancer learns to draw this size from half of it
  samples: 16  # paths traced for each pixel
  device: cpu  # or gpu
  cameras: [orthographic]  # and perspective; training objects are rendered with each, and the others with the first
  turns: 1  # render each training object from so many sides, evenly spaced
  random_rotation: false  # turn the rig by a random yaw and pitch for each object
  seed: 0  # of that
  rejects:  # an object that fails, or is past a limit, is left out and listed in outputs/renders/rejects.csv
    megabytes: 500  # of the file, with its textures
    seconds: 600  # for one set of views
    share: 0.05  # with more rejects the stage fails

multiview:
  model:
    resolution: 64  # of the pictures that it takes and makes
    fill: null  # crop so that the object fills this share of the picture, as the paper's 0.75; null is no crop
    fold: 4  # without a VAE, blocks of fold x fold pixels become channels
    widths: [64, 64, 64]  # channels at each level of the UNet
    attention: [false, true, true]  # the levels that attend across views
    layers: 1  # residual blocks at each level
    heads: 4
    norm_groups: 8
    token_width: 64  # of the input picture's embedding
    mirror_far_views: true  # draw the back and left views mirrored, in register with the front and right
    camera_switcher: true  # the label says whether the views are orthographic, as in Wonder3D++
    legacy_views: false  # label the views with the released checkpoints' angles, to fine-tune those
    diffusion:
      schedule: cosine  # or stable_diffusion
      snr_scale: 0.005  # scales the signal-to-noise ratio; pixels repeat each other, and need more noise than latents
      scale_input: true  # fade the noisy input out as its noise grows
      prediction: sample  # or epsilon, v_prediction
      min_snr: null  # the gamma of min-SNR loss weights; null weighs all timesteps alike
      spacing: trailing  # of the sampling steps; or leading, as Stable Diffusion has it
  pretrained:  # each a folder or a Hugging Face id, owner/name[@revision]
    vae: null  # null works on pixels
    image_encoder: null  # CLIP; null learns a token of the input picture
    unet: null  # to start from: Stable Diffusion's, a released Wonder3D, or one of ours; null is random weights
  pictures:
    backgrounds: [1.0]  # grey levels, of which training draws one for each example
    masks: false  # the first stage also learns masks to masks
  training:
    devices: 1  # on each node: GPUs, or CPU processes
    nodes: 1
    strategy: auto  # or ddp, fsdp; auto is DDP when there are several devices
    precision: 32-true  # or bf16-mixed, 16-mixed
    compile: false  # torch.compile each block of the UNet
    gradient_checkpointing: false  # less memory, for a third more time
    optimiser: muon  # or adamw; muon leaves the vectors to AdamW
    warmup_steps: 30
    betas: [0.9, 0.99]
    weight_decay: 0.01
    label_rate_factor: 1.0  # on the learning rate of the camera and domain embedding
    clip_norm: 1.0
    ema_decay: 0.98
    condition_dropout: 0.02  # the chance of hiding the input's token, its pixels, or both; guidance needs it
    shared_timestep: true  # false gives the two domains a timestep each, as the released code does
    mirror: true  # also train on mirror images
    swap_colours: true  # also train with R, G and B exchanged
  stages:  # batch counts objects over all devices; the learning rate falls linearly to final_rate_share of itself
    multiview:  # colour to colour, and normals to normals; with 0 steps, this is the two-stage schedule
      steps: 300
      batch: 4
      accumulate: 1
      learning_rate: 0.002
      final_rate_share: 0.5
    switcher:  # colour to the domain that the label names
      steps: 2600
      batch: 4
      accumulate: 1
      learning_rate: 0.002
      final_rate_share: 0.02
    cross_domain:  # both domains at once, with all but the attention between them frozen
      steps: 200
      batch: 4
      accumulate: 1
      learning_rate: 0.001
      final_rate_share: 0.02
  sampling:  # DDIM
    steps: 4  # must divide 1000
    guidance: 1.0  # classifier-free; 1 is none
    eta: 0.0  # 0 is deterministic, and 1 adds DDPM's noise
  # Any of no-multiview-attention, no-cross-domain-attention, no-staging, extra-channels and sequential
  ablations: []

enhancer:  # redraws colour and normal views at twice their size, for the cascade's refinement
  model:
    views: [front, front_right, right, back, left, front_left]  # in two rows; any others are enlarged bicubically
    tile: 64  # it trains and runs on squares of so many pixels
    detail_gain: 4.0  # diffuse what the control picture lacks, times this; null diffuses the picture
    fold: 4  # this and the sizes below are for a network that is not pretrained, and mean what multiview's do
    widths: [48, 48]
    attention: [false, true]
    layers: 1
    heads: 2
    norm_groups: 8
    token_width: 32
    diffusion: {schedule: cosine, snr_scale: 1.0, scale_input: true, prediction: sample, min_snr: null, spacing: trailing}
  pretrained:  # folders or Hugging Face ids. With them the ControlNet alone trains; without, all of it
    stable_diffusion: null  # 1.5: its UNet, VAE, text encoder and tokenizer
    ip_adapter: null  # with models/ip-adapter_sd15.safetensors and models/image_encoder
  degradation:  # how a true picture becomes the control: these rounds, and then halving and enlarging
    sharp_share: 0.15  # left as they are
    rounds:  # each with its chance, and bounds of the blur in pixels, of the scale, and of the JPEG quality
      - {chance: 0.5, blur: [0.0, 0.8], scale: [0.8, 1.0], jpeg: null}
  training:  # as multiview.training
    devices: 1
    nodes: 1
    strategy: auto
    precision: 32-true
    compile: false
    gradient_checkpointing: false
    optimiser: muon
    warmup_steps: 30
    betas: [0.9, 0.99]
    weight_decay: 0.01
    label_rate_factor: 1.0
    clip_norm: 1.0
    ema_decay: 0.98
    condition_dropout: 0.05  # the chance of hiding the prompt and the input picture
  schedule: {steps: 600, batch: 4, accumulate: 1, learning_rate: 0.004, final_rate_share: 0.02}  # batch counts tiles
  sampling:  # DDIM
    steps: 2
    guidance: 1.0
    eta: 0.0
    strength: 1.0  # the share of the steps that enlarging takes, from the noised views
    inversion: 0.5  # the share that a round of refinement inverts, and takes again
    control: 1.0  # scales the ControlNet's outputs

mesher: cascade  # or neus, with the settings in fusion

cascade:  # Wonder3D++: six views to a textured mesh
  start: hull  # or poisson, through the depths of the front and back normals; or sphere
  grid: 64  # points a side, for the first mesh
  phases:  # edges are lengths, where the picture is 1.35 wide; rates are a vertex's step, in edges. Both go from first to last
    - {resolution: 64, steps: 50, edges: [0.05, 0.035], rates: [0.45, 0.2]}
    - {resolution: 128, steps: 20, edges: [0.03, 0.025], rates: [0.15, 0.04]}
  weights:
    normal: 1.0
    mask: 3.0
    geometry: 0.02
    laplacian: 0.05
    expansion: 0.3
  view_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]  # front, front_right, right, back, left, front_left
  geometry_aware: true  # trust a normal by how squarely it faces its camera
  max_cosine: -0.1  # one that faces it less than this is left out
  keep: 0.99  # the share of pixels, those with the smallest errors, that the normal loss keeps
  align_views: true  # find views that are drawn off centre
  texture_size: 256
  refinement:
    rounds: 1  # 0 leaves the enhancer out
    feedback: true  # start from renders of the mesh, as the paper does; false starts from the views, as its code does
    fit: {resolution: 128, steps: 15, edges: [0.025, 0.025], rates: [0.05, 0.02]}

meshers:  # the comparison of the hull, NeuS and the cascade's steps, and of the enhancer with bicubic enlarging
  objects: 2  # test objects, by lot; null is all, and 0 none
  resolution: 64  # of the true views
  views: ["true", corrupted, generated, enlarged]  # the last is for the enhancer
  methods: [hull, neus, initial, coarse, textured, refined]
  corruption:
    normal_degrees: 10.0  # on average
    noise_pixels: 0.0  # over which the noise is smooth; 0 draws each pixel's by itself
    shift_pixels: 1  # of one view
  ablations: [no-geometry-weight, no-outlier-dropping]  # and no-alignment, poisson-start

fusion:  # NeuS: six views to a mesh with vertex colours
  steps: 150
  rays: 512  # for each step
  coarse_samples: 32  # on each ray, to find the surface
  samples: 12  # on each ray, near the surface
  levels: 6  # of the hash grid
  coarsest: 8  # grid points a side
  finest: 96
  table_bits: 16
  width: 32  # of the networks
  learning_rate: 0.03
  max_cosine: -0.1  # a normal that faces its camera less than this is left out
  view_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]  # front, front_right, right, back, left, front_left
  weights:
    colour: 0.5
    normal: 1.0
    mask: 1.0
    eikonal: 0.1
    sparsity: 0.1
    smoothness: 0.1
  keep:  # the share of rays, those with the smallest errors, that each loss keeps
    colour: 0.9
    normal: 0.95
    mask: 0.995
  grid: 96  # marching cubes' points a side

splatting:
  dataset: generated  # the name of this set of scenes, in tables
  scenes:  # name: a capture or a folder of photos; `tabletop: null` is the generated scene
    tabletop: null
  tabletop:  # the generated scene
    views: 32
    width: 192
    height: 144
    samples: 32
    seed: 0
  photos:
    holdout: 8  # every 8th is a test view, unless the capture has a split of its own
    downscale: 1
    max_width: 1600  # wider photos are shrunk to this
    validation: false  # for tuning: drop the test views, and score every 7th training view in their place
  train:  # times are shares of steps
    steps: 2000
    sh_interval: 0.15  # one more degree of view-dependent colour after each
    half_size_until: 0.5  # train on half-size photos until then
    ssim_weight: 0.2
    rates:
      position: 0.0016  # times the scene's extent, falling exponentially to final_position
      final_position: 0.00003
      base_colour: 0.01
      view_colour: 0.00025
      opacity: 0.05
      scale: 0.01
      rotation: 0.002
    densify:
      start: 0.05
      stop: 0.7
      rounds: 18
      gradient: 0.0002  # a splat whose centre is pulled harder is cloned or split
      split_size: 0.01  # of the scene's extent; a larger splat is split
      min_opacity: 0.005  # a fainter splat is pruned
      opacity_resets: 0  # spread evenly until stop
      max_splats: 80000
  starts:  # runs of plain 3DGS, each shared by the methods that name it
    full: {sh_degree: 3, stop: 1.0}  # the degree of view-dependent colour, and the share of the steps to take
    sgs: {sh_degree: 1, stop: 0.9}
  methods:  # kind is 3dgs, sgs+, sgs or ensemble. Add a name for each ablation; `<<` copies another's settings
    3dgs: {kind: 3dgs, start: full}
    sgs+: &plus
      kind: sgs+
      start: full
      share: 0.1  # further steps, which change the uncertainty alone
      prior: {colour: 0.05, position: 0.3, opacity: 0.1}  # deviations; position in pixels, opacity of its logit
      rate: 0.1
      by_place: 1.0  # the relative rate at which a colour's deviation learns to depend on the camera's place
      kl_weight: 0.3  # 1 is the evidence lower bound
      few_views: 20  # the variance doubles at a point that this many training views saw
      unseen: 0.3  # the deviation where none looked
      angle: 30  # in degrees: a view from this far aside counts as 1/e
    sgs: &sgs
      kind: sgs
      start: sgs
      share: 0.1  # variational steps
      sh_degree: 1  # harmonics to this degree are random; their covariance grows with its fourth power
      prior_deviation: 0.1  # this and the rate are tuned for a short run; the paper has 0.01 and 0.0001
      rate: 0.003  # the posterior's learning rate
      draws: 8  # renders for each step
      test_draws: 32
      kl_weight: 0.001
      ause_weight: 5.0
    sgs-no-ause:
      <<: *sgs
      ause_weight: 0
    sgs-no-kl:
      <<: *sgs
      kl_weight: 0
    ensemble: {kind: ensemble, start: full, members: 3}
    residual:  # one value for each splat, fitted to the training errors
      <<: *plus
      prior: {colour: 0.05, position: 0, opacity: 0}
      by_place: 0
      kl_weight: 0
      few_views: 0
      unseen: 0
    residual-counted:  # the same, with the count of training views that sgs+ has
      <<: *plus
      prior: {colour: 0.05, position: 0, opacity: 0}
      by_place: 0
      kl_weight: 0

fields:  # the neural fields benchmark: `dvc repro pipelines/fields/dvc.yaml`
  seeds: [0, 1, 2]
  validation: false  # for tuning: score the validation items in place of the test ones
  sets:  # kind is images, objects, or scenes of three to five objects
    images:
      kind: images
      folder: null  # yours; null is generated. What lies in its test/ is the test split
      split_by: id  # or name, folder: as in objects
      resolution: 32  # pixels or voxels a side
      train: 1000  # at most so many
      test: 48
      sparse: 100  # the pixels, or surface points, of a sparse observation
    objects: {kind: objects, folder: null, split_by: id, resolution: 32, train: 300, test: 16, sparse: 50}
    scenes: {kind: scenes, folder: null, split_by: id, resolution: 32, train: 300, test: 16, sparse: 150}
  defaults:  # of the methods below
    backbone: positional  # or relu, fourier, siren, dense, hash, and for shapes triplane
    width: 64
    depth: 3  # hidden layers
    octaves: 3  # of positional; fourier has four times as many random frequencies
    fourier_scale: 1.0  # their deviation, in cycles across the signal
    omega: 30.0  # of siren
    grid: 16  # points a side of dense and triplane, and of hash's finest level
    features: 4  # at each point of dense and triplane
    levels: 6  # of hash
    table_bits: 10
    code_size: 256  # numbers in all, whatever the extent; PCA gets as many components
    cells: 4  # a side, of a local code and of the encoder's pooling
    tokens: 8  # into which attention cuts a global code
    hyper_width: 32
    steps: 600  # of training
    batch: 32  # items
    points: 128  # of each
    learning_rate: 0.003
    code_rate: 0.03  # of an auto-decoder's training codes
    code_penalty: 0.001  # on the code's mean square, in training
    inner_steps: 3  # of MAML, also at test time; and of Reptile in training
    inner_rate: 0.02  # MAML learns its rates from this on
    test_steps: 40  # of Adam, on a new item's code or weights
    test_rate: 0.02
    test_penalty: 0.1  # on the code's mean squared distance from its start
  methods:  # each changes some defaults. `in: {set: {...}}` changes more for one set, and `in: {set: null}` leaves it out
    # finder: encoder, auto-decoder or hybrid, with an extent (global, local) and an injection (concatenation, film,
    # hypernetwork, attention); or with neither: maml, reptile, scratch
    encoder: {finder: encoder, extent: global, injection: film}
    auto-decoder: {finder: auto-decoder, extent: global, injection: film, code_penalty: 0.03}
    hybrid: {finder: hybrid, extent: global, injection: film}
    encoder-local: {finder: encoder, extent: local, injection: film}
    auto-decoder-local:
      {finder: auto-decoder, extent: local, injection: film, code_penalty: 0.2, test_penalty: 0.5, test_rate: 0.03, in: {images: {code_penalty: 0.03, test_penalty: 0.04}}}
    hybrid-local: {finder: hybrid, extent: local, injection: film}
    encoder-concatenation: {finder: encoder, extent: global, injection: concatenation}
    encoder-hypernetwork: {finder: encoder, extent: global, injection: hypernetwork}
    encoder-attention: {finder: encoder, extent: global, injection: attention}
    maml: {finder: maml, steps: 300, batch: 8}
    reptile: {finder: reptile, steps: 200, batch: 8, points: 256, inner_steps: 5, inner_rate: 0.003, test_rate: 0.003}
    scratch: {finder: scratch, test_steps: 100, test_rate: 0.005, in: {images: {test_steps: 40, test_rate: 0.01}}}
    scratch-3-steps: {finder: scratch, test_steps: 3, test_rate: 0.005}
  single:  # fitting one signal, with each backbone
    image:
      set: images
      count: 2  # of its test items
      resolution: 96
      parameters: 6000  # each backbone's grid, and then its width, grows to this
      steps: 500  # at equal parameters
      points: 1024  # for each step
      backbones:  # with changes to the defaults of `viewbench.trainers.fields.Method`
        relu: {learning_rate: 0.03}
        positional: {learning_rate: 0.01, octaves: 4}
        fourier: {learning_rate: 0.01, fourier_scale: 1.5}
        siren: {learning_rate: 0.003}
        dense: {learning_rate: 0.01, width: 16, depth: 2}
        hash: {learning_rate: 0.01, width: 16, depth: 2, grid: 48}
      steps_at_equal_cost: {relu: 500, positional: 480, fourier: 480, siren: 360, dense: 500, hash: 580}  # by benchmarks/field_costs.py
    mesh:
      set: objects
      count: 2
      resolution: 48
      parameters: 6000
      steps: 500
      points: 1024
      backbones:
        relu: {learning_rate: 0.01}
        positional: {learning_rate: 0.01}
        fourier: {learning_rate: 0.003}
        siren: {learning_rate: 0.001}
        dense: {learning_rate: 0.01, width: 16, depth: 2, features: 2}
        hash: {learning_rate: 0.01, width: 16, depth: 2, grid: 24}
        triplane: {learning_rate: 0.01, width: 16, depth: 2}
      steps_at_equal_cost: {relu: 500, positional: 570, fourier: 500, siren: 370, dense: 500, hash: 580, triplane: 350}

transparent:  # NU-NeRF: `dvc repro pipelines/transparent/dvc.yaml`. Lengths are in radii of the object's sphere
  seeds: [0]
  scenes:  # the interface is solid, thin or thick. Wider photos are shrunk; centre and radius are in the capture's units
    solid: {generate: solid, interface: solid, folder: null, width: 256, centre: null, radius: null}
    water: {generate: water, interface: thin, folder: null, width: 256, centre: null, radius: null}
    container: {generate: container, interface: thick, folder: null, width: 256, centre: null, radius: null}
    nested: {generate: nested, interface: solid, folder: null, width: 256, centre: null, radius: null}
    empty: {generate: empty, interface: solid, folder: null, width: 256, centre: null, radius: null}
    # mine: {folder: captures/jar, interface: thick}
  rendering: {views: 72, resolution: 96, samples: 64, seed: 0}  # every ninth view is for testing; tune on another seed
  networks:
    encoding: grid  # or mlp: the paper's eight layers, for the surfaces and the background
    radius: 0.75  # of the sphere that stage 1 starts as
    width: 64
    depth: 2  # hidden layers of the shading networks
    octaves: 3  # of their positional encodings
    harmonics: 4  # degrees of the light's encoding: 1, 2, 4, ...
    finest: 64  # points a side of the surfaces' grids
    background_finest: 250
    view_octaves: 0  # with any, the background's colour depends on the direction
    indirect: false  # light from the object itself, and the loss of its occlusion
    skip: true  # look for the surface in a coarse copy of the field, and skip the rays that miss it
    shade_samples: false  # shade each sample; else once a ray, where it is expected to stop
    coarse_samples: 32
    samples: 8
    background_samples: 12
  outer:  # stage 1
    defaults:
      steps: 1500
      rays: 1024
      learning_rate: 0.01
      sharpness: [25, 200]  # at the start and the end; an end of null is learned
      hold: 0.12  # of the steps, in which the shape waits for the background
      eikonal: 0.03
      smoothness: 0.2  # of the normals
      consistency: 0.5  # of the incident light with the background
      shading: glass  # opaque has no refraction network, and neus no physics at all
      grid: 96  # of marching cubes
    methods:  # each changes some defaults
      stage-1: {}
      no-refraction-mlp: {shading: opaque}
      no-consistency: {consistency: 0}
      neus: {shading: neus}
      start: {steps: 0}
  inner:  # stage 2
    defaults:
      steps: 700
      rays: 512
      learning_rate: 0.01
      sharpness: [30, 300]
      eikonal: 0.03
      smoothness: 0.003
      emptiness: 0.04  # on the inner surface's opacity
      tilt: 0.03  # on a learned correction of the shell's normals; null learns none
      rim: 0.01  # of a picture's width: the band inside a thick wall's outline that is left out
      shading: glass
      grid: 96
    methods:  # one that has a first stage's name takes its row in the tables
      nu-nerf: {outer: stage-1, relight: true}
      straight-rays: {outer: stage-1, straight: true}
      true-shell: {outer: stage-1, true_shell: true}
      start: {outer: start, steps: 0}

tryon:  # TryOnDiffusion: `dvc repro pipelines/tryon/dvc.yaml`
  seeds: [0]
  methods: [parallel-unet]  # add the ablations, at equal size: concatenation, two-networks, no-pixel-attention
  data:
    folder: null  # VITON-HD or DressCode; null generates figures
    garments: worn  # cut from another person's photo; or product, for flat shots
    pairing: unpaired  # the test pairs: swapped outfits; or paired, each person's own garment
    validation: 24  # pairs, at most
    figures:
      train: 1000  # outfits, each in two poses
      validation: 12
      test: 50
      swaps: 2  # the garments that each of those people tries on
      photos: null  # a folder of pictures to use as fabric, in place of patterns
      seed: 0
  sizes: {base: 32, super: 64, final: 128}  # pixels a side
  training:  # as multiview.training
    devices: 1
    nodes: 1
    strategy: auto
    precision: 32-true
    compile: false
    optimiser: muon
    warmup_steps: 30
    betas: [0.9, 0.99]
    weight_decay: 0.01
    label_rate_factor: 1.0
    clip_norm: 1.0
    ema_decay: 0.98
    condition_dropout: 0.02
    blur: 1.5  # of the low-resolution input: the largest deviation, in its pixels
    mirror: true
    swap_colours: true
  base:
    shape:
      fold: 2  # so many pixels a side become one cell's channels
      widths: [32]  # by level
      blocks: [1]  # on the way down, and again on the way up
      garment_blocks: null  # null is as many
      attention_levels: 1  # the lowest so many have self- and cross-attention
      head_width: 32
      embedding: 32  # the width of the pose tokens and of the FiLM vector
      pose_maps: true  # the poses are also drawn on the grid
      pixel_attention: 0.3  # the share of the pixels in a cross-attention between single pixels; 0 is none
      shortcuts: true  # the output may pass on each pixel of the aligned inputs
      augmentation: 0.03  # at level u, exp(-this x u^2) of a condition's variance is signal
      diffusion: {schedule: cosine, snr_scale: 0.005, scale_input: true, prediction: sample, min_snr: null, spacing: trailing}
    schedule: {steps: 1500, batch: 8, accumulate: 1, learning_rate: 0.005, final_rate_share: 0.02}
  super:
    shape:
      fold: 4
      widths: [48]
      blocks: [1]
      garment_blocks: null
      attention_levels: 1
      head_width: 48
      embedding: 32
      pose_maps: true
      pixel_attention: 0.3
      shortcuts: true
      augmentation: 0.03
      diffusion: {schedule: cosine, snr_scale: 0.005, scale_input: true, prediction: sample, min_snr: null, spacing: trailing}
    schedule: {steps: 1000, batch: 8, accumulate: 1, learning_rate: 0.005, final_rate_share: 0.02}
  final:  # shared by all methods
    crop: 32  # it trains on crops of this size
    shape:
      fold: 2
      widths: [32, 48]
      blocks: [1, 1]
      garment_blocks: null
      attention_levels: 0
      head_width: 64
      embedding: 32
      pose_maps: false
      pixel_attention: 0
      shortcuts: true
      augmentation: 0.03
      diffusion: {schedule: cosine, snr_scale: 0.005, scale_input: true, prediction: sample, min_snr: null, spacing: trailing}
    schedule: {steps: 1500, batch: 8, accumulate: 1, learning_rate: 0.005, final_rate_share: 0.02}
  sampling:
    batch: 8
    levels: [0.0, 0.25, 0.5]  # of noise augmentation; each stage takes the best on the validation pairs
    base: {steps: 2, guidance: 1.0, eta: 0.0}
    super: {steps: 2, guidance: 1.0, eta: 0.0}
    final: {steps: 2, guidance: 1.0, eta: 0.0}

outside:  # other code's methods; docs/outside-methods.md has the folder layouts
  # name: {folder: PATH} or {plugin: ENTRY_POINT, options: {...}}, and if need be label, axes and scale
  image_to_3d: {}
  splatting: {}

scoring:
  image_protocol: viewbench-v1  # a name from docs/protocols.md, or a YAML file
  mesh_protocol: viewbench-v1
  align: false  # fit every method's meshes to the truth first
  distribution: [fid_torchvision]  # any of fid, kid, fid_torchvision, kid_torchvision, fd_dinov2

report:
  baselines: []  # methods to test the others against; by default nearest, nearest photo and edges (sgs+)

tracking:
  uri: null  # an MLflow server or database; null is $MLFLOW_TRACKING_URI, or else mlflow.db here
  prefix: ""  # goes before the names of the MLflow experiments
