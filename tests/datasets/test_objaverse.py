"""Objaverse, against a loopback server that speaks the Hub's protocol, and misbehaves."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trimesh
from helpers import repro_apart, run, set_params

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import read_json
from viewbench.datasets import objaverse
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.objaverse import Objaverse, ObjaverseSettings, read_uids
from viewbench.datasets.objects import Manifest
from viewbench.eval.protocols import image_rules

UIDS = [hashlib.md5(bytes([index])).hexdigest() for index in range(6)]
PATHS = {uid: f"glbs/000-00{index % 2}/{uid}.glb" for index, uid in enumerate(UIDS)}
LICENCES = dict(zip(UIDS, ["by", "cc0", "by-nc", "by", "by-nd", "by-sa"], strict=True))
INDEXES = {
    "object-paths": PATHS,
    "lvis-annotations": {"teapot": UIDS[:3], "chair": UIDS[3:]},
    **{
        f"metadata/000-00{part}": {
            u: {"license": LICENCES[u], "user": {"displayName": f"Å {u[:2]}"}} for u in UIDS[part::2]
        }
        for part in (0, 1)
    },
}
FILES = {f"{name}.json.gz": gzip.compress(json.dumps(value).encode()) for name, value in INDEXES.items()} | {
    path: trimesh.creation.box((1, 2, 1 + index)).export(file_type="glb") for index, path in enumerate(PATHS.values())
}


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        name = self.path.partition("/resolve/main/")[2]
        data, waiting = self.server.files.get(name), self.server.faults.get(name, [])
        fault = waiting.pop(0) if waiting and self.command == "GET" else None
        self.server.requests[name] += self.command == "GET"
        self.send_response(404 if data is None else 500 if fault == "fail" else 200)
        headers = {"X-Repo-Commit": "c" * 40, "Content-Length": len(data or b"")}
        headers |= {"ETag": f'"{hashlib.sha256(data).hexdigest()}"'} if data else {"X-Error-Code": "EntryNotFound"}
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[:-1] + b"!" if fault == "corrupt" else data[:20] if fault else data)
            self.wfile.flush()
            if fault == "stall":
                self.server.stalled.set()
                self.server.over.wait(30)

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    from huggingface_hub import constants

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.faults, server.requests = dict(FILES), {}, Counter()
    server.stalled, server.over = threading.Event(), threading.Event()
    server.address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", server.address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.3)
    monkeypatch.setattr(objaverse, "PAUSE", 0)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


def obtain(folder, **settings):
    return Objaverse(folder / "cache").obtain(ObjaverseSettings(**settings), folder / "objaverse.json")


def test_categories_and_licences_choose_the_objects_and_the_manifest_pins_them(hub, tmp_path):
    assert set(obtain(tmp_path, categories=("teapot",), licences=("by", "cc0"))) == set(UIDS[:2])
    assert read_json(tmp_path / "objaverse.json")["objects"][UIDS[1]] == {
        "path": PATHS[UIDS[1]],
        "licence": "cc0",
        "author": f"Å {UIDS[1][:2]}",
        "sha256": hashlib.sha256(FILES[PATHS[UIDS[1]]]).hexdigest(),
    }
    assert hub.requests[PATHS[UIDS[2]]] == 0
    few, every = (set(obtain(tmp_path, categories=("all",), limit=limit)) for limit in (3, None))
    assert (len(few), every, max(hub.requests.values())) == (3, set(UIDS) - {UIDS[4]}, 1)


def test_a_server_that_stalls_truncates_corrupts_and_fails_costs_only_time(hub, tmp_path):
    names = ["object-paths.json.gz", *(PATHS[uid] for uid in UIDS[:3])]
    hub.faults = dict(zip(names, (["truncate"], ["stall"], ["corrupt", "fail"], ["fail"] * 3), strict=True))
    obtain(tmp_path, categories=("teapot",))
    assert not any(hub.faults.values())
    assert all((tmp_path / "cache" / name).read_bytes() == FILES[name] for name in names)


def test_what_cannot_be_had_is_an_error_and_the_rest_is_kept(hub, tmp_path):
    hub.faults, first, second = {PATHS[UIDS[0]]: ["corrupt"] * 99}, PATHS[UIDS[0]], PATHS[UIDS[1]]
    del hub.files[second]
    with pytest.raises(ViewbenchError, match=f"{second} .the server does not have it") as error:
        obtain(tmp_path, categories=("teapot",))
    assert f"{first} (its SHA-256" in str(error.value)
    assert [file.stem for file in tmp_path.rglob("*.glb")] == [UIDS[2]]
    assert list(obtain(tmp_path, categories=("teapot",), exclude=tuple(UIDS[:2]))) == [UIDS[2]]
    with pytest.raises(ViewbenchError, match="did you mean 'teapot'"):
        obtain(tmp_path, categories=("tea pot",))
    (tmp_path / "uids.txt").write_text("f" * 32)
    with pytest.raises(ViewbenchError, match="not in Objaverse: ffff"):
        obtain(tmp_path, uids=str(tmp_path / "uids.txt"))


def test_an_object_that_changed_since_it_was_pinned_is_refused(hub, tmp_path):
    obtain(tmp_path, categories=("teapot",))
    shutil.rmtree(tmp_path / "cache")
    hub.files[PATHS[UIDS[0]]] = FILES[PATHS[UIDS[1]]]
    with pytest.raises(ViewbenchError, match=f"pins another SHA-256 for .*{UIDS[0]}"):
        obtain(tmp_path, categories=("teapot",))


@pytest.mark.parametrize("text", ['["{}", "{}"]', "\ufeff{}\r\n\r\n{}.glb\r\n", " {},{} "])
def test_uid_lists_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "uids").write_text(text.format(UIDS[0], UIDS[1].upper()), newline="")
    assert read_uids(tmp_path / "uids") == UIDS[:2]


def test_wonder3ds_own_list_is_read(real_data):
    assert len(set(read_uids(real_data / "objaverse_lvis_uids.json"))) == 36_044


def test_a_killed_download_goes_on_and_its_cache_serves_a_workspace_offline(hub, tmp_path):
    (tmp_path / "uids.json").write_text(json.dumps(UIDS))
    run("viewbench", "init", workspace := tmp_path / "w", "--preset", "smoke", "--uids", tmp_path / "uids.json")
    rules = image_rules("viewbench")[1].model_dump() | {"metrics": ["psnr"]}
    (workspace / "plain.yaml").write_text(json.dumps({"plain": {"images": rules}}))  # so that no weights are needed
    offline = {"machine.offline": True, "machine.cache": str(tmp_path / "moved")}
    set_params(workspace, offline | {"scoring.distribution": []})
    assert "viewbench download" in run("viewbench", "stage", "fingerprint", cwd=workspace, ok=False).stderr
    set_params(workspace, {"scoring.image_protocol": "plain.yaml"})

    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache/blender").symlink_to(blender_environment()[1].parent)  # to install it again takes a minute
    hub.faults = {PATHS[UIDS[0]]: ["stall"]}
    command, environment = (
        ["viewbench", "download", "--cache", tmp_path / "cache"],
        os.environ | {"HF_ENDPOINT": hub.address},
    )
    with subprocess.Popen(command, cwd=workspace, env=environment) as process:
        assert hub.stalled.wait(60)
        while len(list(tmp_path.glob("cache/objaverse/glbs/*/*.glb"))) < 4:
            time.sleep(0.01)
        process.kill()
    subprocess.run(command, cwd=workspace, env=environment, check=True)
    assert [hub.requests[PATHS[uid]] for uid in UIDS] == [2, 1, 1, 1, 0, 1]

    (tmp_path / "cache").rename(tmp_path / "moved")
    assert "render" in repro_apart(workspace, "render")
    set_params(workspace, {"scoring.image_protocol": "viewbench-v1"})
    assert "vgg16" in run("viewbench", "stage", "fingerprint", cwd=workspace, ok=False).stderr
    entries = Manifest.read(workspace / "outputs/objects/objects.json").objects
    assert {entry.id: entry.licence for entry in entries} == {uid: LICENCES[uid] for uid in UIDS if uid != UIDS[4]}
