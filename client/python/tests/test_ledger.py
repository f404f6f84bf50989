import json

import pytest


def test_an_entry_is_explained_proved_traced_and_erased(human, sdk):
    agent = human.delegate("a", scope={"ask": ["build"]})
    approval = agent.authorize("build", {"target": "app"}).approval.id
    human.approve(approval)
    allow = agent.authorize("build", {"target": "app"}, approval=approval)
    made = sdk.digest(approval.encode())
    agent.report_outcome(allow.index, "ok", outputs={"app": made})

    explanation = human.explain(allow.index)
    assert (explanation.approvals[0].name, explanation.links[-1].agent) == ("admin", "a")
    assert human.lineage(made).steps[0].authority.item.entry.index == allow.index
    assert f"index {allow.index}\n" in human.inclusion_proof(allow.index)
    size = int(human.checkpoint().splitlines()[1])
    assert human.consistency_proof(1, size).to == size > allow.index
    assert len(human.tile("0/000.p/1")) == 32

    file = human.export(format="csv", passport=agent.passport_id, withhold=["args"])
    assert file.entry_index == human.entries(kind="export")[-1].entry.index
    assert json.loads(human.export_manifest(file.entry_index))
    erasure = human.erase_entry(allow.index, reason="a mistake")
    assert human.entry(allow.index).erased_by == erasure.index


def test_the_ledger_is_followed(human, sdk):
    agent = human.delegate("a", scope={})
    # Python takes U+2028 for the end of a line, and the stream does not.
    for text in ("a\u2028b\n", "x" * 200_000):
        agent.authorize("say", {"text": text})
    followed = human.follow(passport=agent.passport_id, start=0, wait=0)
    assert followed == human.entries(passport=agent.passport_id) and len(followed) == 3
    with pytest.raises(sdk.Problem, match="forbidden"):
        agent.follow()


def test_a_passport_learns_what_it_could_be_allowed(human):
    rules = ["fs.read(/srv/**)", "net.fetch(https://api.example/orders/**)"]
    agent = human.delegate("a", scope={"allow": rules})
    assert agent.prospects(["fs.read", "pay"]) == (True, False)
    assert agent.file_rules()[-1]["allow"] == rules[:1]
    assert agent.judges_requests_to("https://api.example")
    assert not agent.judges_requests_to("https://other.example")


def test_the_status_and_the_standards(human, sdk):
    assert human.health() is human.readiness() is human.identity_provider() is None
    assert human.metrics().endswith("# EOF\n") and human.jwks()["keys"]
    link = human.sign_in_link()
    assert link.url not in repr(link)

    issued = human.issue_passport("a", scope={"allow": ["a"]})
    subject, resource = {"type": "passport", "id": issued.id}, {"type": "t", "id": "i"}
    request = {"subject": subject, "action": {"name": "a"}, "resource": resource}
    assert human.evaluate(request)["decision"] is True
    assert human.introspect_token(issued.token)["active"] is True
    human.revoke_token(issued.token)
    assert human.introspect_token(issued.token)["active"] is False
    with pytest.raises(sdk.Problem, match="unsupported_grant_type"):
        human.exchange_token({"grant_type": "x"})
