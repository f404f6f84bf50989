import traceback

import pytest
from support import stand_in


@pytest.fixture(autouse=True)
def a_human_is_set_up(no_ambient_settings, monkeypatch, service):
    for name, value in service.variables.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_passport_outranks_a_file_which_outranks_a_key(connect, monkeypatch, tmp_path, encoding):
    filed, named, given = (connect().issue_passport("a", scope={}) for _ in range(3))
    (tmp_path / "passport").write_text(filed.token + "\n", encoding=encoding)
    monkeypatch.setenv("PROCURA_PASSPORT_FILE", str(tmp_path / "passport"))
    assert connect().passport_id == filed.id
    monkeypatch.setenv("PROCURA_PASSPORT", named.token)
    assert connect().passport_id == named.id
    assert connect(credential=given.token).passport_id == given.id


@pytest.mark.parametrize("name", ["URL", "KEY", "PASSPORT", "PASSPORT_FILE"])
def test_an_empty_variable_is_an_error(connect, sdk, monkeypatch, name):
    monkeypatch.setenv(f"PROCURA_{name}", "")
    with pytest.raises(sdk.ConfigurationError, match=f"PROCURA_{name} is set but empty"):
        connect()


def test_a_bad_passport_file_does_not_fall_back_on_the_key(connect, sdk, monkeypatch, tmp_path):
    monkeypatch.setenv("PROCURA_PASSPORT_FILE", str(tmp_path / "passport"))
    with pytest.raises(sdk.ConfigurationError, match="cannot read"):
        connect()
    (tmp_path / "passport").touch()
    with pytest.raises(sdk.ConfigurationError, match="empty"):
        connect()


def test_the_admins_key_file_is_never_read(connect, sdk, monkeypatch, service):
    monkeypatch.delenv("PROCURA_KEY")
    monkeypatch.setenv("PROCURA_DATA_DIR", str(service.data))
    with pytest.raises(sdk.ConfigurationError, match="give a `credential`"):
        connect()


@pytest.mark.parametrize(
    "options",
    [
        {"url": ""},
        {"url": "hunter2"},
        {"url": "ftp://localhost"},
        {"url": "http://me:hunter2@localhost"},
        {"url": "http://localhost:hunter2"},
        {"url": "http://localhost:99999"},
        {"url": "http://localhost/?key=hunter2"},
        {"credential": ""},
        {"credential": "hunter2\nx: y"},
        {"timeout": 0},
        {"timeout": float("nan")},
    ],
)
def test_a_bad_setting_is_refused_and_not_quoted(connect, sdk, options):
    with pytest.raises(sdk.ConfigurationError) as caught:
        connect(**options)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_no_secret_is_shown(connect, sdk, service):
    human = connect()
    issued = human.issue_passport("a", scope={"allow": ["x"]})
    agent = connect(credential=issued.token)
    decision = agent.authorize("x", want_permit=True)
    with pytest.raises(sdk.Problem) as forged:
        connect(credential=service.key + "x").entry(0)
    with pytest.raises(sdk.Problem) as surrogate:
        human.authorize("x", {"text": "\ud800"}, passport=issued.token)
    with pytest.raises(sdk.ConfigurationError) as keyed:
        _ = human.passport_id
    errors = [forged.value, surrogate.value, keyed.value]
    shown = repr([human.client, vars(human.client), agent.client, issued, decision, errors])
    assert not [
        secret for secret in (service.key, issued.token, decision.permit) if secret in shown
    ]


def test_loopback_takes_no_proxy(connect, monkeypatch):
    with stand_in(lambda handler: handler.reply(502, b"")) as (proxy, paths):
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert connect().entry(0).entry.index == 0
    assert paths == []


def test_a_bound_passport_works_only_with_its_key(connect, sdk, monkeypatch, tmp_path):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    pem = Ed25519PrivateKey.generate().private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    (tmp_path / "key.pem").write_bytes(pem.replace(b"\n", b"\r\n"))
    key = sdk.HolderKey.from_file(tmp_path / "key.pem")
    token = connect().issue_passport("a", scope={"allow": ["a"]}, holder_key=key.thumbprint).token
    for wrong in (None, sdk.HolderKey()):
        with pytest.raises(sdk.Problem, match="key"):
            connect(credential=token, holder_key=wrong).authorize("a")
    monkeypatch.setenv("PROCURA_HOLDER_KEY_FILE", str(tmp_path / "key.pem"))
    agent = connect(credential=token)
    assert agent.authorize("a").is_allowed
    assert agent.passport(agent.passport_id).holder_key == key.thumbprint
    assert agent.delegate("b", scope={"allow": ["a"]}).authorize("a").is_allowed
