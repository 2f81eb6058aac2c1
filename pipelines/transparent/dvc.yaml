# Nested transparent objects: `dvc repro pipelines/transparent/dvc.yaml`. Its settings are `transparent` in params.yaml.

vars:
  - ../../params.yaml

stages:
  transparent_scene:
    foreach: ${transparent.scenes}
    do:
      wdir: ../..
      cmd: viewbench stage transparent_scene ${key}
      deps:
        - outputs/fingerprints/transparent_scene@${key}
      params:
        - transparent.scenes.${key}
        - transparent.rendering
      outs:
        - outputs/transparent/scenes/${key}
        - outputs/transparent/runs/transparent_scene@${key}.json

  transparent_outer:
    foreach: ${transparent.scenes}
    do:
      wdir: ../..
      cmd: viewbench stage transparent_outer ${key}
      deps:
        - outputs/fingerprints/transparent_outer
        - outputs/transparent/scenes/${key}
      params: [compute.accelerator, transparent.seeds, transparent.networks, transparent.outer]
      outs:
        - outputs/transparent/predictions/outer/${key}
        - outputs/transparent/runs/transparent_outer@${key}.json

  transparent_inner:
    foreach: ${transparent.scenes}
    do:
      wdir: ../..
      cmd: viewbench stage transparent_inner ${key}
      deps:
        - outputs/fingerprints/transparent_inner
        - outputs/transparent/scenes/${key}
        - outputs/transparent/predictions/outer/${key}
      params:
        - compute.accelerator
        - transparent.seeds
        - transparent.inner
        - transparent.scenes.${key}.interface
      outs:
        - outputs/transparent/predictions/inner/${key}
        - outputs/transparent/runs/transparent_inner@${key}.json

  score_transparent:
    wdir: ../..
    cmd: viewbench stage score_transparent
    deps: [outputs/fingerprints/score_transparent, outputs/transparent/scenes, outputs/transparent/predictions]
    params: [preset, scoring, transparent]
    outs: [outputs/transparent/scores, outputs/transparent/runs/score_transparent.json]
    metrics:
      - reports/transparent/metrics.json: {cache: false}

  report_transparent:
    wdir: ../..
    cmd: viewbench stage report
    deps: [outputs/fingerprints/report, outputs/transparent/scores, outputs/transparent/runs]
    params: [report, tracking]
