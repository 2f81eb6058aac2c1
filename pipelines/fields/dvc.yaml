# The neural fields benchmark: `dvc repro pipelines/fields/dvc.yaml`. Its settings are `fields` in params.yaml.
#
# Its records lie in outputs/fields/runs/, so that the main pipeline's report does not wait for it.

vars:
  - ../../params.yaml

stages:
  field_data:
    foreach: ${fields.sets}
    do:
      wdir: ../..
      cmd: viewbench stage field_data ${key}
      deps:
        - outputs/fingerprints/field_data@${key}
      params:
        - fields.sets.${key}
        - fields.validation
      outs:
        - outputs/fields/data/${key}
        - outputs/fields/runs/field_data@${key}.json

  field_completion:
    foreach: ${fields.sets}
    do:
      wdir: ../..
      cmd: viewbench stage field_completion ${key}
      deps:
        - outputs/fingerprints/field_completion
        - outputs/fields/data/${key}
      params: [compute.accelerator, fields.seeds, fields.defaults, fields.methods]
      outs:
        - outputs/fields/predictions/${key}: {persist: true}  # a method and seed that is there does not run again
        - outputs/fields/times/${key}: {persist: true}
        - outputs/fields/runs/field_completion@${key}.json

  field_signals:
    foreach: ${fields.single}
    do:
      wdir: ../..
      cmd: viewbench stage field_signals ${key}
      deps:
        - outputs/fingerprints/field_data@${item.set}
      params:
        - fields.sets.${item.set}
        - fields.single.${key}.set
        - fields.single.${key}.count
        - fields.single.${key}.resolution
        - fields.validation
      outs:
        - outputs/fields/signals/${key}
        - outputs/fields/runs/field_signals@${key}.json

  field_fitting:
    foreach: ${fields.single}
    do:
      wdir: ../..
      cmd: viewbench stage field_fitting ${key}
      deps:
        - outputs/fingerprints/field_fitting
        - outputs/fields/signals/${key}
      params:
        - compute.accelerator
        - fields.seeds
        - fields.single.${key}
      outs:
        - outputs/fields/predictions/_single/${key}: {persist: true}
        - outputs/fields/times/_single/${key}: {persist: true}
        - outputs/fields/runs/field_fitting@${key}.json

  score_fields:
    wdir: ../..
    cmd: viewbench stage score_fields
    deps: [outputs/fingerprints/score_fields, outputs/fields/predictions]
    params: [preset, fields.sets, fields.methods, fields.single]
    outs: [outputs/fields/scores, outputs/fields/runs/score_fields.json]
    metrics:
      - reports/fields/metrics.json: {cache: false}

  report_fields:
    wdir: ../..
    cmd: viewbench stage report
    deps: [outputs/fingerprints/report, outputs/fields/scores, outputs/fields/runs]
    params: [report, tracking]
