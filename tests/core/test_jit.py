import shutil
import sys

from helpers import REPOSITORY, run

from viewbench.core.files import tree_digest

PROGRAM = """
import viewbench
from viewbench.rendering.splats.lanes import aligned
print(viewbench.__file__, aligned(2).shape[1], len(aligned.stats.cache_hits))
"""


def test_kernels_are_cached_outside_a_read_only_install(tmp_path, monkeypatch):
    site = shutil.copytree(REPOSITORY / "src/viewbench", tmp_path / "viewbench", ignore=shutil.ignore_patterns("__py*"))
    run("chmod", "-R", "a-w", site)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    before, results = tree_digest(site), []
    (tmp_path / "no folder").touch()
    for home in ("home", "home", "no folder"):
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / home))
        results.append(run(sys.executable, "-B", "-c", PROGRAM, cwd=tmp_path).stdout.split())
    assert results == [[str(site / "__init__.py"), "16", hits] for hits in "010"]
    assert tree_digest(site) == before
    run("chmod", "-R", "u+w", site)
