# What differs from the paper preset: the first Wonder3D, with two stages and orthographic views alone.
base: paper
preset: paper-two-stage
render: {cameras: [orthographic]}
enhancer:
  pretrained: {stable_diffusion: null, ip_adapter: null}
  schedule: {steps: 0}
mesher: neus
meshers: {objects: 0}
multiview:
  model: {fill: null, camera_switcher: false}
  pictures: {masks: false}
  stages:
    multiview: {steps: 0}
    switcher: {steps: 30000, batch: 512, accumulate: 2, learning_rate: 0.0001}
    cross_domain: {steps: 20000, batch: 512, accumulate: 2, learning_rate: 0.00005}
  sampling: {guidance: 3.0}
