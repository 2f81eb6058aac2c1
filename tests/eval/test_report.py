import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import cli, folder_of, noisy, photo, rows_of, run

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import write_json
from viewbench.eval.benchmarks import splatting
from viewbench.eval.benchmarks.common import Entry, ScoringSettings
from viewbench.eval.report.sources import merge, read_workspace
from viewbench.eval.report.writing import write_report
from viewbench.eval.results import Result, write_results

AWKWARD = r"[my_net] & 100% #1 {a} $x^2$ ~ \bad <b>| μ≥1"
NOISE = {AWKWARD: 0.02, "=cmd()": 0.1, "nearest photo": 0.11}
SCENES = ["room", "fern", "trex"]  # from easy to hard


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder, entries = tmp_path_factory.mktemp("workspace"), []
    truths = {scene: folder_of(folder / scene, {"view": photo(k)}) for k, scene in enumerate(SCENES)}
    for seed in (0, 1):
        for index, (method, level) in enumerate(NOISE.items()):
            entries.append(
                Entry(Result("splatting", "toys & co", "smoke", method, seed, []), folder / f"{index}-{seed}")
            )
            for k, scene in enumerate(SCENES):
                test = entries[-1].folder / scene / "test"
                folder_of(test / "pred", {"view": noisy(photo(k), level * (1 + k), seed)})
                if method == AWKWARD:
                    write_json(test.parent / "model.json", {"sh_degree": 2, "splats": 1000 * (k + 1), "renders": 32})
                    folder_of(test / "uncertainty", {"view": photo(7)[..., 0]})
    (pictures := folder / "outputs/splatting/scores/pictures").mkdir(parents=True)
    splatting.score(entries, truths, ScoringSettings(), pictures)
    write_results(pictures.parent / "results.json", [entry.result for entry in entries])
    cli("report", cwd=folder)
    return folder


def test_tables_agree_with_the_rows_and_bold_only_the_real_lead(workspace):
    rows = rows_of(workspace / "reports/results.csv")
    assert list(rows[0]) == ["benchmark", "method", "dataset", "item", "seed", "metric", "value", "protocol"]
    assert {row["method"] for row in rows} == {
        AWKWARD,
        "'=cmd()",
        "nearest photo",
        f"random ({AWKWARD})",
        f"edges ({AWKWARD})",
    }
    for summary in rows_of(workspace / "reports/tables/splatting_pictures.csv"):
        values = [
            float(r["value"]) for r in rows if (r["method"], r["metric"]) == (summary["method"], summary["metric"])
        ]
        assert (float(summary["mean"]), len(values)) == (pytest.approx(np.mean(values)), 6)
        if summary["metric"] == "psnr":
            assert summary["leads"] == str(summary["method"] == AWKWARD)
            assert (summary["baseline"], summary["p"] == "") == ("nearest photo", summary["method"] == "nearest photo")
    assert (
        "**"
        not in (workspace / "reports/tables/splatting_uncertainty.md").read_text().split("edges")[1].split("Preset")[0]
    )


def test_a_table_gives_each_models_size_and_says_that_it_has_a_part_of_llff(workspace):
    lines = (workspace / "reports/tables/splatting_uncertainty.md").read_text().splitlines()
    assert all(f"| {name} " in lines[2] for name in ("AUSE-RMSE", "Norm. AUSE-RMSE", "SH degree | Splats | Renders"))
    assert "| 2 | 2,000 | 32 |" in lines[4]
    assert "It has 3 of LLFF's 8 scenes, and lacks flower, fortress, horns, leaves, orchids." in lines[-1]


def test_markdown_shows_names_as_they_are(workspace):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse((workspace / "reports/tables/splatting_pictures.md").read_text())
    texts = ["".join(child.content for child in token.children) for token in tokens if token.children]
    assert AWKWARD in texts
    assert "Preset smoke; protocol viewbench-v1; 3 scenes, 2 seeds." in texts[-1]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(workspace, tmp_path):
    if not run("sh", "-c", "kpsewhich booktabs.sty || true").stdout:
        pytest.skip("needs booktabs")
    tables = "\n".join(file.read_text() for file in sorted((workspace / "reports/tables").glob("*.tex")))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}\end{{document}}"
    )
    done = run("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex", cwd=tmp_path)
    assert "Overfull \\hbox" not in done.stdout
    assert r"my\_net] \& 100\%" in tables
    assert (tmp_path / "paper.pdf").stat().st_size > 1000


@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs Chromium")
def test_the_page_stands_alone_in_a_browser(workspace, tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in (*quiet.split(), "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get(shutil.copy(workspace / "reports/index.html", tmp_path / "alone.html").as_uri())

        def texts(selector):
            return [element.text for element in browser.find_elements("css selector", selector)]

        assert texts("tbody th")[:3] == list(NOISE)
        assert texts(".example h4") == ["trex/view", "fern/view", "room/view"]
        assert texts(".example thead th")[1:4] == ["colour", "error", "uncertainty"]
        browser.find_element("css selector", "summary").click()
        assert texts("details[open] tbody th") == SCENES[::-1]
        widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 20
        assert min(widths) > 0
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert browser.get_log("browser") == []


def changed(located, source="other", only=None, **fields):
    def change(each):
        return replace(
            each, source=source, result=replace(each.result, scores=[replace(s, **fields) for s in each.result.scores])
        )

    return [change(each) if only in (None, each.result.method) else each for each in located]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"protocol": "sgs-v1"}, "protocols differ"),
        ({"truth_sha256": "0"}, "item sets differ"),
        ({"item": "easy"}, "item sets differ"),
    ],
)
def test_a_column_refuses_a_mixture(workspace, tmp_path, fields, message):
    with pytest.raises(ViewbenchError, match=message):
        write_report(changed(read_workspace(workspace, "one"), only="=cmd()", **fields), tmp_path)


def test_merging_pools_seeds_counts_repeats_once_and_tells_versions_apart(workspace):
    located = read_workspace(workspace, "one")
    assert len(merge([located, changed(located)])) == len(located)
    more_seeds = [replace(each, result=replace(each.result, seed=each.result.seed + 2)) for each in located]
    assert sorted(e.result.seed for e in merge([located, more_seeds]) if e.result.method == AWKWARD) == [0, 1, 2, 3]
    methods = {each.result.method for each in merge([located, changed(located, only="=cmd()", value=1.0)])}
    assert methods >= {"=cmd() [one]", "=cmd() [other]", "nearest photo"}


def test_a_report_replaces_its_own_files_and_no_others(workspace, tmp_path):
    located = read_workspace(workspace, "one")
    (mine := tmp_path / "figures/teaser.pdf").parent.mkdir()
    mine.write_text("mine")
    write_report(located, tmp_path)
    assert (tmp_path / "index.html").read_bytes() == (workspace / "reports/index.html").read_bytes()
    write_report([each for each in located if AWKWARD not in each.result.method], tmp_path)
    assert mine.read_text() == "mine"
    assert not (tmp_path / "tables/splatting_uncertainty.tex").exists()
    (tmp_path / "files.json").unlink()
    with pytest.raises(ViewbenchError, match="would overwrite"):
        write_report(located, tmp_path)


def test_an_update_keeps_the_other_benchmarks_whichever_came_first(workspace, tmp_path):
    splats = [each for each in read_workspace(workspace, "one") if each.result.method != AWKWARD]
    fields = [replace(each, result=replace(each.result, benchmark="fields", examples=[])) for each in splats]
    write_report(fields + splats, tmp_path / "both")
    for part in (splats, fields):
        write_report(part, tmp_path / "in turn", update=True)
    for name in ("results.csv", "files.json", "tables/splatting_pictures.md"):
        assert (tmp_path / "in turn" / name).read_bytes() == (tmp_path / "both" / name).read_bytes()


def test_a_benchmark_that_was_cut_short_is_named_and_spoils_no_other(workspace, tmp_path, capsys):
    write_results(tmp_path / "outputs/fields/scores/results.json", [Result("fields", "d", "p", "m", 0, ["field_x#m"])])
    with pytest.raises(ViewbenchError, match="field_x has not finished"):
        read_workspace(tmp_path, "one")
    shutil.copytree(workspace / "outputs/splatting", tmp_path / "outputs/splatting")
    assert {each.result.benchmark for each in read_workspace(tmp_path, "one")} == {"splatting"}
    assert "left out" in capsys.readouterr().err
