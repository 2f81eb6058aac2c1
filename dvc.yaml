# The main pipeline. Every setting is in params.yaml.
#
# DVC cannot see installed code, so the first stage writes a fingerprint for each of the others: the hash of the code
# that it imports, of its libraries' versions, and of any files of yours that it reads. Each stage also leaves a record
# of its settings, curve, time and memory in outputs/runs/, on which only the report depends.

stages:
  fingerprint:
    cmd: viewbench stage fingerprint
    always_changed: true
    outs:
      - outputs/fingerprints: {cache: false}

  # ---- One picture to 3D ----

  objects:
    cmd: viewbench stage objects
    deps: [outputs/fingerprints/objects]
    params: [objects]
    outs: [outputs/objects, outputs/runs/objects.json]

  render:
    cmd: viewbench stage render
    deps: [outputs/fingerprints/render, outputs/objects]
    params: [render]
    outs:
      - outputs/renders: {persist: true}  # what is there already is not rendered again
      - outputs/runs/render.json

  split:
    cmd: viewbench stage split
    deps: [outputs/fingerprints/split, outputs/renders]
    params: [objects.duplicate_distance]
    outs: [outputs/split, outputs/runs/split.json]

  pack:
    cmd: viewbench stage pack
    deps: [outputs/fingerprints/pack, outputs/split]
    params: [multiview.model.resolution, multiview.model.fill]
    outs: [outputs/image_to_3d/train, outputs/image_to_3d/truth, outputs/runs/pack.json]

  encode:
    cmd: viewbench stage encode
    deps: [outputs/fingerprints/encode, outputs/image_to_3d/train]
    params:
      - compute.accelerator
      - multiview.model.mirror_far_views
      - multiview.pictures
      - multiview.pretrained.vae
      - multiview.pretrained.image_encoder
    outs: [outputs/image_to_3d/latents, outputs/runs/encode.json]

  train_multiview:
    foreach: ${seeds}
    do:
      cmd: viewbench stage train_multiview ${item}
      deps: [outputs/fingerprints/train_multiview, outputs/image_to_3d/train, outputs/image_to_3d/latents]
      params:
        - compute
        - multiview.model
        - multiview.pretrained
        - multiview.pictures
        - multiview.training
        - multiview.stages.multiview
      outs:
        - outputs/models/${item}/multiview
        - outputs/runs/train_multiview@${item}.json

  train_switcher:
    foreach: ${seeds}
    do:
      cmd: viewbench stage train_switcher ${item}
      deps:
        - outputs/fingerprints/train_switcher
        - outputs/image_to_3d/train
        - outputs/image_to_3d/latents
        - outputs/models/${item}/multiview
      params: [compute, multiview.pictures, multiview.training, multiview.stages.switcher]
      outs:
        - outputs/models/${item}/switcher
        - outputs/runs/train_switcher@${item}.json

  train_cross_domain:
    foreach: ${seeds}
    do:
      cmd: viewbench stage train_cross_domain ${item}
      deps:
        - outputs/fingerprints/train_cross_domain
        - outputs/image_to_3d/train
        - outputs/image_to_3d/latents
        - outputs/models/${item}/switcher
      params: [compute, multiview.pictures, multiview.training, multiview.stages.cross_domain]
      outs:
        - outputs/models/${item}/cross_domain
        - outputs/runs/train_cross_domain@${item}.json

  sample:
    foreach: ${seeds}
    do:
      cmd: viewbench stage sample ${item}
      deps:
        - outputs/fingerprints/sample
        - outputs/image_to_3d/truth
        - outputs/models/${item}/cross_domain
      params: [compute.accelerator, multiview.sampling]
      outs:
        - outputs/image_to_3d/predictions/wonder3d/${item}/views
        - outputs/runs/sample@${item}.json

  train_ablation:
    matrix:
      name: ${multiview.ablations}
      seed: ${seeds}
    cmd: viewbench stage train_ablation ${item.name} ${item.seed}
    deps:
      - outputs/fingerprints/train_ablation
      - outputs/image_to_3d/train
      - outputs/image_to_3d/latents
      - outputs/models/${item.seed}/multiview
      - outputs/models/${item.seed}/switcher
    params: [compute, multiview.model, multiview.pretrained, multiview.pictures, multiview.training, multiview.stages]
    outs:
      - outputs/models/${item.seed}/ablations/${item.name}
      - outputs/runs/train_ablation@${item.name}-${item.seed}.json

  sample_ablation:
    matrix:
      name: ${multiview.ablations}
      seed: ${seeds}
    cmd: viewbench stage sample_ablation ${item.name} ${item.seed}
    deps:
      - outputs/fingerprints/sample_ablation
      - outputs/image_to_3d/truth
      - outputs/models/${item.seed}/ablations/${item.name}
    params: [compute.accelerator, multiview.sampling]
    outs:
      - outputs/image_to_3d/predictions/_ablations/${item.name}/${item.seed}
      - outputs/runs/sample_ablation@${item.name}-${item.seed}.json

  train_enhancer:
    foreach: ${seeds}
    do:
      cmd: viewbench stage train_enhancer ${item}
      deps: [outputs/fingerprints/train_enhancer, outputs/split]
      params:
        - compute
        - enhancer.model
        - enhancer.pretrained
        - enhancer.degradation
        - enhancer.training
        - enhancer.schedule
      outs:
        - outputs/models/${item}/enhancer
        - outputs/runs/train_enhancer@${item}.json

  mesh:
    foreach: ${seeds}
    do:
      cmd: viewbench stage mesh ${item}
      deps:
        - outputs/fingerprints/mesh
        - outputs/image_to_3d/predictions/wonder3d/${item}/views
        - outputs/image_to_3d/truth
        - outputs/models/${item}/enhancer
      params: [compute.accelerator, mesher, cascade, fusion, enhancer.sampling]
      outs:
        - outputs/image_to_3d/predictions/wonder3d/${item}/meshes
        - outputs/runs/mesh@${item}.json

  hull:
    foreach: ${seeds}
    do:
      cmd: viewbench stage hull ${item}
      deps:
        - outputs/fingerprints/hull
        - outputs/image_to_3d/predictions/wonder3d/${item}/views
      outs:
        - outputs/image_to_3d/predictions/hull/${item}
        - outputs/runs/hull@${item}.json

  true_hull:
    cmd: viewbench stage true_hull
    deps: [outputs/fingerprints/true_hull, outputs/image_to_3d/truth]
    outs: [outputs/image_to_3d/predictions/true_hull, outputs/runs/true_hull.json]

  mean:
    cmd: viewbench stage mean
    deps: [outputs/fingerprints/mean, outputs/image_to_3d/train, outputs/image_to_3d/truth]
    outs: [outputs/image_to_3d/predictions/mean, outputs/runs/mean.json]

  nearest:
    cmd: viewbench stage nearest
    deps: [outputs/fingerprints/nearest, outputs/image_to_3d/train, outputs/image_to_3d/truth, outputs/split]
    outs: [outputs/image_to_3d/predictions/nearest, outputs/runs/nearest.json]

  outside_image_to_3d:
    matrix:
      method: ${outside.image_to_3d}
      seed: ${seeds}
    cmd: viewbench stage outside_image_to_3d ${item.method} ${item.seed}
    deps:
      - outputs/fingerprints/outside_image_to_3d@${item.method}-${item.seed}
      - outputs/image_to_3d/truth
      - outputs/split
    params:
      - multiview.model.resolution
      - outside.image_to_3d.${item.method}
    outs:
      - outputs/image_to_3d/predictions/_outside/${item.method}/${item.seed}
      - outputs/runs/outside_image_to_3d@${item.method}-${item.seed}.json

  score_image_to_3d:
    cmd: viewbench stage score_image_to_3d
    deps:
      - outputs/fingerprints/score_image_to_3d
      - outputs/split
      - outputs/image_to_3d/truth
      - outputs/image_to_3d/predictions
    params: [preset, seeds, scoring, multiview.ablations, outside.image_to_3d]
    outs: [outputs/image_to_3d/scores, outputs/runs/score_image_to_3d.json]
    metrics:
      - reports/image_to_3d/metrics.json: {cache: false}

  compare_meshers:
    cmd: viewbench stage compare_meshers
    deps:
      - outputs/fingerprints/compare_meshers
      - outputs/objects
      - outputs/split
      - outputs/models/${seeds[0]}/cross_domain
      - outputs/models/${seeds[0]}/enhancer
    params: [seeds, compute.accelerator, meshers, cascade, fusion, enhancer.sampling, multiview.sampling]
    outs:
      - outputs/meshers/predictions
      - outputs/runs/compare_meshers.json

  score_meshers:
    cmd: viewbench stage score_meshers
    deps: [outputs/fingerprints/score_meshers, outputs/split, outputs/meshers/predictions]
    params: [preset, seeds, scoring]
    outs: [outputs/meshers/scores, outputs/runs/score_meshers.json]

  # ---- Splatting ----

  scene:
    foreach: ${splatting.scenes}
    do:
      cmd: viewbench stage scene ${key}
      deps:
        - outputs/fingerprints/scene@${key}
      params:
        - splatting.scenes.${key}
        - splatting.photos
        - splatting.tabletop
      outs:
        - outputs/splatting/scenes/${key}
        - outputs/splatting/predictions/_nearest/${key}
        - outputs/runs/scene@${key}.json

  splat_start:
    matrix:
      scene: ${splatting.scenes}
      start: ${splatting.starts}
      seed: ${seeds}
    cmd: viewbench stage splat_start ${item.scene} ${item.start} ${item.seed}
    deps:
      - outputs/fingerprints/splat_start
      - outputs/splatting/scenes/${item.scene}
    params:
      - compute
      - splatting.train
      - splatting.starts.${item.start}
    outs:
      - outputs/splatting/starts/${item.scene}/${item.seed}/${item.start}
      - outputs/runs/splat_start@${item.scene}-${item.start}-${item.seed}.json

  splat:
    matrix:
      scene: ${splatting.scenes}
      method: ${splatting.methods}
      seed: ${seeds}
    cmd: viewbench stage splat ${item.scene} ${item.method} ${item.seed}
    deps:
      - outputs/fingerprints/splat
      - outputs/splatting/scenes/${item.scene}
      - outputs/splatting/starts/${item.scene}/${item.seed}
    params:
      - compute
      - splatting.train
      - splatting.starts
      - splatting.methods.${item.method}
    outs:
      - outputs/splatting/predictions/${item.method}/${item.seed}/${item.scene}
      - outputs/runs/splat@${item.scene}-${item.method}-${item.seed}.json

  outside_splatting:
    matrix:
      method: ${outside.splatting}
      seed: ${seeds}
    cmd: viewbench stage outside_splatting ${item.method} ${item.seed}
    deps:
      - outputs/fingerprints/outside_splatting@${item.method}-${item.seed}
      - outputs/splatting/scenes
    params:
      - splatting.scenes
      - outside.splatting.${item.method}
    outs:
      - outputs/splatting/predictions/_outside/${item.method}/${item.seed}
      - outputs/runs/outside_splatting@${item.method}-${item.seed}.json

  score_splatting:
    cmd: viewbench stage score_splatting
    deps: [outputs/fingerprints/score_splatting, outputs/splatting/scenes, outputs/splatting/predictions]
    params: [preset, seeds, scoring, outside.splatting, splatting.dataset, splatting.scenes, splatting.methods]
    outs: [outputs/splatting/scores, outputs/runs/score_splatting.json]
    metrics:
      - reports/splatting/metrics.json: {cache: false}

  # ---- Tables, figures, the page and MLflow. They are no outs, so that other pipelines can add to them. ----

  report:
    cmd: viewbench stage report
    deps:
      - outputs/fingerprints/report
      - outputs/image_to_3d/scores
      - outputs/meshers/scores
      - outputs/splatting/scores
      - outputs/runs
    params: [report, tracking]

plots:
  - reports/image_to_3d/training: {x: step, y: loss}
  - reports/splatting/training: {x: step, y: loss}
  - reports/splatting/sparsification: {x: dropped, y: [rmse, oracle_rmse], y_label: RMSE of the rest}
