"""Sends the same few requests on many connections, and ignores every refusal."""

import asyncio
import json
import multiprocessing
import resource
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection


@dataclass(frozen=True)
class Flood:
    requests: list[bytes]
    connections: int = 32
    # The statuses that show that the load is the one that was meant. A 429 is always expected.
    statuses: tuple[int, ...] = (200,)
    reads_answers: bool = True
    # The request is sent once, and the load lasts until it is answered.
    is_once: bool = False


def request(route: str, credential: str = "", body: object = None, **headers: str) -> bytes:
    """A body that is not text already is sent as JSON."""
    text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    content = b"" if body is None else text.encode()
    fields = {"host": "bench", "content_type": "application/json", **headers}
    fields |= {"authorization": f"Bearer {credential}"} if credential else {}
    fields["content_length"] = str(len(content))
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"{route} HTTP/1.1\r\n{lines}\r\n".encode() + content


@contextmanager
def flooding(address: str, flood: Flood) -> Iterator[tuple[Callable[[], bool], Counter[int]]]:
    """Floods from another process.

    Gives a test of whether it has ended by itself, and a count of statuses that is filled in last.
    """
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_run, args=(address, flood, theirs))
    process.start()
    statuses: Counter[int] = Counter()
    try:
        yield ours.poll, statuses
        ours.send(None)
        statuses.update(ours.recv())
    finally:
        process.kill()
        process.join()


def _run(address: str, flood: Flood, parent: Connection) -> None:
    async def until_told() -> None:
        statuses: Counter[int] = Counter()
        senders = [
            asyncio.create_task(_send(address, flood, n, statuses))
            for n in range(flood.connections)
        ]
        await (senders[0] if flood.is_once else asyncio.to_thread(parent.recv))
        parent.send(statuses)
        await asyncio.Event().wait()

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    asyncio.run(until_told())


async def _send(address: str, flood: Flood, turn: int, statuses: Counter[int]) -> None:
    host, port = address.split(":")
    while True:
        reader, writer = await asyncio.open_connection(host, int(port))
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                turn += 1
                writer.write(flood.requests[turn % len(flood.requests)])
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                statuses[int(head[9:12])] += 1
                if not flood.reads_answers and head[9:12] == b"200":
                    await asyncio.Event().wait()
                await _skip_body(reader, head)
                if flood.is_once:
                    return
        writer.close()


async def _skip_body(reader: asyncio.StreamReader, head: bytes) -> None:
    if b"content-length: " in head:
        await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        return
    while length := int(await reader.readuntil(b"\r\n"), 16):
        await reader.readexactly(length + 2)
    await reader.readexactly(2)
