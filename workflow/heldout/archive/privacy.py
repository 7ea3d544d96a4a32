"""Keep the paths of the author's machine out of an archive."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

# CmdStan heads its output with its command line, as in `#   file = /home/ann/data.json`.
_CMDSTAN_PATH = re.compile(
    rb"(?m)^(#\s*(?:\w*file|init|fitted_params) ?= ?)[^\n]*[/\\]"
    rb"|^(#\s*stancflags ?=)[^\r\n]*"
)
# Excel notes in a workbook the folder in which it was saved.
_EXCEL_PATH = re.compile(rb'(<\w+:absPath\b[^>]*?\burl=")[^"]*')


def without_tools_paths(key: str, content: bytes) -> bytes:
    """A file of the config's `key`, less the paths that CmdStan or Excel put in unasked."""
    if key == "fit":
        return _CMDSTAN_PATH.sub(rb"\1\2", content)
    parts = _parts_of_zip(content)
    if not _EXCEL_PATH.search(workbook := parts.get("xl/workbook.xml", b"")):
        return content
    return zipped(parts | {"xl/workbook.xml": _EXCEL_PATH.sub(rb"\1", workbook)})


def zipped(files: Mapping[str, bytes]) -> bytes:
    """With no date and no owner, so that the same files give the same bytes."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def mentions(files: Mapping[str, bytes], folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each file that spells one of these folders, with that folder."""
    # A folder at the top, such as /data, counts only with something below it.
    spelled = {f + "/" * (len(PurePosixPath(f).parts) < 3) for f in folders if f.strip("/")}
    either = b"|".join(re.escape(f.encode()) for f in sorted(spelled, key=len, reverse=True))
    for name, content in files.items():
        for text in (content, *_parts_of_zip(content).values()):
            found = (m for m in re.finditer(either, text) if not _continues(text, m.start()))
            if first := next(found, None):
                yield name, first[0].decode()
                break


def _continues(text: bytes, start: int) -> bool:
    """Whether this is the middle of a relative path or an address. `-I/home` is not."""
    before = text[max(0, start - 2) : start]
    return before[-1:].isalnum() and not before.startswith(b"-")


def _parts_of_zip(content: bytes) -> dict[str, bytes]:
    if not (content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content))):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
