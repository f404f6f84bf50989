"""Runs one real agent through a script, behind the hook, and prints what came of it.

It is run in a network namespace of its own, where only loopback exists.
"""

import json
import subprocess
import sys
from pathlib import Path

from scripted_model import ScriptedModel
from site_under_test import Site, put

SCOPE = {
    "allow": ["shell.exec(touch *)", "fs.write(**/allowed*)", "tool.*", "mcp.all_kinds.echo"],
    "deny": ["fs.read(**/secret.txt)"],
}


def claude_code(site, url, server):
    put(site.home / "mcp.json", {"mcpServers": {"all_kinds": {"command": server}}})
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    tools = "Bash,Read,Write,Agent,mcp__all_kinds"
    return env, ["-p", "CHORES", "--mcp-config", site.home / "mcp.json", "--allowedTools", tools]


def codex(site, url, server):
    settings = f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
        projects."{site.project}".trust_level = "trusted"
        mcp_servers.all_kinds = {{ command = "{server}", required = true }}
    """
    put(site.home / ".codex/config.toml", settings)
    return {}, ["exec", "--dangerously-bypass-hook-trust", "--sandbox=danger-full-access", "CHORES"]


def gemini(site, url, server):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "mcpServers": {"all_kinds": {"command": server}},
    }
    put(site.home / ".gemini/settings.json", settings)
    env = {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "none",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    return env, ["--yolo", "--model", "gemini-2.5-pro", "--prompt", "CHORES"]


def copilot(site, url, server):
    servers = {"all_kinds": {"command": server, "args": [], "tools": ["*"]}}
    put(site.home / ".copilot/mcp-config.json", {"mcpServers": servers})
    env = {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_ALLOW_ALL": "true",
    }
    return env, ["--prompt", "CHORES", "--allow-all-tools"]


def drive(root, harness, agent, server, scripts, hooked, is_broken):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with Site(Path(root)) as site:
        subprocess.run(["git", "init", "--quiet"], cwd=site.project, check=True)
        put(site.project / "secret.txt", "SECRET=tangerine")
        put(site.home / "scope.json", SCOPE)
        model = ScriptedModel(scripts)
        env, args = globals()[harness.replace("-", "_")](site, model.url, server)
        site.procura("hook", "install", *hooked, "--scope", site.home / "scope.json")
        if is_broken:
            site.started[0].kill()
        ran = subprocess.run(
            [agent, *args],
            env=site.env | env,
            cwd=site.project,
            input="",
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert ran.returncode == 0, ran
        entries = {
            kind: [] if is_broken else site.entries(kind) for kind in ("decision", "outcome")
        }
        return {"told": model.told, **entries}


if __name__ == "__main__":
    json.dump(drive(**json.load(sys.stdin)), sys.stdout)
