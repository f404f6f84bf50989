"""What the service answers when it explains, proves or erases entries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._types import RecordedEntry


class Export(bytes):
    """An export's file. `entry_index` is the entry that records it."""

    entry_index: int


@dataclass(frozen=True, kw_only=True)
class PastLink:
    """One link of a chain as it then was. `scope` is `None` if it has been erased."""

    link: str
    index: int
    scope: Mapping[str, Any] | None
    agent: str | None = None
    by: str | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class PastAnswer:
    """What one principal said to an approval, and the entry that records it."""

    index: int
    by: str
    name: str
    approved: bool
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """An entry with the authority behind it, and what came of it."""

    item: RecordedEntry
    human_name: str | None
    links: tuple[PastLink, ...]
    approvals: tuple[PastAnswer, ...]
    standing_approvals: tuple[RecordedEntry, ...] = ()
    outcome: RecordedEntry | None


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """Something that an action read or made."""

    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class LineageStep:
    """One outcome in a lineage. `depth` is 0 for what was asked about, and 1 for its inputs."""

    depth: int
    produced: Artifact
    inputs: tuple[Artifact, ...]
    index: int
    authority: Explanation
    session: str | None = None
    session_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class LineagePush:
    """A push of a commit. Unless it is `reported`, it is only the session's next push."""

    commit: str
    reported: bool
    authority: Explanation


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """How an artifact came to be. It is `truncated` if it stopped at 100 steps."""

    steps: tuple[LineageStep, ...]
    truncated: bool
    pushes: tuple[LineagePush, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ConsistencyProof:
    """The hashes, in base64, which show that one tree is the start of another."""

    from_: int
    to: int
    proof: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RecordedErasure:
    """The entry that records an erasure."""

    index: int
    receipt: str = field(repr=False)
