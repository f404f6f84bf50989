"""The loads with which one person tries to slow everyone else. Each is made of legal requests."""

import http.client
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlencode

from apply import configuration
from flood import Flood, request
from systems import Procura

CHECK = "POST /v1/authorize"
ANYTHING = {"allow": ["*"]}
DENSE_ARGS = {"list": [{"": 0}] * 149_000}
DENSE = {"action": "a", "args": DENSE_ARGS}
LONG = {"action": "a", "args": {"text": "x" * 1_000_000}}
SLOW_RULES = {"allow": [f"fs.read(**/*a*a*a*b{n}*/**)" for n in range(1997)]}
DEEP_PATH = {"action": "fs.read", "args": {"path": "/a" * 4000}}
FORM = "application/x-www-form-urlencoded"


class Abuser:
    """A new human, with every role that a load needs."""

    def __init__(self, service: Procura, name: str, is_quick: bool) -> None:
        self.service, self.name, self.is_quick = service, name, is_quick
        person = {"name": name, "roles": ["admin", "auditor", "service"]}
        self.key: str = service.caller.json("/v1/principals", service.admin, person)["api_key"]

    def call(self, path: str, body: object, credential: str = "", verb: str = "POST") -> Any:
        return json.loads(self.service.caller.send(path, credential or self.key, body, verb))

    def issue(self, scope: object, parent: str = "", **terms: object) -> Any:
        asked = {"agent": "a", "scope": scope, "intersect": True, **terms}
        return self.call("/v1/passports", asked, parent)

    def tokens(self, scope: object, count: int = 4, **terms: object) -> list[str]:
        return [self.issue(scope, "", **terms)["token"] for _ in range(count)]

    def repeat(self, count: int, work: Callable[[int], object], threads: int = 8) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(min(count, max(count // 20, 2)) if self.is_quick else count)))

    def record(self, count: int, check: object, scope: object = ANYTHING) -> tuple[str, int]:
        """Makes some entries, and gives their passport and the index of one."""
        token = self.issue(scope)["token"]
        self.repeat(count - 1, lambda _: self.call("/v1/authorize", check, token), threads=1)
        return token, self.call("/v1/authorize", check, token)["index"]

    def sign_in(self) -> tuple[str, str]:
        """Gives the console's cookie and the token for its forms."""
        link = http.client.HTTPConnection(self.service.caller.address)
        link.request("POST", "/sign-in", urlencode({"key": self.key}))
        answer = link.getresponse()
        answer.read()
        cookie = answer.headers["set-cookie"].split(";")[0]
        link.request("GET", "/policy", headers={"cookie": cookie})
        [token, *_] = re.findall(r'name="csrf" value="(\w+)"', link.getresponse().read().decode())
        return cookie, token


def checks(tokens: list[str], body: object, connections: int = 32) -> Flood:
    return Flood([request(CHECK, token, body) for token in tokens], connections)


def dense_checks(abuser: Abuser) -> Flood:
    return checks(abuser.tokens(ANYTHING), DENSE)


def dense_reads_through_links(abuser: Abuser) -> Flood:
    """Each of the path's 40 spellings is an effect that has all the arguments."""
    links = {f"/l{n}": f"/l{n + 1}" for n in range(39)}
    read = {"action": "fs.read", "args": {"path": "/l0", **DENSE_ARGS}, "resolved": links}
    return checks(abuser.tokens(ANYTHING), read)


def dense_shell_lines(abuser: Abuser) -> Flood:
    """Each of the line's commands is an effect that has all the other arguments."""
    line = "; ".join(f"c{n}" for n in range(30))
    body = {"action": "shell.exec", "args": {"command": line, **DENSE_ARGS}}
    return checks(abuser.tokens(ANYTHING), body)


def dense_standard_checks(abuser: Abuser) -> Flood:
    """They come through AuthZEN and Open Agent Passport."""
    passport = abuser.issue(ANYTHING)["id"]
    evaluation = {
        "subject": {"type": "passport", "id": passport},
        "action": {"name": "a"},
        "resource": {"type": "t", "id": "1", "properties": DENSE_ARGS},
    }
    context = {"agent_id": passport, "server": "s", "tool": "t", **DENSE_ARGS}
    asked = [
        request("POST /access/v1/evaluation", abuser.key, evaluation),
        request("POST /api/verify/policy/mcp.tool.execute.v1", abuser.key, {"context": context}),
    ]
    return Flood(asked)


def long_checks(abuser: Abuser) -> Flood:
    return checks(abuser.tokens(ANYTHING), LONG)


def short_dense_checks(abuser: Abuser) -> Flood:
    return checks(abuser.tokens(ANYTHING), {"action": "a", "args": {"list": [{"": 0}] * 1100}})


def plain_checks(abuser: Abuser) -> Flood:
    return checks(abuser.tokens(ANYTHING, 64), {"action": "a"}, 512)


def every_connection(abuser: Abuser) -> Flood:
    """It opens more connections than the service takes by default."""
    asked = [request(CHECK, token, {"action": "a"}) for token in abuser.tokens(ANYTHING)]
    return Flood(asked, 4300, (200, 503))


def mistaken_checks(abuser: Abuser) -> Flood:
    """Each makes the service look a key up, as a revocation does."""
    return Flood([request(CHECK, abuser.key, {"action": "a"})], 512, (422,))


def slow_matches(abuser: Abuser) -> Flood:
    return checks(abuser.tokens(SLOW_RULES, 2), DEEP_PATH)


def middling_matches(abuser: Abuser) -> Flood:
    """Each is just quick enough to be tried on an async worker."""
    return checks(abuser.tokens(SLOW_RULES, 2), {"action": "fs.read", "args": {"path": "/a" * 12}})


def uncached_scopes(abuser: Abuser) -> Flood:
    """Together they are more than the service keeps compiled."""
    tokens: list[str] = []

    def issue(n: int) -> None:
        rules = [f"fs.read(/srv/{n}/{m}{'/*x' * 100})" for m in range(1000)]
        tokens.append(abuser.issue({"allow": rules})["token"])

    abuser.repeat(24, issue, threads=1)
    return checks(tokens, {"action": "a"})


def revoked_dense_checks(abuser: Abuser) -> Flood:
    passport = abuser.issue(ANYTHING)
    abuser.call(f"/v1/passports/{passport['id']}/revoke", {})
    return checks([passport["token"]], DENSE)


def self_revocations(abuser: Abuser) -> Flood:
    root = abuser.issue(ANYTHING)
    abuser.repeat(5000, lambda _: abuser.issue({}, root["token"]))
    revocation = request(f"POST /v1/passports/{root['id']}/revoke", root["token"])
    return Flood([revocation], 512)


def delegations(abuser: Abuser) -> Flood:
    terms = {"agent": "a", "scope": SLOW_RULES, "intersect": True}
    asked = [request("POST /v1/passports", token, terms) for token in abuser.tokens(SLOW_RULES, 2)]
    return Flood(asked, statuses=(201,))


def token_exchanges(abuser: Abuser) -> Flood:
    details = {"type": "procura_scope", "agent": "a", "scope": ANYTHING, "intersect": True}
    form = {
        "authorization_details": json.dumps([details]),
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "subject_token": abuser.issue(SLOW_RULES)["token"],
    }
    return Flood([request("POST /oauth/token", "", urlencode(form), content_type=FORM)])


def templates(abuser: Abuser) -> Flood:
    """A short request makes the service compile a long scope."""
    abuser.call("/v1/templates/long", {"scope": SLOW_RULES}, verb="PUT")
    asked = request("POST /v1/passports", abuser.key, {"agent": "a", "template": "long"})
    return Flood([asked], statuses=(201,))


def standing_approvals(abuser: Abuser) -> Flood:
    def give(n: int) -> None:
        rules = [f"fs.read(/**/*a*a*a*b{n}x{m}*/**)" for m in range(100)]
        abuser.call("/v1/standing-approvals", {"project": "p", "rules": rules})

    abuser.repeat(200, give)
    return checks(abuser.tokens({"ask": ["fs.read"]}, project="p"), DEEP_PATH)


def conditions_and_budgets(abuser: Abuser) -> Flood:
    """Each allow leaves a mark for every condition, and a total for every budget."""
    names = [f"n{n}" for n in range(30)]
    scope = {
        "allow": ["get"]
        + [{"rule": "pay", "when": {"after": "get", "same": {"to": name}}} for name in names],
        "budgets": [{"action": "get", "by": name, "max": 1_000_000} for name in names],
    }
    token = abuser.issue(scope)["token"]
    bodies = ({"action": "get", "args": dict.fromkeys(names, n)} for n in range(5000))
    return Flood([request(CHECK, token, body) for body in bodies])


def offers(abuser: Abuser) -> Flood:
    token = abuser.issue({"ask": ["*"]})["token"]
    for n in range(10):
        line = "cat " + " ".join(f"/srv/{n}/{m}" for m in range(500))
        abuser.call("/v1/authorize", {"action": "shell.exec", "args": {"command": line}}, token)
    abuser.call("/v1/authorize", DENSE, token)
    return Flood([request(f"GET /v1/approvals{query}", token) for query in ["", "?wait=1"]])


def outcomes(abuser: Abuser) -> Flood:
    token, index = abuser.record(1, DENSE)
    report = request("POST /v1/outcomes", token, {"index": index, "status": "ok"})
    return Flood([report], statuses=(201, 409))


def authzen_batches(abuser: Abuser) -> Flood:
    batch = {
        "subject": {"type": "passport", "id": abuser.issue(ANYTHING)["id"]},
        "action": {"name": "a"},
        "resource": {"type": "t", "id": "1"},
        "context": {"text": "x" * 100_000},
        "evaluations": [{}] * 64,
    }
    return Flood([request("POST /access/v1/evaluations", abuser.key, batch)])


def forwarded_requests(abuser: Abuser) -> Flood:
    token = abuser.issue({"allow": [f"net.fetch(https://a.test/**/*a*b{n}*)" for n in range(1997)]})
    parts = {"method": "GET", "proto": "https", "host": "a.test", "uri": "/a" * 4000}
    headers = {f"x_forwarded_{name}": value for name, value in parts.items()}
    return Flood([request("GET /v1/forward-auth", token["token"], None, **headers)], 32, (403,))


def suspensions(abuser: Abuser) -> Flood:
    """These and new keys go in the queue that revocations use."""
    other = abuser.call("/v1/principals", {"name": "rekeyed"})
    asked = [
        request("POST /v1/suspensions", abuser.key, {"agent": "nobody", "reason": "r"}),
        request(f"POST /v1/principals/{other['id']}/key", abuser.key),
    ]
    return Flood(asked, 512, (200, 201, 409))


def dry_runs(abuser: Abuser) -> Flood:
    teams = {f"t{n}": {"ceiling": SLOW_RULES} for n in range(4)}
    asked = request("POST /v1/configuration/apply?dry_run=true", abuser.key, {"teams": teams})
    return Flood([asked])


def import_of_people(abuser: Abuser) -> Flood:
    """It makes 10,000 people in 500 teams, in one commit."""
    wanted = configuration(25 if abuser.is_quick else 500)
    del wanted["default_ceiling"]
    return Flood([request("POST /v1/configuration/apply", abuser.key, wanted)], 1, is_once=True)


def console_reviews(abuser: Abuser) -> Flood:
    cookie, token = abuser.sign_in()
    draft = urlencode({"csrf": token, "do": "check", "draft": json.dumps(SLOW_RULES)})
    pages = [request(f"GET {path}", cookie=cookie) for path in ["/", "/ledger", "/approvals"]]
    return Flood([request("POST /policy", "", draft, cookie=cookie, content_type=FORM), *pages])


def strangers(abuser: Abuser) -> Flood:
    forged = abuser.issue(ANYTHING)["token"][:-8] + "A" * 8
    asked = [request(CHECK, token, {"action": "a"}) for token in [forged, "procura_key_0"]]
    asked += [request(f"GET {path}") for path in ["/metrics", "/log/consistency?from=1"]]
    return Flood([*asked, request(CHECK, "", DENSE)], 128, (200, 401))


def queries(abuser: Abuser) -> Flood:
    """They read all that the loads before this one have left."""
    paths = ["summary?by=agent&arg=n0%3E5", "entries?arg=n0%3C0", "sessions", "unused"]
    paths += ["access?action=fs.read&resource=/a/a", "summary?by=action"]
    return Flood([request(f"GET /v1/{path}", abuser.key) for path in paths], 16)


def pages_of_dense_entries(abuser: Abuser) -> Flood:
    abuser.record(3, DENSE)
    path = f"GET /v1/entries?human={abuser.name}&kind=decision"
    return Flood([request(path, key) for key in [abuser.key, abuser.service.admin]])


def exports_and_streams(abuser: Abuser) -> Flood:
    asked = [
        request("POST /v1/exports", abuser.key, {}),
        request("GET /v1/stream?start=0", abuser.key),
    ]
    return Flood(asked)


def unread_answers(abuser: Abuser) -> Flood:
    abuser.record(8, LONG)
    path = f"GET /v1/entries?human={abuser.name}&kind=decision"
    return Flood([request(path, abuser.key)], 256, reads_answers=False)


def erasure(abuser: Abuser) -> Flood:
    """It ends the human who sent the entries, so an admin asks for it."""
    abuser.record(400, LONG)
    asked = {"human": abuser.name, "reason": "asked"}
    return Flood(
        [request("POST /v1/erasures", abuser.service.admin, asked)], 1, (201,), is_once=True
    )


LOADS: list[Callable[[Abuser], Flood]] = [
    self_revocations,
    plain_checks,
    every_connection,
    mistaken_checks,
    slow_matches,
    middling_matches,
    uncached_scopes,
    standing_approvals,
    conditions_and_budgets,
    forwarded_requests,
    delegations,
    token_exchanges,
    templates,
    suspensions,
    strangers,
    dense_reads_through_links,
    dense_shell_lines,
    dense_standard_checks,
    short_dense_checks,
    long_checks,
    revoked_dense_checks,
    outcomes,
    offers,
    authzen_batches,
    dry_runs,
    queries,
    pages_of_dense_entries,
    unread_answers,
    exports_and_streams,
    console_reviews,
    import_of_people,
    erasure,
    dense_checks,
]
