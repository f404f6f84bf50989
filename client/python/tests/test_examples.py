import re
import sys
import zipfile

import pytest
from support import PACKAGE, need, run


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("example", "framework"), [("langchain_agent", "langchain"), ("openai_agents", "agents")]
)
def test_an_agent_is_told_of_an_allow_and_a_denial(sdk, service, example, framework):
    need(framework)
    script = PACKAGE / "examples" / f"{example}.py"
    told = run(sys.executable, script, PYTHONPATH=PACKAGE / "src", **service.variables).splitlines()
    assert told[0] == "The model was told: Refunded 40 on A-1."
    assert told[1].startswith("The model was told: payments.refund was not allowed: no_rule: ")
    with sdk.Client(url=service.url, credential=service.key) as human:
        latest = human.entries(order="newest")
        assert [next(latest).entry.decision for _ in range(3)] == ["deny", None, "allow"]


def test_the_whole_readme_runs(sdk, service, tmp_path):
    (tmp_path / "log.pub").write_text(service.log_pub)
    script = "\n".join(blocks("python"))
    run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH=PACKAGE / "src", **service.variables)
    assert (tmp_path / "notes.md").read_text() == "final"


def test_the_wheel_runs_the_readmes_example_in_a_clean_environment(service, tmp_path):
    need("hatchling", "ensurepip")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=PACKAGE)
    (wheel,) = tmp_path.glob("procura_client-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "procura_client/py.typed" in archive.namelist()
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-compile", "--disable-pip-version-check", wheel)
    printed = run(python, "-I", "-c", blocks("python")[0], cwd=tmp_path, **service.variables)
    assert printed == blocks("text")[0]
