"""The rasteriser in plain torch, every splat against every pixel. Autograd supplies its gradients."""

import torch


def harmonics(directions):
    x, y, z = directions.unbind(-1)
    return torch.stack(
        [
            0.28209479177387814 + 0 * x,
            *(0.4886025119029199 * v for v in (-y, z, -x)),
            1.0925484306 * x * y,
            -1.0925484306 * y * z,
            0.3153915653 * (2 * z * z - x * x - y * y),
            -1.0925484306 * x * z,
            0.5462742153 * (x * x - y * y),
            -0.5900435899 * y * (3 * x * x - y * y),
            2.8906114426 * x * y * z,
            -0.4570457995 * y * (4 * z * z - x * x - y * y),
            0.3731763326 * z * (2 * z * z - 3 * x * x - 3 * y * y),
            -0.4570457995 * x * (4 * z * z - x * x - y * y),
            1.4453057213 * z * (x * x - y * y),
            -0.5900435899 * x * (x * x - 3 * y * y),
        ],
        -1,
    )


def rotations(quats):
    """Through the exponential of the axis-angle vector, which shares no algebra with the kernel."""
    axis = quats[:, 1:] / quats[:, 1:].norm(dim=1, keepdim=True)
    turn = axis * 2 * torch.atan2(quats[:, 1:].norm(dim=1), quats[:, 0])[:, None]
    return torch.matrix_exp(torch.linalg.cross(torch.eye(3, dtype=turn.dtype)[None], turn[:, None]))


def render(means, quats, scales, opacities, colors, view, lens, width, height, sh_degree=None, ortho=False):
    """One camera's picture with depth as its last channel, and its alpha."""
    local = means @ view[:3, :3].T + view[:3, 3]
    z, focal, centre = local[:, 2:], lens.diagonal()[:2], lens[:2, 2]
    size = torch.tensor([width, height])
    if ortho:
        xy, jacobian = focal * local[:, :2] + centre, (torch.eye(2, 3) * focal[:, None]).expand(len(z), 2, 3)
    else:
        xy = focal * local[:, :2] / z + centre
        slope = (local[:, :2] / z).clamp(-(centre + 0.15 * size) / focal, (1.15 * size - centre) / focal)
        jacobian = torch.cat([torch.eye(2).expand(len(z), 2, 2), -slope[..., None]], 2) * (focal / z)[..., None]
    factor = jacobian @ view[:3, :3] @ (rotations(quats) * scales[:, None])
    conics = torch.linalg.inv(factor @ factor.mT + 0.3 * torch.eye(2))
    if sh_degree is not None:
        count = (sh_degree + 1) ** 2
        directions = torch.nn.functional.normalize(means - torch.linalg.inv(view)[:3, 3], dim=1)
        colors = ((harmonics(directions)[:, :count, None] * colors[:, :count]).sum(1) + 0.5).clamp(min=0)
    features = torch.cat([colors, z], 1)
    pixels = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1) + 0.5
    image = torch.zeros(height, width, features.shape[1], dtype=means.dtype)
    left, stopped = torch.ones(height, width, dtype=means.dtype), torch.zeros(height, width, dtype=torch.bool)
    for splat in z[:, 0].argsort(stable=True):
        if z[splat] >= 0.01:
            offset = pixels - xy[splat]
            alpha = (opacities[splat] * torch.exp(-0.5 * ((offset @ conics[splat]) * offset).sum(-1))).clamp(max=0.99)
            alpha = alpha * (alpha >= 1 / 255)
            stopped = stopped | (left * (1 - alpha) <= 1e-4)
            alpha = alpha * ~stopped
            image, left = image + (alpha * left)[..., None] * features[splat], left * (1 - alpha)
    return image, 1 - left
