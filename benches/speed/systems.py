"""The programs under test, each on loopback with files of its own."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from load import Caller


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def peak_megabytes(pid: int) -> float:
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status["VmHWM"].split()[0]) / 1024


class Procura:
    def __init__(self, binary: Path, directory: Path, database_url: str | None = None) -> None:
        self.binary, self.directory = binary, directory
        self.caller = Caller(f"127.0.0.1:{free_port()}")
        self.env = {
            "PROCURA_DATA_DIR": str(directory),
            "PROCURA_URL": f"http://{self.caller.address}",
        }
        self.env |= {"PROCURA_DATABASE_URL": database_url} if database_url else {}
        self.start()
        self.admin = (directory / "admin.key").read_text().strip()

    def start(self) -> float:
        """Gives the seconds until it is ready."""
        started = time.perf_counter()
        flags = ["--json", "--rate-limit", "0", "--listen", self.caller.address]
        self.process = subprocess.Popen(
            [self.binary, "serve", *flags], env=self.env, stdout=subprocess.PIPE
        )
        if not (self.process.stdout and self.process.stdout.readline()):
            raise RuntimeError("procura did not start")
        self.caller.send("/readyz")
        return time.perf_counter() - started

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def size(self) -> int:
        newest = self.caller.json("/v1/entries?order=newest&limit=1", self.admin)
        return int(newest["items"][0]["entry"]["index"]) + 1

    def unindexed(self) -> int:
        metrics = self.caller.send("/metrics").decode()
        return self.size() - int(metrics.split("\nprocura_indexed_entries ")[1].split()[0])

    def run(self, *args: str | Path) -> tuple[float, float]:
        """Gives a command's seconds and peak megabytes."""
        started, peak = time.perf_counter(), 0.0
        child = subprocess.Popen([self.binary, *args], env=self.env, stdout=subprocess.DEVNULL)
        while child.poll() is None:
            # What the kernel reports at the end would include this process, from before the exec.
            try:
                peak = peak_megabytes(child.pid)
            except (KeyError, OSError):
                pass
            time.sleep(0.02)
        if child.returncode:
            raise RuntimeError(f"procura {args} failed")
        return time.perf_counter() - started, peak


class Opa:
    """Tuned: a lazy collector, a store laid out for reading, and a cache of verified tokens."""

    def __init__(self, directory: Path, data: object) -> None:
        (directory / "data.json").write_text(json.dumps(data))
        self.caller, self.log = Caller(f"127.0.0.1:{free_port()}"), directory / "opa.log"
        flags = [
            *(
                "--server",
                "--addr",
                self.caller.address,
                "--skip-version-check",
                "--log-level=error",
            ),
            "--optimize-store-for-read-speed",
            "--set=decision_logs.console=true",
            "--set=caching.inter_query_builtin_value_cache.named.io_jwt.max_num_entries=10000",
        ]
        shutil.copy(Path(__file__).with_name("peer.rego"), directory)
        with self.log.open("a") as log:
            command, env = (
                ["opa", "run", *flags, "peer.rego", "data.json"],
                os.environ | {"GOGC": "800"},
            )
            self.process = subprocess.Popen(command, cwd=directory, env=env, stderr=log)
        while self.process.poll() is None:
            try:
                self.caller.send("/health")
                return
            except ConnectionError:
                time.sleep(0.1)
        raise RuntimeError("opa did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def postgres(directory: Path) -> Iterator[str]:
    """A server with the default settings, which are durable. Gives its address."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    control, port = shutil.which("pg_ctl") or installed[-1], free_port()
    user = "postgres" if os.geteuid() == 0 else None
    directory.mkdir()
    if user:
        shutil.chown(directory, user)

    def run(*args: str) -> None:
        subprocess.run(
            [control, "--silent", "-D", directory, *args], user=user, cwd="/", check=True
        )

    run("init", "-o", "--username=bench --auth=trust")
    run("start", "--log", f"{directory}/log", "-o", f"-p {port} -h 127.0.0.1 -k ''")
    try:
        yield f"postgres://bench@127.0.0.1:{port}/postgres"
    finally:
        run("stop", "--mode=immediate")
