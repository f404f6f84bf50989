"""What the service answers. Words such as a status are strings, since later versions add some."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, NoReturn


@dataclass(frozen=True, kw_only=True)
class Reason:
    """Why an action was not allowed. `code` is stable, and `message` says what would help."""

    code: str
    message: str
    link: str | None = None
    rule: str | None = None
    rule_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class OpenApproval:
    """The approval that an `ask` waits for. It is `approved` if it only remains to present it."""

    id: str
    status: str
    url: str
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The answer to a check: `allow`, `deny` or `ask`. Go ahead only if `is_allowed`."""

    decision: str
    reasons: tuple[Reason, ...]
    index: int
    receipt: str = field(repr=False)
    approval: OpenApproval | None = None
    permit: str | None = field(default=None, repr=False)
    standing_approvals: tuple[str, ...] = ()
    enforced: bool = True
    repeat: bool = False

    @property
    def is_allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Decision is neither true nor false; test its `is_allowed`")


@dataclass(frozen=True, kw_only=True)
class ApprovalAnswer:
    """What one principal said to an approval."""

    by: str
    approved: bool
    index: int
    reason: str | None = None
    # This yes counts no more, since its approver has lost the role or is disabled.
    lapsed: bool = False


@dataclass(frozen=True, kw_only=True)
class StandingApproval:
    """A human's lasting yes to some rules in one project: `active`, `expired` or `revoked`.

    `index` and `receipt` are there only in the reply to giving or first revoking it.
    """

    id: str
    status: str
    human: str
    project: str
    rules: tuple[Any, ...]
    uses: int
    last_used_at: datetime | None = None
    given_in: int
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None
    index: int | None = None
    receipt: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A question to humans: `pending`, `approved`, `rejected`, `expired` or `used`.

    `index` and `receipt` are there only in the reply to a first answer, and `standing_approval`
    in the reply to one with `remember`. `offer` holds the rules that "always" would stand for.
    """

    id: str
    status: str
    url: str
    human: str
    human_name: str
    passport: str
    agent: str
    chain: tuple[str, ...]
    action: str
    args: Mapping[str, Any]
    cwd: str | None = None
    home: str | None = None
    resolved: Mapping[str, str] = field(default_factory=dict)
    listed: Mapping[str, Any] = field(default_factory=dict)
    state: Mapping[str, str] = field(default_factory=dict)
    context: Any = None
    redacted: bool = False
    reasons: tuple[Reason, ...]
    project: str = ""
    team: str | None = None
    lead_may_answer: bool = False
    offer: tuple[Any, ...] = ()
    waiting_for: tuple[str, ...]
    answers: tuple[ApprovalAnswer, ...]
    opened_by: int
    created_at: datetime
    expires_at: datetime
    index: int | None = None
    receipt: str | None = field(default=None, repr=False)
    standing_approval: StandingApproval | None = None

    def __bool__(self) -> NoReturn:
        raise TypeError("an Approval is neither true nor false; present its `id` to `authorize`")


@dataclass(frozen=True, kw_only=True)
class RecordedOutcome:
    """The entry that records an outcome."""

    index: int
    receipt: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class PassportWarning:
    """Something about a new passport, template or trust that its maker may not expect."""

    code: str
    message: str
    link: str | None = None
    rule: str | None = None
    example: Any = None
    place: str | None = None
    fix: str | None = None


@dataclass(frozen=True, kw_only=True)
class IssuedPassport:
    """A new passport. `token` is the agent's credential, and the service does not keep it."""

    id: str
    token: str = field(repr=False)
    agent: str
    human: str
    parent: str | None = None
    expires_at: datetime
    max_depth: int
    team: str | None = None
    template: str | None = None
    template_version: int | None = None
    warnings: tuple[PassportWarning, ...]
    index: int
    receipt: str = field(repr=False)
    repeat: bool = False


@dataclass(frozen=True, kw_only=True)
class ChainLink:
    """One passport of a chain."""

    id: str
    agent: str
    scope: Mapping[str, Any]
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A budget as it stands. With `by`, `left` is for `value`, or else for an unused value."""

    link: str
    action: str
    args: Mapping[str, Any] | None = None
    sum: str | None = None
    per: str
    max: Decimal
    left: Decimal
    refills_at: datetime | None = None
    name: str | None = None
    zone: str | None = None
    by: str | None = None
    value: str | None = None
    values: int | None = None
    when_exceeded: str | None = None
    release_on: str | None = None
    shared: bool = False


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A rule's `when` as it stands. `holds` is `None` if it depends on a request's arguments."""

    link: str
    list: str
    rule: str
    rule_name: str | None = None
    message: str
    holds: bool | None = None
    changes_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Passport:
    """A passport as the service knows it: `active`, `suspended`, `expired` or `revoked`."""

    id: str
    status: str
    agent: str
    human: str
    parent: str | None = None
    purpose: str | None = None
    project: str = ""
    renews: str | None = None
    team: str | None = None
    template: str | None = None
    template_version: int | None = None
    trust: str | None = None
    max_depth: int
    issued_at: datetime
    expires_at: datetime
    revoked_at: datetime | None = None
    holder_key: str | None = None
    scope: Mapping[str, Any] | None = None
    chain: tuple[ChainLink, ...] = ()
    budgets: tuple[Budget, ...] = ()
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Revocation:
    """What came of revoking a passport. It has no `index` or `receipt` if it was a repeat."""

    id: str
    status: str
    descendants: int
    index: int | None = None
    receipt: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One event in the ledger. `details` is only the hash of its names, paths and arguments."""

    v: int
    index: int
    id: str
    time: datetime
    kind: str
    human: str
    seq: int
    prev: str
    details: str
    passport: str | None = None
    action: str | None = None
    decision: str | None = None
    lang: int | None = None
    mode: str | None = None
    follows: int | None = None
    approval: str | None = None
    debits: str | None = None


@dataclass(frozen=True, kw_only=True)
class RecordedEntry:
    """An entry with its details. Lists leave out the `receipt`."""

    entry: Entry
    details: Mapping[str, Any]
    masked: tuple[str, ...] = ()
    erased_by: int | None = None
    receipt: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One line of a summary. `observed_ask` and `observed_deny` are parts of `ask` and `deny`."""

    key: str
    name: str | None = None
    count: int
    allow: int
    ask: int
    deny: int
    observed_ask: int = 0
    observed_deny: int = 0
    human: str | None = None
    action: str | None = None
    target: str | None = None
    newest: int | None = None


@dataclass(frozen=True, kw_only=True)
class LogKeys:
    """The rotations of the log's key. Believe `key` only if they lead to it from one you hold."""

    key: str
    handovers: tuple[str, ...]
