"""Where a call is made. The service cannot see this machine's directories or symbolic links."""

import errno
import os
from collections.abc import Iterator, Mapping
from typing import TypedDict

from . import _json


class Place(TypedDict, total=False):
    cwd: str
    home: str
    resolved: dict[str, str]


def place_of(action: str, args: Mapping[str, object]) -> Place:
    """Other actions get none, so that their approvals hold from any directory."""
    if action not in ("fs.read", "fs.write", "shell.exec"):
        return {}
    cwd, home = os.getcwd(), os.path.expanduser("~")
    place: Place = {"cwd": cwd, "home": home} if os.path.isabs(home) else {"cwd": cwd}
    if action != "shell.exec":
        # As the service will read it, so a `Path` is a string and a tuple is a list.
        paths = _strings(_json.decode(_json.encode(args.get("path"))))
        place["resolved"] = dict(link for path in paths for link in _links(path, cwd))
    return place


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _links(path: str, cwd: str) -> Iterator[tuple[str, str]]:
    # No file has such a name, and the service denies it.
    if not path or "\0" in path:
        return
    # A tool may or may not expand `~`, and may fold `..` before the system sees it.
    for written in (os.path.join(cwd, path), os.path.join(cwd, os.path.expanduser(path))):
        folded = os.path.normpath(written)
        for spelling in (written, folded):
            real = _real(spelling)
            if real != folded:
                yield spelling, real


def _real(path: str) -> str:
    try:
        os.stat(path)
    except OSError as error:
        # `realpath` gives up at a loop, and would leave the links after it unreported.
        if error.errno == errno.ELOOP:
            raise
    return os.path.realpath(path)
