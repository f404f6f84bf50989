"""Procura as its ledger grows: python3 benches/speed/growth.py [--quick]

It fills one ledger to 500,000 entries and then to 5 million, and measures the same things at each
size. It needs Linux, wrk, PyJWT[crypto], about 5 GB of disk, and about ten minutes.
"""

import argparse
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

import workload
from load import Request, Target
from systems import Procura, peak_megabytes

REPOSITORY = Path(__file__).parents[2]
CONNECTIONS = 64
ENTRIES_PER_CHAIN = 150
# Like real agents, those of one round work for a while and then give way to others.
CHAINS_PER_ROUND, SECONDS_PER_ROUND = 1000, 5
INDEXED_TOGETHER = 1024
# A query reads the entries that are not yet indexed or rolled up. Each size leaves as many.
ROLLED_UP_TOGETHER, LEFT_OVER = 4096, 2560

TRIES = 11

Figures = dict[str, float]
Addresses = dict[str, str]


class Ledger:
    def __init__(self, service: Procura, scratch: Path) -> None:
        self.service, self.scratch = service, scratch
        self.keys = workload.add_humans(service)
        self.requests: list[Request] = []
        self.rounds = 0
        service.caller.send("/v1/teams/support", service.admin, {}, "PUT")
        clerk = service.caller.json("/v1/principals", service.admin, {"name": "clerk"})
        service.caller.send("/v1/teams/support/members/clerk", service.admin, {}, "PUT")
        terms = {"agent": "refunder", "scope": {"allow": ["payments.refund"]}}
        self.refunder = service.caller.json("/v1/passports", clerk["api_key"], terms)["token"]

    def get(self, path: str, **query: str | int) -> Any:
        return self.service.caller.json(address_of(path, **query), self.service.admin)

    def time_of(self, index: int) -> str:
        return str(self.get(f"/v1/entries/{index}")["entry"]["time"])

    def target(self, requests: list[Request]) -> Target:
        return Target(self.service.caller, "/v1/authorize", requests, self.scratch / "load.tsv")

    def next_round(self) -> Target:
        """Ten chains share a session, and a hundred a ticket. A refund follows every tenth."""
        requests = []
        for n in range(self.rounds * CHAINS_PER_ROUND, (self.rounds + 1) * CHAINS_PER_ROUND):
            chain = self.requests[n % len(self.requests)]
            context = {"session": f"session-{n // 10}", "ticket": f"SHOP-{n // 100}"}
            assert isinstance(chain.body, dict)
            body = chain.body | {"context": context}
            requests.append(Request(chain.credential, body, chain.is_allowed))
            if n % 10 == 0:
                args = {"amount": n * 7 % 500, "order": f"order-{n // 100}"}
                requests.append(Request(self.refunder, {"action": "payments.refund", "args": args}))
        self.rounds += 1
        return self.target(requests)

    def grow(self, entries: int) -> None:
        chains = -(-entries // ENTRIES_PER_CHAIN) - len(self.requests)
        self.requests += workload.for_procura(self.service, self.keys, chains)
        self.next_round().require_right_answers()
        rate = 20_000.0
        while (left := entries - self.service.size()) > 0:
            seconds = min(SECONDS_PER_ROUND, max(1, int(left / rate)))
            rate = self.next_round().load(CONNECTIONS, seconds).rate
        requests = cycle(self.next_round().requests)
        for request in islice(requests, (LEFT_OVER - self.service.size()) % ROLLED_UP_TOGETHER):
            self.service.caller.send("/v1/authorize", request.credential, request.body)
        while self.service.unindexed() >= INDEXED_TOGETHER:
            time.sleep(0.1)

    def pages(self) -> Addresses:
        """What the first round did is asked for newest first, so all that came later is passed."""
        size = self.service.size()
        first = self.get("/v1/entries", session="session-0", limit=1)["items"][0]["entry"]
        filters: dict[str, dict[str, str]] = {
            "human": {"human": "user7"},
            "agent": {"agent": "worker7"},
            "passport": {"passport": first["passport"]},
            "descendants": {"passport": first["passport"], "descendants": "true"},
            "kind": {"kind": "revocation"},
            "action": {"action": "net.connect"},
            "decision": {"decision": "deny"},
            "resource": {"resource": "/srv/p8/src/lib/mod8.rs"},
            "from and to": {"from": self.time_of(size // 2), "to": self.time_of(size * 3 // 5)},
            "team": {"team": "support"},
            "under": {"under": "/srv/p8"},
            "session": {"session": "session-0"},
            "context": {"context": "ticket=SHOP-0"},
            "arg, equal": {"arg": "order=order-3"},
            "arg, above": {"arg": "amount>450"},
            "by": {"by": "admin"},
            "code": {"code": "no_rule"},
        }
        nothing = {
            "decision": {"decision": "ask"},
            "under": {"under": "/srv/nowhere"},
            "session": {"session": "none"},
            "arg, above": {"arg": "amount>1000"},
        }
        pages = {}
        for name, query in filters.items():
            if not self.get("/v1/entries", **query)["items"]:
                raise RuntimeError(f"nothing matches {query}")
            pages[f"ms for a page by {name}"] = address_of("/v1/entries", order="newest", **query)
        for name, query in nothing.items():
            pages[f"ms for an empty page by {name}"] = address_of("/v1/entries", **query)
        session = self.get("/v1/sessions", session="session-0")["items"][0]["id"]
        return pages | {
            "ms for a page of sessions": "/v1/sessions",
            "ms for one session": f"/v1/sessions/{session}",
            "ms for a proof": f"/v1/entries/{size // 2}/proof",
        }

    def summaries(self) -> Addresses:
        now, size = datetime.now(UTC), self.service.size()
        quarter = {"from": (now - timedelta(days=91)).isoformat(), "to": now.isoformat()}
        if (
            sum(day["count"] for day in self.get("/v1/summary", by="day", **quarter)["items"])
            != size
        ):
            raise RuntimeError("the summary does not count every entry")
        summaries = {
            f"ms for a quarter's summary by {by}": address_of(
                "/v1/summary", by=by, limit=10, **quarter
            )
            for by in ["decision", "day", "human_agent", "code", "denial"]
        }
        part = {"from": self.time_of(size // 7), "to": self.time_of(size * 6 // 7)}
        return summaries | {"ms for a summary of part of it": address_of("/v1/summary", **part)}

    def median_ms(self, addresses: Addresses) -> Figures:
        """The queries take turns, so that a slow moment of the machine spoils no one's median."""
        durations: dict[str, list[float]] = {name: [] for name in addresses}
        for _ in range(TRIES):
            for name, address in addresses.items():
                started = time.perf_counter()
                self.service.caller.send(address, self.service.admin)
                durations[name].append((time.perf_counter() - started) * 1000)
        return {name: median(each) for name, each in durations.items()}

    def export(self, name: str, *filters: str) -> Figures:
        file, service = self.scratch / "export.jsonl", self.service
        written = service.run("audit", "export", "--output", file, *filters)
        read = service.run("audit", "verify", file, "--key", service.directory / "log.pub")
        with file.open("rb") as lines:
            entries = sum(1 for _ in lines) - 2
        file.unlink()
        return {
            f"{name}: entries exported a second": entries / written[0],
            f"{name}: entries verified a second": entries / read[0],
            f"{name}: MB of the service": peak_megabytes(service.process.pid),
            f"{name}: MB of export": written[1],
            f"{name}: MB of verify": read[1],
        }

    def under_load(self, seconds: int) -> Figures:
        target = self.target(self.requests)
        target.meet_all()
        return {
            "Checks a second, over all passports": target.load(CONNECTIONS, seconds).rate,
            "MB of the service under that load": peak_megabytes(self.service.process.pid),
        }

    def measure(self, exported: int, seconds: int, exports_all: bool) -> Figures:
        size = self.service.size()
        figures: Figures = {"Entries": size, "Passports": len(self.requests) * 3}
        figures |= self.median_ms(self.pages() | self.summaries())
        figures["ms to start"] = median(self.restart() for _ in range(3))
        on_disk = (self.service.directory / "procura.db").stat().st_size
        figures["Bytes for each entry"] = on_disk / size
        figures |= self.export(f"The newest {exported:,}", "--from", self.time_of(size - exported))
        if exports_all:
            figures |= self.export("The whole ledger")
        return figures | self.under_load(seconds)

    def restart(self) -> float:
        self.service.stop()
        return self.service.start() * 1000


def address_of(path: str, **query: str | int) -> str:
    return f"{path}?{urlencode(query)}"


def shown(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=5_000_000, help="of the larger ledger")
    parser.add_argument("--quick", action="store_true", help="only try it, on a small ledger")
    parser.add_argument(
        "--export-all", action="store_true", help="also export all of the larger ledger"
    )
    parser.add_argument(
        "--directory", default="/var/tmp", help="on the disk that is to be measured"
    )
    parser.add_argument(
        "--binary", type=Path, help="in place of a release build of this repository"
    )
    options = parser.parse_args()
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY, check=True)
        options.binary = REPOSITORY / "target/release/procura"
    # A smaller ledger would have too few chains, of which so many have ended that some get a 429.
    entries, seconds = (60_000, 1) if options.quick else (options.entries, 3)
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        service = Procura(options.binary, Path(directory) / "data")
        try:
            ledger = Ledger(service, Path(directory))
            ledger.grow(entries // 10)
            smaller = ledger.measure(entries // 100, seconds, exports_all=True)
            for title, value in smaller.items():
                print(f"{title}: {shown(value)}", flush=True)
            ledger.grow(entries)
            larger = ledger.measure(entries // 100, seconds, options.export_all)
        finally:
            service.stop()
    print("\nThe larger ledger, and its ratio to the smaller")
    for title, value in larger.items():
        print(f"{title}: {shown(value)} ({value / smaller[title]:.2f})")


if __name__ == "__main__":
    main()
