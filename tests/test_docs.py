import re

import numpy as np
import pytest
from helpers import REPOSITORY, chiral, folder_of, noisy, photo

from viewbench.eval.catalogue import METRICS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_metric_is_described():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in METRICS if f"`{name}`" not in text] == []


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, picture in {"truth": photo(0), "pred": noisy(photo(0), 0.1), "maps": photo(1)[..., 0]}.items():
        folder_of(tmp_path / name, {"a": picture})
    for name in ("pred.obj", "truth.glb"):
        chiral().export(name)
    names = {}
    for page in ("scoring", "splatting"):
        exec(re.findall(r"```python\n(.*?)```", (REPOSITORY / f"docs/{page}.md").read_text(), re.DOTALL)[0], names)
    assert names["scores"].metrics["psnr"] == pytest.approx(20, abs=0.5)
    assert np.shape(names["pictures"]) == (1, 96, 128, 3)
