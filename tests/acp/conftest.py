import contextlib

import pytest

from tests.acp.agents import AGENTS, MODELS, AgentBench


@pytest.fixture(params=list(MODELS))
def agent(request):
    if request.param not in AGENTS:
        pytest.skip(f"needs the real {request.param}: run `tests/acp/run {request.param}`")
    return request.param


@pytest.fixture
def either(agent, tmp_path):
    with contextlib.ExitStack() as stack:
        bench = AgentBench(tmp_path, agent, stack)
        yield bench
    assert not bench.api.strays
