"""What one person's load does to another: python3 benches/speed/fairness.py [--postgres] [LOAD…]

It needs Linux, and takes about three minutes. It exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from abuses import LOADS, Abuser
from flood import Flood, flooding
from systems import Procura, peak_megabytes, postgres

REPOSITORY = Path(__file__).parents[2]
MAX_SLOWDOWN = 20
# The hook gives up after four times as long.
MAX_MILLISECONDS = 1000
MAX_MEGABYTES = 512
PAUSE_SECONDS = 0.01
READ = {"action": "fs.read", "args": {"path": "/srv/shop/README.md"}}
GIT_ADD = {
    "action": "shell.exec",
    "args": {"command": "git add " + " ".join(f"src/{n}.rs" for n in range(80))},
    "cwd": "/srv/shop",
}
KINDS = ["check", "git add", "issuance", "revocation"]

Times = dict[str, list[float]]


class Bystander:
    """Another human, who works at an ordinary pace. Any refusal or denial ends the benchmark."""

    def __init__(self, service: Procura) -> None:
        self.call, self.hang_up = service.caller.json, service.caller.hang_up
        self.key = self.call("/v1/principals", service.admin, {"name": "bystander"})["api_key"]
        terms = {"agent": "coder", "preset": "coding", "workspace": "/srv/shop"}
        self.token = self.call("/v1/passports", self.key, terms)["token"]

    def work(self, seconds: float, is_over: Callable[[], bool] = lambda: True) -> Times:
        times: Times = {kind: [] for kind in KINDS}

        def timed(kind: str, path: str, credential: str, body: object) -> Any:
            self.hang_up()  # A hook connects anew for each call.
            time.sleep(PAUSE_SECONDS)
            started = time.perf_counter()
            answer = self.call(path, credential, body)
            times[kind].append((time.perf_counter() - started) * 1000)
            if answer.get("decision", "allow") != "allow":
                raise RuntimeError(f"the bystander was answered {answer}")
            return answer

        end = time.perf_counter() + seconds
        while time.perf_counter() < end or not is_over():
            for _ in range(3):
                timed("check", "/v1/authorize", self.token, READ)
            timed("git add", "/v1/authorize", self.token, GIT_ADD)
            issued = timed("issuance", "/v1/passports", self.key, {"agent": "a", "scope": {}})
            timed("revocation", f"/v1/passports/{issued['id']}/revoke", self.key, {})
        return times


class Report:
    def __init__(self, idle: Times) -> None:
        self.idle = idle
        self.misses: list[str] = []
        print(f"| load | {' | '.join(KINDS)} | MB | answers to the load |")
        print("| --- " * (len(KINDS) + 3) + "|")

    def add(self, name: str, times: Times, megabytes: float, statuses: Counter[int]) -> None:
        """Prints the median and the worst of each kind, in milliseconds."""
        cells = [f"{median(times[kind]):.1f}, {max(times[kind]):.0f}" for kind in KINDS]
        answers = ", ".join(f"{status}: {count:,}" for status, count in sorted(statuses.items()))
        print(f"| {name} | {' | '.join(cells)} | {megabytes:.0f} | {answers} |", flush=True)
        for kind in KINDS:
            slowdown = median(times[kind]) / median(self.idle[kind])
            self.require(
                slowdown <= MAX_SLOWDOWN, f"{name}: the {kind} is {slowdown:.0f} times slower"
            )
            self.require(max(times[kind]) <= MAX_MILLISECONDS, f"{name}: one {kind} took too long")
        self.require(megabytes < MAX_MEGABYTES, f"{name}: {megabytes:.0f} MB")

    def require(self, holds: bool, miss: str) -> None:
        if not holds:
            self.misses.append(miss)


def measure(service: Procura, loads: list[Callable[[Abuser], Flood]], options: Any) -> list[str]:
    bystander = Bystander(service)
    bystander.work(0.2)
    report = Report(bystander.work(1.5))
    report.add("idle", report.idle, peak_megabytes(service.process.pid), Counter())
    for load in loads:
        name = load.__name__.replace("_", " ")
        # This starts the peak afresh.
        Path(f"/proc/{service.process.pid}/clear_refs").write_text("5")
        flood = load(Abuser(service, load.__name__, options.quick))
        with flooding(service.caller.address, flood) as (is_over, statuses):
            times = bystander.work(1, is_over) if flood.is_once else bystander.work(options.seconds)
        report.add(name, times, peak_megabytes(service.process.pid), statuses)
        report.require(set(statuses) <= {429, *flood.statuses}, f"{name}: an unexpected answer")
    # A kill leaves the next start the most to do.
    service.process.kill()
    service.process.communicate()
    name = f"the next start, which took {service.start():.1f} s"
    report.add(name, bystander.work(0.5), peak_megabytes(service.process.pid), Counter())
    return report.misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", help="run only these loads of abuses.py")
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/procura")
    parser.add_argument("--postgres", action="store_true", help="use PostgreSQL, and not SQLite")
    parser.add_argument("--seconds", type=float, default=2.5, help="how long each load lasts")
    parser.add_argument("--quick", action="store_true", help="set each load up at a small size")
    options = parser.parse_args()
    known = {load.__name__: load for load in LOADS}
    if unknown := set(options.loads) - set(known):
        parser.error(f"there is no load {unknown.pop()}; choose from {', '.join(known)}")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scratch.chmod(0o755)  # PostgreSQL may run as another user.
        database = stack.enter_context(postgres(scratch / "cluster")) if options.postgres else None
        service = Procura(options.binary.resolve(), scratch / "data", database)
        stack.callback(service.stop)
        misses = measure(service, [known[name] for name in options.loads] or LOADS, options)
    for miss in misses:
        print(f"missed: {miss}")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
