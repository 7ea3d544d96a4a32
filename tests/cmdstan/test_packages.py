"""Installing from a mirror, which is a small channel that is served on this machine."""

import hashlib
import io
import json
import os
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import rattler

from heldout import HeldoutError
from heldout.cmdstan import packages
from heldout.cmdstan.toolchain import PINNED_VERSION

BUILDS = [
    ("cmdstan", "2.39.0", "old", 0),
    ("cmdstan", "2.39.0", "new", 1),
    ("clangxx", "20.1", "a", 0),
]
SUBDIR = str(rattler.Subdir.current())


def write_channel(folder):
    for subdir, builds in ((SUBDIR, BUILDS), ("noarch", [])):
        (folder / subdir).mkdir(parents=True)
        records = {}
        for name, version, build, number in builds:
            index = {"name": name, "version": version, "build": build, "build_number": number}
            index |= {"depends": [], "subdir": subdir}
            path = folder / subdir / f"{name}-{version}-{build}.tar.bz2"
            paths = {"paths": [{"_path": name, "path_type": "hardlink"}], "paths_version": 1}
            files = {"info/index.json": index, "info/paths.json": paths, name: build}
            with tarfile.open(path, "w:bz2") as archive:
                for file, content in files.items():
                    member = tarfile.TarInfo(file)
                    member.size = len(text := json.dumps(content).encode())
                    archive.addfile(member, io.BytesIO(text))
            records[path.name] = index | {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        listing = {"info": {"subdir": subdir}, "packages": records}
        (folder / subdir / "repodata.json").write_text(json.dumps(listing))


class Handler(SimpleHTTPRequestHandler):
    """It answers as a proxy too, from its own files."""

    def translate_path(self, path):
        return super().translate_path(urlsplit(path).path)

    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    write_channel(tmp_path / "served/conda-forge")
    for name in list(os.environ):
        if name.upper().startswith(("CONDA", "MAMBA", "XDG_", "PIXI")) or "PROXY" in name.upper():
            monkeypatch.delenv(name)
    monkeypatch.delenv("HELDOUT_CHANNEL", raising=False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(packages, "PINS", tmp_path)
    (tmp_path / f"{SUBDIR}.txt").write_text("cmdstan 2.39.0 old\n")
    handler = partial(Handler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def installed_build(tmp_path):
    packages.install_packages(tmp_path / "cache/prefix", "2.39.0", "20")
    assert os.listdir(tmp_path / "cache") == ["prefix"]
    assert set(os.listdir(tmp_path / "home")) <= {".condarc", ".pixi"}
    return json.loads((tmp_path / "cache/prefix/cmdstan").read_text())


@pytest.mark.parametrize(
    "setting",
    [
        "HELDOUT_CHANNEL=URL/conda-forge",
        "CONDA_CHANNEL_ALIAS=URL",
        "channel_alias: URL/",
        "custom_channels: {conda-forge: 'URL'}",
        "mirrored_channels: {conda-forge: ['URL/conda-forge']}",
        "channels: [defaults, 'URL/conda-forge/']",
    ],
)
def test_the_pinned_builds_come_from_the_mirror(mirror, tmp_path, monkeypatch, setting):
    setting = setting.replace("URL", mirror.address)
    if "=" in setting:
        monkeypatch.setenv(*setting.split("="))
    else:
        (tmp_path / "home/.condarc").write_text(setting)
    assert installed_build(tmp_path) == "old"


def test_pixis_mirrors_are_followed(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_CHANNEL", f"{mirror.address}/empty")
    (tmp_path / "home/.pixi").mkdir()
    rule = f'[mirrors]\n"{mirror.address}/empty" = ["{mirror.address}/conda-forge"]'
    (tmp_path / "home/.pixi/config.toml").write_text(rule)
    assert installed_build(tmp_path) == "old"


@pytest.mark.parametrize("by_variable", [True, False])
def test_a_proxy_is_used(mirror, tmp_path, monkeypatch, by_variable):
    monkeypatch.setenv("HELDOUT_CHANNEL", f"{mirror.address}/conda-forge")
    if by_variable:
        monkeypatch.setenv("HTTP_PROXY", mirror.address)
    else:
        (tmp_path / "home/.condarc").write_text(f"proxy_servers: {{http: '{mirror.address}'}}")
    assert installed_build(tmp_path) == "old"
    assert {path.partition(":")[0] for path in mirror.asked} == {"http"}  # as a proxy is asked


def test_a_folder_without_a_tested_build_gives_its_latest(mirror, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HELDOUT_CHANNEL", str(tmp_path / "served/conda-forge"))
    (tmp_path / f"{SUBDIR}.txt").write_text("cmdstan 2.39.0 withdrawn\n")
    assert installed_build(tmp_path) == "new"
    assert "lacks a tested build" in capsys.readouterr().out


def test_a_failure_names_the_mirror_and_not_its_password(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_CHANNEL", mirror.address.replace("//", "//ann:secret@") + "/none")
    with pytest.raises(
        HeldoutError, match=f"(?s)from {mirror.address}/none.*HTTPS_PROXY"
    ) as raised:
        installed_build(tmp_path)
    assert "secret" not in str(raised.value)


def test_the_pins_are_of_the_promised_version():
    (path,) = packages.PINS.glob("*")
    pins = {name: version for name, version, _ in map(str.split, path.read_text().splitlines())}
    assert pins["cmdstan"] == PINNED_VERSION and pins["clangxx"].startswith("20.")
