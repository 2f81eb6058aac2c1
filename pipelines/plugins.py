"""Outside methods that are installed as packages."""

from importlib.metadata import EntryPoint, entry_points

from viewbench.core.errors import ViewbenchError

GROUP = "viewbench.methods"


def find_plugin(name: str) -> EntryPoint:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = ", ".join(sorted(installed.names)) or "none"
        raise ViewbenchError(f"no installed package has the entry point '{name}' in {GROUP}; installed: {known}")
    return installed[name]
