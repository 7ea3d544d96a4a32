"""Where conda-forge is to be found, and by which proxy, going by the settings of conda and pixi."""

import os
import re
from pathlib import Path
from typing import Any

import rattler
import yaml

from heldout.core.errors import HeldoutError

CHANNEL = "conda-forge"


def conda_settings() -> dict[str, Any]:
    """The keys of conda's and mamba's files, of which a later one overrides an earlier."""
    folders = ["/etc/conda", os.environ.get("CONDA_ROOT"), "~/.config/conda", "~/.conda", "~"]
    folders += [os.environ.get("CONDA_PREFIX")]
    names = (".condarc", "condarc", ".mambarc")
    files = [Path(folder, name) for folder in filter(None, folders) for name in names]
    files += map(Path, filter(None, map(os.environ.get, ("CONDARC", "MAMBARC"))))
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, map(os.path.expanduser, files)):
        try:
            settings |= yaml.safe_load(os.path.expandvars(Path(path).read_text("utf-8"))) or {}
        except (yaml.YAMLError, ValueError, TypeError):
            raise HeldoutError(f"{path} is not a valid settings file of conda.") from None
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return settings


def channel(settings: dict[str, Any]) -> str:
    """The address of a mirror, or else the channel's name.

    >>> channel({"channels": ["defaults"], "channel_alias": "file:///mirror/"})
    'file:///mirror/conda-forge'
    """
    listed = [str(entry).rstrip("/") for entry in settings.get("channels") or ()]
    mirrors = (settings.get("mirrored_channels") or {}).get(CHANNEL) or ()
    parents = [(settings.get("custom_channels") or {}).get(CHANNEL), settings.get("channel_alias")]
    found = [
        os.environ.get("HELDOUT_CHANNEL"),
        *mirrors,
        *(entry for entry in listed if entry.endswith(f"/{CHANNEL}")),
        *(f"{str(parent).rstrip('/')}/{CHANNEL}" for parent in parents if parent),
    ]
    return next(filter(None, found), CHANNEL)


def network_config(settings: dict[str, Any]) -> rattler.Config:
    """pixi's mirrors, proxies and certificates. rattler reads HTTPS_PROXY and the like itself."""
    config = rattler.Config.load_from_default_locations("pixi")
    for scheme, proxy in (settings.get("proxy_servers") or {}).items():
        if proxy and scheme in ("http", "https"):
            config.set(f"proxy-config.{scheme}", proxy)
    return config


def without_secrets(text: str) -> str:
    """
    >>> without_secrets("no answer from http://ann:secret@localhost/t/token/conda-forge")
    'no answer from http://localhost/conda-forge'
    """
    return re.sub(r"(?<=://)[^/\s]*@|/t/[\w-]+(?=/)", "", text)
