import asyncio
import enum
import inspect
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from support import Service, need

ANYTHING = {"allow": ["tool.*"]}
ASK = {"ask": ["tool.*"]}


def history(human, agent):
    """What followed the issuance, as verdicts and outcomes."""
    items = human.entries(passport=agent.passport_id)[1:]
    return [item.entry.decision or item.details.get("status", item.entry.kind) for item in items]


def checked(human, agent):
    return human.entries(passport=agent.passport_id, kind="decision")[-1].details


@pytest.fixture
def answering(sdk, service):
    """Answers an agent's next approval from another thread, once `meanwhile` has run."""

    def answer(passport, verb, meanwhile):
        with sdk.Client(url=service.url, credential=service.key) as human:
            deadline = time.monotonic() + 10
            while time.monotonic() < deadline:
                for approval in human.approvals(status="pending"):
                    if approval.passport == passport:
                        meanwhile()
                        return getattr(human, verb)(approval.id, reason="my reason")
                time.sleep(0.01)
            raise AssertionError("no approval was asked for")

    @contextmanager
    def answering(agent, verb="approve", meanwhile=lambda: None):
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(answer, agent.passport_id, verb, meanwhile)
            yield
            done.result()

    return answering


def test_an_allowed_call_runs_and_its_outcome_is_reported(human, guard):
    agent = human.delegate("a", scope={"allow": ["tool.divide"]})

    @guard(agent, context={"run": 7})
    def divide(a, /, b=2, *rest, **more):
        return a / b, rest, more

    assert divide(1, 4, 5, unit="m") == (0.25, (5,), {"unit": "m"})
    assert checked(human, agent)["args"] == {"a": 1, "b": 4, "rest": [5], "unit": "m"}
    assert divide(1) == (0.5, (), {})
    details = checked(human, agent)
    assert (details["args"], details["context"]) == ({"a": 1, "b": 2, "rest": []}, {"run": 7})
    with pytest.raises(ZeroDivisionError):
        divide(1, 0)
    with pytest.raises(TypeError, match="two arguments are named `a`"):
        divide(1, a=2)
    assert history(human, agent) == ["allow", "ok", "allow", "ok", "allow", "error"]


def test_a_denied_call_raises_with_its_reasons(human, guard, sdk):
    agent = human.delegate("a", scope={})
    with pytest.raises(sdk.Denied, match="pay was not allowed: no_rule") as caught:
        guard(agent, "pay")(lambda: pytest.fail("it ran"))()
    assert pickle.loads(pickle.dumps(caught.value)).reasons == caught.value.decision.reasons
    assert history(human, agent) == ["deny"]


def test_the_same_call_goes_through_once_after_approval(human, guard, sdk):
    agent = human.delegate("a", scope=ASK)
    tool = guard(agent, "tool.x")(lambda n: n)
    with pytest.raises(sdk.ApprovalPending) as caught:
        tool(1)
    approval = caught.value.decision.approval
    assert approval.url in str(caught.value)
    human.approve(approval.id)
    with pytest.raises(sdk.ApprovalPending):
        tool(2)
    assert tool(1) == 1
    with pytest.raises(sdk.ApprovalPending):
        tool(1)


def test_a_wait_ends_with_the_answer(human, guard, sdk, answering):
    agent = human.delegate("a", scope=ASK)
    tool = guard(agent, "tool.x", wait=20, permit=True)(lambda: "ran")
    with answering(agent):
        assert tool() == "ran"
    assert history(human, agent) == ["ask", "approval", "allow", "allow", "ok"]
    with answering(agent, "reject"), pytest.raises(sdk.Denied, match="approval_rej.*my reason"):
        tool()


def test_a_wait_ends_with_its_time_or_the_approvals(connect, sdk, tmp_path):
    with closing(Service(tmp_path, "--approval-ttl", "2s")) as service:
        agent = connect(url=service.url, credential=service.key).delegate("a", scope=ASK).client

        def tool():
            pytest.fail("it ran")

        with pytest.raises(sdk.ApprovalPending):
            agent.guard(wait=0.5)(tool)()
        with pytest.raises(sdk.Denied, match="expired"):
            agent.guard(wait=20)(tool)()


def test_an_argument_changed_during_the_wait_is_not_what_runs(human, guard, answering):
    agent, order = human.delegate("a", scope=ASK), {"amounts": [1]}
    tool = guard(agent, "tool.x", wait=20)(lambda order, **more: (order, more))
    with answering(agent, meanwhile=lambda: order["amounts"].append(900)):
        assert tool(order, also=order) == ({"amounts": [1]}, {"also": {"amounts": [1]}})
    assert order == {"amounts": [1, 900]}


def test_state_changed_during_the_wait_is_denied(human, guard, sdk, answering):
    agent, world = human.delegate("a", scope=ASK), {"head": "1"}
    options = {"wait": 20, "omit": ["repo"], "state": lambda call: call["repo"]}
    tool = guard(agent, "tool.x", **options)(lambda repo: pytest.fail("it ran"))
    with answering(agent, meanwhile=lambda: world.update(head="2")):
        with pytest.raises(sdk.Denied, match="state_changed"):
            tool(world)


def test_a_permit_catches_a_change_after_the_allow(human, guard, sdk):
    agent, heads = human.delegate("a", scope=ANYTHING), iter("12")
    decorate = guard(agent, "tool.x", permit=True, state=lambda _: {"head": next(heads)})
    with pytest.raises(sdk.Denied, match="state_changed"):
        decorate(lambda: pytest.fail("it ran"))()
    assert history(human, agent) == ["allow", "deny"]


def test_observing_runs_whatever_the_verdict(human, guard, caplog):
    agent = human.delegate("a", scope={"allow": ["yes"], "ask": ["maybe"]})
    for action in ("yes", "maybe", "no"):
        assert guard(agent, action, observe=True, permit=True)(lambda: "ran")() == "ran"
    assert history(human, agent) == ["allow", "ok", "ask", "deny"]
    assert not caplog.records


def test_what_is_not_checked_is_passed_as_it_is(human, guard):
    agent, lock, log = human.delegate("a", scope=ANYTHING), threading.Lock(), []

    def tool(self, lock, log, euros):
        return self, lock, log

    cents = guard(agent, args=lambda call: {"cents": call["euros"] * 100})(tool)
    assert cents(None, lock, log, 2)[2] is log
    assert checked(human, agent)["args"] == {"cents": 200}
    assert guard(agent, omit=["lock", "log"])(tool)(log, lock, log, 2)[0] is log
    assert checked(human, agent)["args"] == {"euros": 2}
    for odd in (lock, object()):
        with pytest.raises(TypeError, match="`lock`.*`omit`"):
            guard(agent)(tool)(None, odd, log, 2)


def test_structured_arguments_are_checked_field_by_field(human):
    need("pydantic")
    import pydantic

    class Card(pydantic.BaseModel):
        limit: int = pydantic.Field(exclude=True)

    @dataclass
    class Order:
        card: Card
        size: enum.Enum
        due: date
        file: Path

    agent = human.delegate("a", scope=ANYTHING)
    order = Order(Card(limit=5), enum.Enum("Size", {"BIG": "big"}).BIG, date(2030, 1, 2), Path("a"))
    assert agent.client.guard("tool.x")(lambda order: order)(order) == order
    expected = {"card": {"limit": 5}, "size": "big", "due": "2030-01-02", "file": "a"}
    assert checked(human, agent)["args"] == {"order": expected}


@pytest.mark.parametrize("fails", [False, True])
def test_a_failed_report_hides_nothing(connect, guard, own_service, caplog, fails):
    agent = connect(url=own_service.url, credential=own_service.key).delegate("a", scope=ANYTHING)

    @guard(agent)
    def tool():
        own_service.close()
        return {False: "result"}[fails]

    if fails:
        with pytest.raises(KeyError):
            tool()
    else:
        assert tool() == "result"
    assert "was not reported: no answer" in caplog.text


@pytest.mark.parametrize(
    "path", ["out", "dir/key", "dir/new", "~/out", "dir/../secret/key", "in/../out", ["a", "out"]]
)
def test_a_symbolic_link_does_not_lead_out(human, sdk, tmp_path, monkeypatch, path):
    work, secret = tmp_path.resolve() / "work", tmp_path.resolve() / "secret"
    (work / "a/b").mkdir(parents=True)
    (work / "in").symlink_to(work / "a/b")
    secret.mkdir()
    (work / "dir").symlink_to(secret)
    (work / "out").symlink_to(secret / "key")
    monkeypatch.chdir(work)
    monkeypatch.setenv("HOME", str(work))
    agent = human.delegate("a", scope={"allow": [f"fs.write({work}/**)"]})
    write = agent.client.guard("fs.write")(lambda path: "ran")
    assert write(Path("plain")) == write("~/plain") == "ran"
    with pytest.raises(sdk.Denied, match="no_rule"):
        write(path)
    assert checked(human, agent)["cwd"] == checked(human, agent)["home"] == str(work)


def test_a_loop_of_links_is_refused(human, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    agent = human.delegate("a", scope={"allow": ["fs.read(/**)"]})
    with pytest.raises(OSError, match="symbolic links"):
        agent.client.guard("fs.read")(lambda path: pytest.fail("it ran"))(tmp_path / "loop")


def test_waiting_leaves_the_loop_free_and_can_be_cancelled(human):
    agent = human.delegate("a", scope=ASK)

    @agent.client.guard(wait=30)
    async def tool():
        pytest.fail("it ran")

    start = time.monotonic()
    with pytest.raises(TimeoutError):
        agent.finish(asyncio.wait_for(tool(), 0.5))
    assert time.monotonic() - start < 10


def test_a_cancelled_function_is_reported_as_an_error(human):
    agent = human.delegate("a", scope=ANYTHING)

    @agent.client.guard()
    async def tool():
        asyncio.current_task().cancel()
        await asyncio.sleep(30)

    with pytest.raises(asyncio.CancelledError):
        agent.finish(tool())
    assert history(human, agent) == ["allow", "error"]


def test_work_that_has_yet_to_run_is_not_reported_as_done(human, caplog):
    agent = human.delegate("a", scope=ANYTHING)
    assert list(agent.client.guard("tool.x")(lambda: (n for n in [1]))()) == [1]
    assert history(human, agent) == ["allow"] and "yet to run" in caplog.text


def test_the_function_keeps_its_description(human):
    def plain(order: str, *, amount: int = 1) -> str:
        """Refund."""

    async def coroutine(order: str) -> str:
        """Cancel."""

    for function in (plain, coroutine):
        guarded = human.client.guard()(function)
        for trait in (inspect.signature, inspect.getdoc, inspect.iscoroutinefunction):
            assert trait(guarded) == trait(function)
        assert guarded.__annotations__ == function.__annotations__


def test_a_misused_guard_fails_where_it_is_declared(human):
    def generator():
        yield

    async def stream():
        yield

    guard = human.client.guard
    for function, hint in [(generator, "generator"), (stream, "generator"), (object(), "below")]:
        with pytest.raises(TypeError, match=hint):
            guard()(function)
    with pytest.raises(TypeError, match="parentheses"):
        guard(lambda: None)
    with pytest.raises(TypeError, match="list"):
        guard(omit="password")
    with pytest.raises(ValueError, match="pasword"):
        guard(omit=["pasword"])(lambda password: None)
    with pytest.raises(ValueError, match="wait"):
        guard(wait=float("nan"))
