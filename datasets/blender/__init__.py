"""Rendering with BlenderProc. Blender is loaded only in a worker process."""
