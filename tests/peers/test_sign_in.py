"""OpenID Connect, against npm's oidc-provider."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest
from site_under_test import BINARY, Site, module, node_modules, program


class Provider:
    def __init__(self):
        self.port, self.process = 0, None
        self.rotate()

    def rotate(self):
        """Starts anew, at the same address and with another key."""
        self.stop()
        rsa = module("cryptography.hazmat.primitives.asymmetric.rsa")
        self.key, self.kid = rsa.generate_private_key(65537, 2048), str(time.time())
        jwk = module("jwt.algorithms").RSAAlgorithm.to_jwk(self.key, as_dict=True)
        del jwk["key_ops"]
        settings = {
            "modules": str(node_modules()),
            "port": self.port,
            "keys": [jwk | {"kid": self.kid}],
            "groups": {"grace": ["security"]},
        }
        command = [program("node"), Path(__file__).with_name("provider.mjs")]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.process.stdin.write(json.dumps(settings))
        self.process.stdin.close()
        self.url = next(line for line in self.process.stdout if line.startswith("ready")).split()[1]
        self.port = int(self.url.rsplit(":", 1)[1])

    def token(self, key=None, algorithm="RS256", **changes):
        now = int(time.time())
        claims = {"iss": self.url, "aud": "console", "sub": "ada", "iat": now, "exp": now + 600}
        key = None if algorithm == "none" else key or self.key
        return module("jwt").encode(claims | changes, key, algorithm, {"kid": self.kid})

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def provider():
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture
def site(provider, tmp_path):
    flags = f"""serve --listen 127.0.0.1:0 --oidc-issuer {provider.url} --oidc-client-id console
        --oidc-client-secret hush --oidc-device-client-id terminal --oidc-role security=auditor"""
    with Site(tmp_path, *flags.split()) as site:
        yield site


@pytest.fixture
def page(tab):
    page = tab()
    # The provider's own pages load a font from elsewhere.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    return page


def agree(page, name):
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


def status(site, token):
    headers = {"Authorization": f"Bearer {token}"}
    url = f"{site.url}/v1/principals/me"
    return module("httpx").get(url, headers=headers, trust_env=False, timeout=60).status_code


def test_the_console_signs_in_by_code_flow_and_groups_give_roles(site, page, tab):
    expect, visited = module("playwright.sync_api").expect, []
    page.on("request", lambda request: visited.append(request.url))
    page.goto(f"{site.url}/ledger")
    page.get_by_role("link", name="Sign in with your organisation").click()
    agree(page, "grace")
    expect(page).to_have_url(f"{site.url}/ledger")
    expect(page.locator(".me")).to_contain_text("grace")
    grace = site.api("GET /v1/principals/grace", site.admin_key)
    assert (grace["roles"], grace["federated"]) == (["auditor"], True)

    stranger = tab()
    stranger.goto(next(url for url in visited if "/sign-in/callback?" in url))
    expect(stranger.locator("main")).to_contain_text("another browser")


def test_the_command_line_signs_in_by_device_flow_and_renews(site, page):
    command = [BINARY, "login", "--url", site.url]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    site.started.append(login := subprocess.Popen(command, env=site.env, text=True, **pipes))
    page.goto(re.search(r"http\S+", login.stderr.readline()).group())
    page.get_by_role("button", name="Continue").click()
    agree(page, "linus")
    assert "as linus" in login.stdout.read()
    saved = site.home / ".config/procura/login.json"
    first = saved.read_text()
    issued = site.procura("passport", "issue", "--agent", "a", "--allow", "a")
    assert issued["human"] == site.api("GET /v1/principals/linus", site.admin_key)["id"]
    assert saved.read_text() != first


def test_only_a_live_token_of_the_provider_for_this_service_is_taken(site, provider):
    rsa = module("cryptography.hazmat.primitives.asymmetric.rsa")
    wrong = [
        provider.token(iss=f"{provider.url}/other"),
        provider.token(aud="another"),
        provider.token(exp=int(time.time()) - 5),
        provider.token(nbf=int(time.time()) + 500),
        provider.token(algorithm="none"),
        provider.token(sub=""),
        provider.token(events={}),
        provider.token(aud=["console", "other"], azp="other"),
        provider.token("hush" * 8, "HS256"),
        provider.token(rsa.generate_private_key(65537, 2048)),
    ]
    assert [status(site, token) for token in wrong] == [401] * len(wrong)
    assert len(site.entries("principal")) == 1
    assert status(site, provider.token()) == 200


def test_a_principal_is_its_subject_whatever_its_name_and_groups_become(site, provider):
    def me(**claims):
        return site.api("GET /v1/principals/me", provider.token(**claims))

    pool = module("concurrent.futures").ThreadPoolExecutor(8)
    firsts = list(pool.map(lambda _: me(preferred_username="ada", groups=["security"]), range(8)))
    assert {(one["id"], *one["roles"]) for one in firsts} == {(firsts[0]["id"], "auditor")}
    site.api("PATCH /v1/principals/ada", site.admin_key, {"roles": ["auditor", "approver"]})
    later = me(preferred_username="countess")
    assert (later["id"], later["roles"]) == (firsts[0]["id"], ["approver"])
    assert me(groups=["security"], iat=int(time.time()) - 30)["roles"] == ["approver"]
    assert me(groups=["security"])["roles"] == ["auditor", "approver"]
    for name in ("ada", "admin", "me"):
        other = me(sub=f"not {name}", preferred_username=name)
        assert other["name"].startswith(f"{name} (") and other["roles"] == []
    assert "no API key" in site.run("principal", "replace-key", "ada").stderr
    site.api("PATCH /v1/principals/ada", site.admin_key, {"disabled": True})
    assert status(site, provider.token()) == 403
    site.procura("admin", "fsck")


def test_keys_rotate_and_an_outage_stops_no_agent(site, provider):
    old = provider.token()
    passport = site.api("POST /v1/passports", old, {"agent": "a", "scope": {"allow": ["a"]}})
    provider.rotate()
    assert [status(site, token) for token in (provider.token(), old)] == [200, 401]

    provider.stop()
    site.started[0].kill()
    site.started[0].wait()
    flags = ["--oidc-issuer", provider.url, "--oidc-client-id", "console"]
    site.url = site.start("serve", "--listen", "127.0.0.1:0", *flags)
    assert site.api("POST /v1/authorize", passport["token"], {"action": "a"})["decision"] == "allow"
    assert status(site, provider.token()) == 503
