import shutil
import sys
import zipfile

from helpers import REPOSITORY, run


def test_the_wheel_holds_all_code_and_data_and_no_live_pipeline(tmp_path):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "outputs", "work", "mlartifacts")
    shutil.copytree(REPOSITORY, tmp_path / "source", symlinks=True, ignore=left_out)
    run(sys.executable, "-c", "import setuptools.build_meta as b; b.build_wheel('..')", cwd=tmp_path / "source")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        assert wheel.read("viewbench/pipelines/templates/dvc.yaml.in") == (REPOSITORY / "dvc.yaml").read_bytes()
    source = tmp_path / "source/src"
    files = [file for part in (source / "viewbench").iterdir() for file in (part, *part.rglob("*")) if file.is_file()]
    files = [file for file in files if file.name != "dvc.yaml"]
    assert packed == {file.relative_to(source).as_posix() for file in files}
    assert not [name for name in packed if name.endswith("dvc.yaml")]
