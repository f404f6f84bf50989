"""Asking a service once, and loading it with wrk."""

import copy
import http.client
import json
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CONNECTIONS = 64


@dataclass(frozen=True)
class Request:
    credential: str
    body: object
    is_allowed: bool = True


@dataclass(frozen=True)
class Run:
    count: int
    rate: float
    p50_ms: float
    p99_ms: float


class Caller:
    """Keeps a connection for each thread."""

    def __init__(self, address: str) -> None:
        self.address, self.own = address, threading.local()

    def send(
        self, path: str, credential: str = "", body: object = None, verb: str = "POST"
    ) -> bytes:
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        method, text = (
            ("GET", None)
            if body is None
            else (verb, json.dumps(body, separators=(",", ":")).encode())
        )
        for is_retry in (False, True):
            if not hasattr(self.own, "link"):
                self.own.link = http.client.HTTPConnection(self.address)
            try:
                self.own.link.request(method, path, text, headers)
                answer = self.own.link.getresponse()
                break
            except ConnectionError:  # The service closes a connection that has been idle.
                self.own.link.close()
                if is_retry:
                    raise
        content: bytes = answer.read()
        if answer.status >= 300:
            raise RuntimeError(f"{path} answered {answer.status}: {content!r}")
        return content

    def hang_up(self) -> None:
        """Makes this thread's next request open a new connection."""
        self.own.link.close()

    def json(self, path: str, credential: str = "", body: object = None) -> Any:
        return json.loads(self.send(path, credential, body))


class Target:
    """A route, and the requests that it is loaded with."""

    def __init__(self, caller: Caller, path: str, requests: list[Request], file: Path) -> None:
        self.caller, self.path, self.requests, self.file = caller, path, requests, file
        self.headers: list[str] = []
        texts = (
            json.dumps(one.body, separators=(",", ":")) if one.body else "" for one in requests
        )
        file.write_text(
            "".join(
                f"{one.credential}\t{text}\n" for one, text in zip(requests, texts, strict=True)
            )
        )

    def with_header(self, header: str) -> "Target":
        other = copy.copy(self)
        other.headers = ["--header", header]
        return other

    def meet_all(self) -> None:
        """Loads the service until it has had every request once."""
        seconds = 1
        while self.load(CONNECTIONS, seconds).count < len(self.requests):
            seconds *= 2

    def require_right_answers(self) -> None:
        for request in self.requests[:1000]:
            answer = self.caller.json(self.path, request.credential, request.body)
            is_allowed = answer["result"] if "result" in answer else answer["decision"] == "allow"
            if is_allowed != request.is_allowed:
                raise RuntimeError(f"{request.body} was answered {answer}")

    def load(self, connections: int, seconds: int) -> Run:
        script, url = (
            Path(__file__).with_name("load.lua"),
            f"http://{self.caller.address}{self.path}",
        )
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", str(script)]
        flags += self.headers
        report = subprocess.check_output(["wrk", *flags, url, "--", self.file], text=True)
        count, microseconds, p50, p99, errors = map(int, report.splitlines()[-1].split())
        if errors:
            raise RuntimeError(f"{errors} requests to {url} failed")
        return Run(count, count / microseconds * 1e6, p50 / 1000, p99 / 1000)
