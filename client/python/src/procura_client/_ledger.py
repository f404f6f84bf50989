"""The routes that read, prove, export and erase the ledger's entries."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from os import PathLike, fspath
from typing import Literal

from ._calls import Call, Flow, Listing, segments
from ._following import Following
from ._ledger_types import ConsistencyProof, Explanation, Export, Lineage, RecordedErasure
from ._parse import parse
from ._routes import instant
from ._types import LogKeys, RecordedEntry, Tally

# The seconds that an export and an erasure may take beyond a call's timeout.
_EXPORT_TIME = 150
_ERASURE_TIME = 3600


def entries(
    *,
    human: str | None = None,
    agent: str | None = None,
    team: str | None = None,
    passport: str | None = None,
    descendants: bool = False,
    resource: str | None = None,
    under: str | None = None,
    session: str | None = None,
    context: str | None = None,
    arg: str | None = None,
    by: str | None = None,
    code: str | None = None,
    kind: str | None = None,
    action: str | None = None,
    decision: str | None = None,
    from_: datetime | None = None,
    to: datetime | None = None,
    order: Literal["oldest", "newest"] = "oldest",
    page_size: int | None = None,
) -> Listing[RecordedEntry]:
    """The entries that match and that the caller may read, fetched a page at a time.

    `from_` is included and `to` is not. Both need a time zone. `under` is a directory, `context`
    is `KEY=VALUE`, `arg` is `NAME=VALUE`, `NAME>N` or `NAME<N`, and `by` is who acted or answered.
    """
    query = {
        "human": human,
        "agent": agent,
        "team": team,
        "passport": passport,
        "descendants": descendants or None,
        "resource": resource,
        "under": under,
        "session": session,
        "context": context,
        "arg": arg,
        "by": by,
        "code": code,
        "kind": kind,
        "action": action,
        "decision": decision,
        "from": instant(from_),
        "to": instant(to),
        "order": order,
        "limit": page_size,
    }
    return Listing(RecordedEntry, "/v1/entries", query)


def follow(
    *,
    human: str | None = None,
    agent: str | None = None,
    team: str | None = None,
    passport: str | None = None,
    descendants: bool = False,
    resource: str | None = None,
    under: str | None = None,
    session: str | None = None,
    context: str | None = None,
    arg: str | None = None,
    by: str | None = None,
    code: str | None = None,
    kind: str | None = None,
    action: str | None = None,
    decision: str | None = None,
    from_: datetime | None = None,
    to: datetime | None = None,
    start: int | None = None,
    wait: int | None = None,
) -> Following:
    """The entries that match, as they are recorded. The filters are those of `entries`.

    It begins at the index `start`, by default with the next entry. It ends once nothing has matched
    for `wait` seconds, or when the service stops. To resume, start one past the last index.
    """
    query = {
        "human": human,
        "agent": agent,
        "team": team,
        "passport": passport,
        "descendants": descendants or None,
        "resource": resource,
        "under": under,
        "session": session,
        "context": context,
        "arg": arg,
        "by": by,
        "code": code,
        "kind": kind,
        "action": action,
        "decision": decision,
        "from": instant(from_),
        "to": instant(to),
        "start": start,
        "wait": wait,
    }
    return Following(query)


def entry(index: int) -> Flow[RecordedEntry]:
    """One entry, with its details and its receipt."""
    return Call(partial(parse, RecordedEntry), f"/v1/entries/{index:d}").flow()


def summary(
    by: Literal[
        "human", "agent", "human_agent", "action", "decision", "code", "denial", "day"
    ] = "decision",
    *,
    human: str | None = None,
    team: str | None = None,
    agent: str | None = None,
    passport: str | None = None,
    descendants: bool = False,
    resource: str | None = None,
    under: str | None = None,
    session: str | None = None,
    context: str | None = None,
    arg: str | None = None,
    actor: str | None = None,
    code: str | None = None,
    kind: str | None = None,
    action: str | None = None,
    decision: str | None = None,
    from_: datetime | None = None,
    to: datetime | None = None,
    page_size: int | None = None,
) -> Listing[Tally]:
    """Exact counts of the entries that match: days in order, and anything else largest first.

    The filters are those of `entries`, whose `by` is `actor` here.
    """
    query = {
        "by": by,
        "human": human,
        "team": team,
        "agent": agent,
        "passport": passport,
        "descendants": descendants or None,
        "resource": resource,
        "under": under,
        "session": session,
        "context": context,
        "arg": arg,
        "actor": actor,
        "code": code,
        "kind": kind,
        "action": action,
        "decision": decision,
        "from": instant(from_),
        "to": instant(to),
        "limit": page_size,
    }
    return Listing(Tally, "/v1/summary", query)


def export(
    *,
    human: str | None = None,
    team: str | None = None,
    agent: str | None = None,
    passport: str | None = None,
    descendants: bool = False,
    resource: str | None = None,
    under: str | None = None,
    session: str | None = None,
    context: str | None = None,
    arg: str | None = None,
    by: str | None = None,
    code: str | None = None,
    kind: str | None = None,
    action: str | None = None,
    decision: str | None = None,
    from_: datetime | None = None,
    to: datetime | None = None,
    nonce: str | None = None,
    format: Literal["jsonl", "csv", "ocsf"] = "jsonl",
    withhold: Sequence[str] = (),
    with_credentials: bool = False,
) -> Flow[Export]:
    """The entries with their proofs, for `procura audit verify`. A lead names its `team`.

    `withhold` names the details to give as hashes only.
    The whole file is held in memory, so export a large ledger with the command line.
    """
    body = {
        "human": human,
        "team": team,
        "agent": agent,
        "passport": passport,
        "descendants": descendants or None,
        "resource": resource,
        "under": under,
        "session": session,
        "context": context,
        "arg": arg,
        "by": by,
        "code": code,
        "kind": kind,
        "action": action,
        "decision": decision,
        "from": instant(from_),
        "to": instant(to),
        "nonce": nonce,
        "format": format,
        "withhold": withhold,
        "with_credentials": with_credentials,
    }
    return Call(_export_of, "/v1/exports", body, header="procura-export", held=_EXPORT_TIME).flow()


def _export_of(answer: tuple[bytes, str]) -> Export:
    content, index = answer
    file = Export(content)
    file.entry_index = int(index)
    return file


def export_manifest(index: int) -> Flow[bytes]:
    """The manifest of an export in CSV or OCSF. `index` is the export's `entry_index`."""
    return Call(bytes, f"/v1/exports/{index:d}/manifest", is_download=True).flow()


def explain(index: int) -> Flow[Explanation]:
    """An entry with the authority behind it, as that then was, and what came of it."""
    return Call(partial(parse, Explanation), f"/v1/entries/{index:d}/explanation").flow()


def lineage(resource: str | PathLike[str]) -> Flow[Lineage]:
    """How an artifact came to be. `resource` is its name or its digest, or a commit's id."""
    return Call(partial(parse, Lineage), "/v1/lineage", query={"resource": fspath(resource)}).flow()


def erase_entry(index: int, *, reason: str) -> Flow[RecordedErasure]:
    """Erase one entry's details, for good. The `reason` stays."""
    return _erase({"index": index, "reason": reason})


def erase_human(who: str, *, reason: str) -> Flow[RecordedErasure]:
    """Erase a principal's name and all its entries' details, for good, and end its passports."""
    return _erase({"human": who, "reason": reason})


def inclusion_proof(index: int) -> Flow[str]:
    """A C2SP tlog-proof that the entry is in the log."""
    return Call(bytes.decode, f"/v1/entries/{index:d}/proof", is_download=True).flow()


def consistency_proof(from_: int, to: int | None = None) -> Flow[ConsistencyProof]:
    """The proof that the tree of `from_` entries is the start of that of `to`, or of the latest."""
    query = {"from": from_, "to": to}
    return Call(partial(parse, ConsistencyProof), "/log/consistency", query=query).flow()


def checkpoint() -> Flow[str]:
    """The latest C2SP checkpoint."""
    return Call(bytes.decode, "/log/checkpoint", is_download=True).flow()


def tile(path: str) -> Flow[bytes]:
    """A C2SP tile, such as `0/000.p/2`, or for an auditor a bundle, such as `entries/000`."""
    return Call(bytes, f"/log/tile/{segments(*path.split('/'))}", is_download=True).flow()


def log_keys() -> Flow[LogKeys]:
    """The rotations of the log's key, for `LogKey.with_successors`."""
    return Call(partial(parse, LogKeys), "/log/keys").flow()


def _erase(body: dict[str, object]) -> Flow[RecordedErasure]:
    return Call(partial(parse, RecordedErasure), "/v1/erasures", body, held=_ERASURE_TIME).flow()
