import contextlib

import pytest

from tests.acp.agents import AGENTS, AgentBench

collect_ignore_glob = [] if AGENTS else ["test_*.py"]


def pytest_terminal_summary(terminalreporter):
    if not AGENTS:
        terminalreporter.write_line("Not run: the tests on opencode and Gemini CLI. tests/acp/run runs them.")


@pytest.fixture(params=AGENTS)
def either(request, tmp_path):
    with contextlib.ExitStack() as stack:
        bench = AgentBench(tmp_path, request.param, stack)
        yield bench
    assert not bench.api.strays
