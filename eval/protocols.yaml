# A released protocol never changes: a different rule gets a new name or version.
# docs/protocols.md explains each field, and says where these differ from the code bases that they follow.

viewbench-v1:
  images:
    metrics: [psnr, ssim, lpips_vgg]
    background: 1.0
    eight_bit: true
    ssim_border: valid
    ssim_range: 1.0
    lpips_input: signed
  meshes:
    metrics: [chamfer, fscore, normal_consistency, volume_iou]
    unit: diagonal
    points: surface
    squared: false
    directions: mean
    volume: sampled

syncdreamer-v1:
  aliases: [wonder3d-v1]
  images:
    metrics: [psnr, ssim, lpips_vgg]
    background: 1.0
    eight_bit: false
    ssim_border: reflect
    ssim_range: null
    lpips_input: signed
  meshes:
    metrics: [chamfer, volume_iou]
    unit: longest_side
    points: depth_maps
    squared: false
    directions: mean
    volume: grid

inria-3dgs-v1:
  aliases: [inria-v1, 3dgs-v1]
  images:
    metrics: [psnr, ssim, lpips_vgg]
    background: 0.0
    eight_bit: true
    ssim_border: zeros
    ssim_range: 1.0
    lpips_input: unit

nerfbaselines-v1:
  images:
    metrics: [psnr, ssim, lpips_vgg]
    background: 1.0
    eight_bit: true
    ssim_border: valid
    ssim_range: 1.0
    lpips_input: signed

sgs-v1:
  images:
    metrics: [psnr, ssim, lpips_alex]
    background: 1.0
    eight_bit: false
    ssim_border: reflect
    ssim_range: 1.0
    lpips_input: unit

pytorch3d-v1:
  meshes:
    metrics: [chamfer]
    unit: none
    points: surface
    squared: true
    directions: sum
    volume: sampled
