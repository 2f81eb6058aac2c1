"""Rendering with BlenderProc. Only `worker` and `importing` load Blender, and only in a process of their own."""
