"""Wrapping a function so that it runs only once it is allowed."""

import asyncio
import functools
import inspect
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

from . import _json, _routes
from ._arguments import Arguments
from ._calls import Flow
from ._errors import ApprovalPending, Denied
from ._place import place_of
from ._transport import AsyncTransport, Transport
from ._types import Decision

_log = logging.getLogger("procura_client")

Function = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Terms:
    action: str | None
    args: Callable[[Mapping[str, Any]], Mapping[str, object]] | None
    omit: frozenset[str]
    state: Callable[[Mapping[str, Any]], Mapping[str, str]] | None
    context: object
    wait: float
    permit: bool
    observe: bool


class Guard:
    def __init__(self, function: Function, terms: Terms) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            raise TypeError("a guard takes a function; put it below decorators such as `@tool`")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "a generator acts long after it is checked; guard the function that it calls "
                "for each item, or return a list"
            )
        self._function, self._terms = function, terms
        self._action = f"tool.{function.__name__}" if terms.action is None else terms.action
        self._signature = inspect.signature(function)
        names = list(self._signature.parameters)
        if unknown := sorted(terms.omit.difference(names)):
            raise ValueError(f"`omit` names `{unknown[0]}`, which is not a parameter")
        self._omit = terms.omit | {"self", "cls"}.intersection(names[:1])

    def blocking(self, connect: Callable[[], AbstractContextManager[Transport]]) -> Function:
        @functools.wraps(self._function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = Arguments(self._signature.bind(*args, **kwargs), self._omit)
            with connect() as transport:
                decision = transport.run(self._admit(arguments))

                def report(status: Literal["ok", "error"]) -> None:
                    try:
                        transport.run(_outcome(decision, status))
                    except Exception as error:
                        _unreported(decision, error)

                try:
                    result = arguments.pass_to(self._function)
                except BaseException:
                    report("error")
                    raise
                if _is_finished(decision, result):
                    report("ok")
                return result

        return guarded

    def awaiting(
        self, connect: Callable[[], AbstractAsyncContextManager[AsyncTransport]]
    ) -> Function:
        @functools.wraps(self._function)
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = Arguments(self._signature.bind(*args, **kwargs), self._omit)
            async with connect() as transport:
                decision = await transport.run(self._admit(arguments))

                async def report(status: Literal["ok", "error"]) -> None:
                    try:
                        await transport.run(_outcome(decision, status))
                    except Exception as error:
                        _unreported(decision, error)

                try:
                    result = await arguments.pass_to(self._function)
                except (Exception, asyncio.CancelledError):
                    await report("error")
                    raise
                if _is_finished(decision, result):
                    await report("ok")
                return result

        return guarded

    def _admit(self, arguments: Arguments) -> Flow[Decision]:
        """The decision that lets the function run. Anything else raises."""
        decision = yield from self._check(arguments, None)
        if self._terms.observe and not decision.enforced:
            return decision
        if decision.decision == "ask":
            decision = yield from self._seek_approval(arguments, decision)
        if decision.is_allowed and decision.permit is not None:
            decision = yield from _routes.redeem(decision.permit, **self._request(arguments))
        if not decision.is_allowed:
            refusal = ApprovalPending if decision.decision == "ask" else Denied
            raise refusal(self._action, decision)
        return decision

    def _seek_approval(self, arguments: Arguments, decision: Decision) -> Flow[Decision]:
        deadline = time.monotonic() + self._terms.wait
        # A new policy can turn one approval into another, so this may take several rounds.
        presented = set()
        while decision.decision == "ask" and decision.approval is not None:
            id, status = decision.approval.id, decision.approval.status
            left = deadline - time.monotonic()
            if status == "pending" and left > 0:
                _log.info("%s is waiting for approval at %s", self._action, decision.approval.url)
                status = (yield from _routes.wait_for_approval(id, wait=left)).status
            if status == "pending" or id in presented:
                break
            # A rejected or expired one is presented too, to have the denial and its reason.
            presented.add(id)
            decision = yield from self._check(arguments, id)
        return decision

    def _check(self, arguments: Arguments, approval: str | None) -> Flow[Decision]:
        return _routes.authorize(
            **self._request(arguments),
            approval=approval,
            want_permit=self._terms.permit,
            observe=self._terms.observe,
        )

    def _request(self, arguments: Arguments) -> dict[str, Any]:
        """Observed anew each time, so that the service sees what changed during a wait."""
        terms = self._terms
        args = dict(arguments if terms.args is None else terms.args(arguments))
        for name, value in args.items():
            try:
                _json.encode(value)
            except TypeError as error:
                raise TypeError(f"cannot check `{name}`: {error}; use `omit` or `args`") from None
        return {
            "action": self._action,
            "args": args,
            "state": None if terms.state is None else dict(terms.state(arguments.all())),
            "context": terms.context,
            **place_of(self._action, args),
        }


def _outcome(decision: Decision, status: Literal["ok", "error"]) -> Flow[None]:
    # An observed `deny` or `ask` takes no outcome.
    if decision.is_allowed:
        yield from _routes.report_outcome(decision.index, status)


def _is_finished(decision: Decision, result: object) -> bool:
    if inspect.iscoroutine(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        _unreported(decision, "the function returned work that has yet to run")
        return False
    return True


def _unreported(decision: Decision, cause: object) -> None:
    _log.warning("the outcome of entry %d was not reported: %s", decision.index, cause)
