"""viewbench report"""

import tempfile
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.settings import read_yaml
from viewbench.eval.report.sources import Located, merge, read_workspace
from viewbench.eval.report.writing import write_report
from viewbench.pipelines import layout
from viewbench.pipelines.commands.printing import print_table
from viewbench.pipelines.sections import Report


def _read_experiment(name: str, scratch: Path) -> list[Located]:
    """Copy a revision's results out of the DVC cache, leaving the workspace as it is."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from dvc.scm import SCMError

    try:
        files = DVCFileSystem(".", rev=name)
        benchmarks = [path.rpartition("/")[2] for path in files.ls("/outputs", detail=False)]
        for folder in (
            "outputs/runs",
            *(f"outputs/{name}/{part}" for name in benchmarks for part in ("scores", "runs")),
        ):
            for path, about in files.find(f"/{folder}", detail=True).items():
                if about.get("md5"):  # DVC also lists the outputs of stages that have never run
                    (target := scratch / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
                    files.get_file(path, str(target))
    except (DvcException, SCMError, FileNotFoundError) as error:
        raise ViewbenchError(f"the results of the experiment '{name}' cannot be read here: {error}") from error
    return read_workspace(scratch, name)


def make_report(
    workspaces: list[Path], experiments: list[str], baselines: list[str], out: Path, update: bool = False
) -> None:
    workspaces = workspaces or [Path()] * (not experiments)
    if not baselines and (params := next(iter(workspaces), Path()) / layout.PARAMS).exists():
        baselines = list(Report.parse(read_yaml(params).get("report", {}), str(params), "report").baselines)
    names = [folder.resolve().name for folder in workspaces]
    with tempfile.TemporaryDirectory() as scratch:
        sources = [
            read_workspace(folder, name if names.count(name) == 1 else str(folder))
            for folder, name in zip(workspaces, names, strict=True)
        ]
        sources += [_read_experiment(name, Path(scratch, str(index))) for index, name in enumerate(experiments)]
        tables = write_report(merge(sources), out, baselines, update)
    for table in tables:
        rows = [[cell.text for cell in table.header], [cell.detail for cell in table.header]]
        rows += [[f"{row[0].text} {row[0].detail}", *(cell.text for cell in row[1:])] for row in table.rows]
        print_table(f"{table.title}. {table.caption.partition('. ')[0]}.", rows)
    print(f"Wrote {out / 'index.html'}, with tables, figures and results.csv beside it")
    print("* differs from the baseline, † too few samples, ‡ uses the truth; the page has intervals and notes")
