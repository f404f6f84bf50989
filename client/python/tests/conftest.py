import asyncio
import functools
import os
from contextlib import closing

import pytest
from support import Driver, Service, need


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PROCURA_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with closing(Service(tmp_path_factory.mktemp("service"), "--rate-limit", "0")) as service:
        yield service


@pytest.fixture
def own_service(tmp_path):
    """For a test that stops or changes it."""
    with closing(Service(tmp_path)) as service:
        yield service


@pytest.fixture
def sdk():
    need("httpx", "cryptography")
    import procura_client

    return procura_client


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request, sdk):
    opened = []
    with asyncio.Runner() as runner:
        yield lambda **options: Driver(getattr(sdk, request.param)(**options), runner, opened)
        for driver in opened:
            driver.close() if request.param == "Client" else driver.aclose()


@pytest.fixture
def human(connect, service):
    return connect(url=service.url, credential=service.key)


@pytest.fixture(params=["def", "async def"])
def guard(request):
    """Guards a plain function as either kind, and gives something to call plainly."""

    def guard(agent, *action, **options):
        def decorate(function):
            @functools.wraps(function)
            async def coroutine(*args, **kwargs):
                return function(*args, **kwargs)

            chosen = function if request.param == "def" else coroutine
            guarded = agent.client.guard(*action, **options)(chosen)
            return lambda *args, **kwargs: agent.finish(guarded(*args, **kwargs))

        return decorate

    return guard
