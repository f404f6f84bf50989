"""Digests in the form that the command line reports."""

import hashlib
import os


def digest(content: bytes | os.PathLike[str], /) -> str:
    """`sha256:` and the hex hash of bytes, or of the file at a `Path`.

    It is for `state`, pins and outcomes. A `str` is refused, since it could mean either.
    """
    if isinstance(content, str):
        raise TypeError("give `digest` a Path for a file, or bytes for text")
    if isinstance(content, os.PathLike):
        with open(content, "rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
