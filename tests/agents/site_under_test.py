"""A service, a home directory and a project, all of their own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BINARY = os.environ.get("PROCURA_BIN", str(Path(__file__).parents[2] / "target/debug/procura"))


def lacks(what):
    (pytest.fail if "CI" in os.environ else pytest.skip)(f"it needs {what}")


def program(name):
    return shutil.which(name) or lacks(f"{name} on the PATH; see tests/agents/package.json")


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Site:
    def __init__(self, root):
        self.home, self.project = root / "home", root / "shop"
        self.home.mkdir()
        self.project.mkdir()
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.env = {"HOME": str(self.home), "PATH": f"{node}:/usr/bin:/bin"}
        self.started = []
        self.url = self.start("serve", "--listen", "127.0.0.1:0")

    def start(self, *args):
        """Runs a command that listens, and gives its address."""
        command = [BINARY, "--json", *args]
        self.started.append(subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE))
        return json.loads(self.started[-1].stdout.readline())["url"]

    def run(self, *args):
        command = [BINARY, "--url", self.url, *map(str, args)]
        return subprocess.run(
            command, env=self.env, cwd=self.project, input="", capture_output=True, text=True
        )

    def procura(self, *args):
        ran = self.run("--json", *args)
        assert ran.returncode == 0, ran
        return json.loads(ran.stdout)

    def entries(self, kind):
        return self.procura("audit", "query", "--kind", kind)["items"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.communicate()
