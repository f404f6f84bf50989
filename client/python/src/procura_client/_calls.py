"""Calls as data, so that the blocking and the async client share all but their I/O."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx

from . import _json
from ._endpoint import Endpoint
from ._errors import Problem, ServerFailure, UnexpectedAnswer
from ._parse import parse

T = TypeVar("T")


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request. `read` raises `ValueError` for an answer that does not fit it."""

    read: Callable[[Any], T]
    path: str
    body: Mapping[str, object] | None = field(default=None, repr=False)
    query: Mapping[str, str | int | None] = field(default_factory=dict)
    idempotency_key: str | None = None
    # Seconds for which the service may hold it open, and to pause before sending it.
    held: float = 0
    delay: float = 0
    # By default it is POST with a body, and GET without.
    method: str | None = None
    if_match: str | None = None
    # `None` in the body is sent as null, and does not leave its member out.
    sends_nulls: bool = False
    # The body is a form, and an error is OAuth's.
    is_oauth: bool = False
    # `read` gets the answer's bytes, and not its JSON.
    is_download: bool = False
    # `read` gets a pair of the answer's bytes and this header's value.
    header: str | None = None

    def flow(self) -> "Flow[T]":
        answer: T = yield self
        return answer

    def request(self, endpoint: Endpoint) -> httpx.Request:
        method = self.method or ("GET" if self.body is None else "POST")
        headers = endpoint.headers(method, self.path)
        if not endpoint.receipts:
            headers["prefer"] = "return=minimal"
        if self.idempotency_key is not None:
            headers["idempotency-key"] = self.idempotency_key
        if self.if_match is not None:
            headers["if-match"] = self.if_match
        content = None
        if self.body is not None and self.is_oauth:
            headers["content-type"] = "application/x-www-form-urlencoded"
            content = urlencode(self.body).encode()
        elif self.body is not None:
            headers["content-type"] = "application/json"
            content = _json.encode(self.body if self.sends_nulls else _given(self.body))
        return httpx.Request(
            method,
            endpoint.url + self.path,
            params=_given(self.query),
            headers=headers,
            content=content,
            extensions={"timeout": httpx.Timeout(endpoint.timeout + self.held).as_dict()},
        )

    def answer(self, endpoint: Endpoint, response: httpx.Response, body: bytes) -> T:
        try:
            if response.status_code in (200, 201):
                if self.header:
                    return self.read((body, response.headers.get(self.header, "")))
                return self.read(body if self.is_download else _tagged(response, body))
            problem = _problem(response, _json.decode(body), self.is_oauth)
        except ValueError:
            kind = ServerFailure if response.status_code >= 500 else UnexpectedAnswer
            raise kind(
                f"{endpoint.url} answered {response.status_code} with something that Procura "
                "does not send; is the address right?"
            ) from None
        pause = response.headers.get("retry-after", "")
        raise Problem(
            response.status_code,
            problem.code,
            problem.detail,
            problem.place,
            problem.example,
            int(pause) if pause.isdecimal() else None,
        )


# It yields each call, is sent what that call's `read` gave or thrown its error, and returns
# the result.
Flow = Generator[Call[Any], Any, T]


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A list that comes in pages."""

    kind: type[T]
    path: str
    query: Mapping[str, str | int | None]
    held: float = 0

    def page(self, cursor: str | None) -> Flow[tuple[list[T], str | None]]:
        def read(answer: Any) -> tuple[list[T], str | None]:
            page = parse(_Page, answer)
            if cursor is not None and page.next_cursor == cursor:
                raise ValueError("the list does not advance")
            return [parse(self.kind, item) for item in page.items], page.next_cursor

        return Call(read, self.path, query={**self.query, "cursor": cursor}, held=self.held).flow()


@dataclass(frozen=True)
class _Page:
    items: tuple[Any, ...]
    next_cursor: str | None


@dataclass(frozen=True)
class _ProblemDocument:
    code: str
    detail: str
    place: str | None = None
    example: Any = None


@dataclass(frozen=True)
class _OAuthError:
    error: str
    error_description: str


def segments(*names: str) -> str:
    """A name goes into a path, where `..` or `/` would name another route."""
    if any(name in ("", ".", "..") for name in names):
        raise ValueError("a name cannot be empty, `.` or `..`")
    return "/".join(quote(name, safe="") for name in names)


def _tagged(response: httpx.Response, body: bytes) -> Any:
    """Decodes an answer, and puts its `ETag` among its members."""
    answer = _json.decode(body)
    if isinstance(answer, dict) and "etag" in response.headers:
        answer["etag"] = response.headers["etag"]
    return answer


def _problem(response: httpx.Response, answer: Any, is_oauth: bool) -> _ProblemDocument:
    # A request that is turned away before it reaches an OAuth route gets a problem document.
    if not (is_oauth and isinstance(answer, dict) and "error" in answer):
        return parse(_ProblemDocument, answer)
    refusal = parse(_OAuthError, answer)
    code = "unavailable" if response.is_server_error else refusal.error
    return _ProblemDocument(code, refusal.error_description)


def _given(members: Mapping[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in members.items() if value is not None}
