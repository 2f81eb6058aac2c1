"""One long-lived Blender: it sets its passes up once, and then renders file after file."""

from pathlib import Path
from typing import Any

import numpy as np
from trimesh import Trimesh

from viewbench.core.images import Array, to_bytes, to_floats
from viewbench.datasets.blender import adapter
from viewbench.datasets.blender.shots import Shots
from viewbench.geometry.cameras import FLIP_YZ, Camera

adapter.start()

import bpy  # noqa: E402
from blenderproc.api import camera as camera_api  # noqa: E402
from blenderproc.api import renderer  # noqa: E402
from blenderproc.python.utility import Initializer  # noqa: E402
from blenderproc.python.utility.Utility import Utility  # noqa: E402

from viewbench.datasets.blender.importing import TO_BLENDER, load_object  # noqa: E402
from viewbench.datasets.blender.materials import any_glass, any_see_through  # noqa: E402

FAR, GLASS_BOUNCES = 1000.0, 16
FILTER_REACH = 4  # pixels


def _set_up_passes() -> None:
    """BlenderProc's own depth and normal outputs are for Blender 4, and turn the normals into each camera's frame."""
    scene, layer = bpy.context.scene, bpy.context.view_layer
    renderer.set_noise_threshold(0)
    renderer.set_output_format("PNG", 8, enable_transparency=True, view_transform="Standard")
    scene.render.dither_intensity = 0
    scene.render.image_settings.compression = 0
    scene.render.compositor_device = "CPU"
    layer.use_pass_normal = layer.use_pass_z = True
    nodes, links = scene.node_tree.nodes, scene.node_tree.links
    passes, output = nodes.new("CompositorNodeRLayers"), nodes.new("CompositorNodeOutputFile")
    output.directory, output.file_name, output.format.media_type = Utility.temp_dir, "", "IMAGE"
    output.format.file_format, output.format.exr_codec, output.format.color_depth = "OPEN_EXR", "NONE", "32"
    for key, name in (("normals", "Normal"), ("depth", "Depth")):
        output.file_output_items.new("RGBA", key)  # OpenCV reads no channels but those of a colour
        links.new(passes.outputs[name], output.inputs[key])
        Utility.add_output_entry({"key": key, "path": f"{Utility.temp_dir}/{key}%04d.exr", "version": "2.0.0"})


def _aim(cameras: list[Camera]) -> None:
    """The cameras share a lens, with square pixels and a central principal point."""
    first, lens = cameras[0], bpy.context.scene.camera.data
    camera_api.set_resolution(first.width, first.height)
    lens.type, lens.sensor_fit, lens.lens_unit = "ORTHO" if first.orthographic else "PERSP", "HORIZONTAL", "MILLIMETERS"
    lens.clip_start, lens.clip_end = 0.01, FAR
    span = first.width / first.intrinsics[0, 0]
    if first.orthographic:
        lens.ortho_scale = span
    else:
        lens.lens = lens.sensor_width / span
    for camera in cameras:
        camera_api.add_camera_pose(TO_BLENDER @ camera.camera_to_world @ FLIP_YZ)


def _trace_only_near(surface: Trimesh, cameras: list[Camera]) -> None:
    """Leave out the margin that is empty in every view. Cycles would trace each of its pixels' samples."""
    render, size = bpy.context.scene.render, np.array([cameras[0].width, cameras[0].height])
    low, high = np.ones(2), np.zeros(2)
    for pixels, depths in (camera.project(surface.vertices) for camera in cameras):
        whole = depths.min() <= 0  # it reaches behind the camera
        low = np.minimum(low, 0 if whole else np.floor(pixels.min(0) - FILTER_REACH) / size)
        high = np.maximum(high, 1 if whole else np.ceil(pixels.max(0) + FILTER_REACH) / size)
    render.use_border, render.use_crop_to_border = True, False
    render.border_min_x, render.border_max_y = low[0], 1 - low[1]
    render.border_max_x, render.border_min_y = high[0], 1 - high[1]


def _render_opaque() -> Any:
    bpy.context.view_layer.material_override = bpy.data.materials.new("opaque")
    try:
        return renderer.render(verbose=True)
    finally:
        bpy.context.view_layer.material_override = None


def _behind_white(colours: Array, coverage: Array) -> Array:
    """Every triangle counts as surface, so what is seen through one is white. Over white, nothing changes."""
    share = (colours[..., 3:] / coverage.clip(1)).clip(0, 1)
    return np.concatenate([to_bytes(1 - share * (1 - to_floats(colours[..., :3]))), coverage], -1)


def shoot(
    path: Path, cameras: list[Camera], samples: int, threads: int, rotation: Array | None = None, normalise: bool = True
) -> Shots:
    # Cycles keeps its scene between frames. Kept between files, it paints one with the textures of another.
    bpy.context.scene.render.use_persistent_data = False
    Initializer.clean_up()
    bpy.context.scene.render.use_persistent_data = True
    _set_up_passes()
    surface = load_object(path, rotation, normalise)
    renderer.set_world_background([1.0, 1.0, 1.0])
    renderer.set_max_amount_of_samples(samples)
    bounces = GLASS_BOUNCES if any_glass() else 0  # with none, which is BlenderProc's default, glass is black
    renderer.set_light_bounces(glossy_bounces=bounces, transmission_bounces=bounces, max_bounces=max(3, bounces))
    renderer.set_cpu_threads(threads)
    _aim(cameras)
    _trace_only_near(surface, cameras)
    colours = np.array((passes := renderer.render(verbose=True))["colors"])
    if any_see_through():
        passes = _render_opaque()
        colours = _behind_white(colours, np.array(passes["colors"])[..., 3:])
    normals, depths = np.array(passes["normals"]) @ TO_BLENDER[:3, :3], np.array(passes["depth"])[..., 0]
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-6)
    return Shots(
        colours, normals, np.where(depths < FAR, depths, 0), np.array(surface.vertices), np.array(surface.faces)
    )
