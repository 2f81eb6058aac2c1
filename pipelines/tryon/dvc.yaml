# Virtual try-on: `dvc repro pipelines/tryon/dvc.yaml`. Its settings are `tryon` in params.yaml.

vars:
  - ../../params.yaml

stages:
  tryon_data:
    wdir: ../..
    cmd: viewbench stage tryon_data
    deps: [outputs/fingerprints/tryon_data]
    params: [tryon.data, tryon.sizes]
    outs: [outputs/tryon/data, outputs/tryon/runs/tryon_data.json]

  train_tryon:
    matrix:
      part: [base, super]
      method: ${tryon.methods}
      seed: ${tryon.seeds}
    wdir: ../..
    cmd: viewbench stage train_tryon ${item.part} ${item.method} ${item.seed}
    deps: [outputs/fingerprints/train_tryon, outputs/tryon/data/train]
    params: [compute, tryon.sizes, tryon.training, "tryon.${item.part}"]
    outs:
      - outputs/tryon/models/${item.method}/${item.seed}/${item.part}.safetensors
      - outputs/tryon/runs/train_tryon@${key}.json

  train_tryon_final:
    foreach: ${tryon.seeds}
    do:
      wdir: ../..
      cmd: viewbench stage train_tryon_final ${item}
      deps: [outputs/fingerprints/train_tryon_final, outputs/tryon/data/train]
      params: [compute, tryon.sizes, tryon.training, tryon.final]
      outs:
        - outputs/tryon/models/final/${item}.safetensors
        - outputs/tryon/runs/train_tryon_final@${item}.json

  tryon_levels:
    matrix:
      method: ${tryon.methods}
      seed: ${tryon.seeds}
    wdir: ../..
    cmd: viewbench stage tryon_levels ${item.method} ${item.seed}
    deps:
      - outputs/fingerprints/tryon_levels
      - outputs/tryon/data/validation
      - outputs/tryon/models/${item.method}/${item.seed}/base.safetensors
      - outputs/tryon/models/${item.method}/${item.seed}/super.safetensors
      - outputs/tryon/models/final/${item.seed}.safetensors
    params: [compute, tryon.sampling]
    outs:
      - outputs/tryon/models/${item.method}/${item.seed}/cascade
      - outputs/tryon/runs/tryon_levels@${key}.json

  tryon_sample:
    matrix:
      method: ${tryon.methods}
      seed: ${tryon.seeds}
    wdir: ../..
    cmd: viewbench stage tryon_sample ${item.method} ${item.seed}
    deps:
      - outputs/fingerprints/tryon_sample
      - outputs/tryon/data/test
      - outputs/tryon/data/grid
      - outputs/tryon/models/${item.method}/${item.seed}/cascade
    params: [compute.accelerator, tryon.sampling.batch]
    outs:
      - outputs/tryon/predictions/${item.method}/${item.seed}
      - outputs/tryon/runs/tryon_sample@${key}.json

  tryon_baselines:
    wdir: ../..
    cmd: viewbench stage tryon_baselines
    deps: [outputs/fingerprints/tryon_baselines, outputs/tryon/data/test, outputs/tryon/data/grid]
    outs: [outputs/tryon/predictions/baselines, outputs/tryon/runs/tryon_baselines.json]

  score_tryon:
    wdir: ../..
    cmd: viewbench stage score_tryon
    deps: [outputs/fingerprints/score_tryon, outputs/tryon/data/test, outputs/tryon/data/grid, outputs/tryon/predictions]
    params: [preset, scoring, tryon.seeds, tryon.methods, tryon.data]
    outs: [outputs/tryon/scores, outputs/tryon/runs/score_tryon.json]
    metrics:
      - reports/tryon/metrics.json: {cache: false}

  report_tryon:
    wdir: ../..
    cmd: viewbench stage report
    deps: [outputs/fingerprints/report, outputs/tryon/scores, outputs/tryon/runs]
    params: [report, tracking]
