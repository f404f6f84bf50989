"""OAuth with Authlib, and Open Agent Passport with APort's own client."""

import json
import time
import uuid

import pytest
from site_under_test import Site, module

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
READER = {"allow": ["fs.read(/srv/**)"]}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with Site(tmp_path) as site:
        site.metadata = site.api("GET /.well-known/oauth-authorization-server", "none")
        site.root = site.api("POST /v1/passports", site.admin_key, {"agent": "a", "scope": READER})
        yield site


def client(site, name, roles=(), method="client_secret_basic"):
    key = site.api("POST /v1/principals", site.admin_key, {"name": name, "roles": roles})["api_key"]
    methods = {"token_endpoint_auth_method": method, "revocation_endpoint_auth_method": method}
    return module("authlib.integrations.requests_client").OAuth2Session(name, key, **methods)


def exchange(site, session, subject, allow="fs.read(/srv/a/**)", **more):
    details = [{"type": "procura_scope", "scope": {"allow": [allow]}}]
    fields = {"subject_token_type": ACCESS_TOKEN, "authorization_details": json.dumps(details)}
    url = site.metadata["token_endpoint"]
    return session.fetch_token(url, grant_type=EXCHANGE, subject_token=subject, **fields | more)


def refusal(*args, **more):
    with pytest.raises(module("authlib.integrations.base_client").OAuthError) as caught:
        exchange(*args, **more)
    return caught.value.error


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_authlib_exchanges_introspects_and_revokes(site, method):
    gateway, stranger = client(site, "gateway", ["service"], method), client(site, "stranger")

    def introspected(token, by=gateway):
        return by.introspect_token(site.metadata["introspection_endpoint"], token=token).json()

    def decide(path):
        asked = {"action": "fs.read", "args": {"path": path}}
        return site.api("POST /v1/authorize", child, asked)["decision"]

    child = exchange(site, gateway, site.root["token"])["access_token"]
    assert [decide("/srv/a/x"), decide("/srv/b")] == ["allow", "deny"]
    claims = introspected(child)
    assert claims["active"] and claims["sub"] == site.root["human"]
    assert claims["act"] == {"sub": "gateway", "act": {"sub": "a"}}
    assert introspected("nonsense") == introspected(child, stranger) == {"active": False}

    root = site.root["token"]
    assert refusal(site, gateway, root, "fs.read(/**)") == "invalid_authorization_details"
    assert refusal(site, gateway, root, audience="elsewhere") == "invalid_target"
    assert refusal(site, gateway, "nonsense") == "invalid_request"
    for token in (root, root, "nonsense"):
        assert gateway.revoke_token(site.metadata["revocation_endpoint"], token=token).ok
    assert (introspected(child), decide("/srv/a/x")) == ({"active": False}, "deny")
    assert refusal(site, gateway, root) == "invalid_request"
    gateway.client_secret += "0"
    assert refusal(site, gateway, root) == introspected(root)["error"] == "invalid_client"


def test_a_proof_binds_an_exchanged_token_and_is_needed_from_then_on(site):
    ec, jwt = module("cryptography.hazmat.primitives.asymmetric.ec"), module("jwt")
    key, session = ec.generate_private_key(ec.SECP256R1()), client(site, "gateway", ["service"])

    def proof(endpoint="token_endpoint", key=key):
        claims = {"jti": str(uuid.uuid4()), "htm": "POST", "htu": site.metadata[endpoint]}
        jwk = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        header = {"typ": "dpop+jwt", "jwk": jwk}
        text = jwt.encode(claims | {"iat": int(time.time())}, key, "ES256", header)
        return {"DPoP": text, "Content-Type": "application/x-www-form-urlencoded"}

    first = proof()
    answer = exchange(site, session, site.root["token"], headers=first)
    bound, other = answer["access_token"], ec.generate_private_key(ec.SECP256R1())
    assert answer["token_type"] == "DPoP"
    for headers in (None, first, proof(key=other), proof("revocation_endpoint")):
        assert refusal(site, session, bound, headers=headers) == "invalid_dpop_proof"
    assert exchange(site, session, bound, headers=proof())["token_type"] == "DPoP"
    url = site.metadata["revocation_endpoint"]
    assert session.revoke_token(url, token=bound).status_code == 400
    assert session.revoke_token(url, token=bound, headers=proof("revocation_endpoint")).ok


def test_aports_client_gets_right_answers(site, tmp_path):
    limits = {"allowed_commands": ["git", "ls"], "blocked_patterns": ["--force"]}
    document = {
        "status": "active",
        "capabilities": [{"id": "system.command.execute"}, {"id": "mcp.tool.execute"}],
        "limits": {
            "system.command.execute": limits,
            "mcp.tool.execute": {"allowed_servers": ["github"], "allowed_tools": ["get_issue"]},
        },
    }
    (tmp_path / "oap.json").write_text(json.dumps(document))
    issued = site.procura("passport", "issue", "--agent", "a", "--oap", tmp_path / "oap.json")
    settings = {"mode": "api", "api_url": site.url, "api_key": issued["token"]}
    (tmp_path / "config.yaml").write_text(json.dumps(settings | {"agent_id": issued["id"]}))
    evaluator = module("aport_guardrails.core.evaluator").Evaluator(tmp_path / "config.yaml")

    def verify(tool, /, **params):
        context = {"tool": tool, "input": json.dumps(params), "params": params}
        decision = evaluator.verify_sync({}, {}, context)
        return decision["allow"], decision["reasons"][0]["code"]

    assert verify("bash", command="git status && ls -l") == (True, "oap.allowed")
    assert verify("bash", command="ls; rm -r src") == (False, "oap.command_not_allowed")
    assert verify("bash", command="git push --force") == (False, "oap.blocked_pattern")
    assert verify("mcp.call", server="github", tool="get_issue") == (True, "oap.allowed")
    assert verify("mcp.call", server="github", tool="merge") == (False, "oap.tool_not_allowed")
    assert verify("slack.send", text="hello") == (False, "oap.policy_not_found")
    site.procura("passport", "revoke", issued["id"])
    assert verify("bash", command="ls") == (False, "oap.passport_suspended")
