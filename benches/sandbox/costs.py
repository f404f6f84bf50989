"""What a start and a rollback cost, with 1,000 and 100,000 files in the workspace."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from world import World

ROUNDS = 21
CHANGE = "for n in $(seq {}); do echo new > d$((n % 10))/$((n / 10)); done; echo; exit 1"


def timed(world: World, command: list[str | Path], env: dict[str, str]) -> tuple[float, float]:
    """The ms until the command's first output, and from then until all is over."""
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        env=world.env | env,
        cwd=world.shop,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        if not (child.stdout and child.stdout.readline()):
            raise RuntimeError(f"{command} did not run")
        spoke = time.perf_counter()
    return (spoke - start) * 1000, (time.perf_counter() - spoke) * 1000


def interleaved(measures: dict[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(ROUNDS)]
    return {name: median(one[name] for one in rounds) for name in measures}


def at_size(world: World, files: int) -> None:
    world.reset()
    for n in range(files):
        directory = world.shop / f"d{n // 100}"
        directory.mkdir(exist_ok=True)
        (directory / str(n % 100)).write_text("old")
    subprocess.run(["sync"], check=True)
    scope = world.json("scope", "preset", "coding")
    scope["allow"].append("shell.exec(sh change.sh)")
    env, run = {"PROCURA_PASSPORT": world.issue(scope)}, [str(world.binary), "run"]
    mounts = world.json("run", "--explain", **env)["bubblewrap"]

    def rollback(changed: int) -> float:
        (world.shop / "change.sh").write_text(CHANGE.format(changed))
        return timed(world, [*run, "--transaction", "--", "sh", "change.sh"], env)[1]

    start = interleaved(
        {
            "bubblewrap": lambda: timed(world, ["bwrap", *mounts, "echo"], {})[0],
            "procura": lambda: timed(world, [*run, "--", "echo"], env)[0],
            "search": lambda: world.json("run", "--explain", **env)["search_seconds"] * 1000,
        }
    )
    own = start["procura"] - start["search"]
    print(
        f"{files:,} files: bubblewrap {start['bubblewrap']:.1f} ms; procura run {own:.1f} ms "
        f"({own / start['bubblewrap']:.2f}), and the search {start['search']:.1f} ms"
    )
    costs = interleaved(
        {"10": lambda: rollback(10), "100": lambda: rollback(100), "1,000": lambda: rollback(1000)}
    )
    print("  rollback of", "; ".join(f"{count} files {ms:.1f} ms" for count, ms in costs.items()))


def measure(world: World) -> None:
    for files in (1000, 100_000):
        at_size(world, files)
