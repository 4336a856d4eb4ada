import contextlib

import pytest

from tests.runner.engines.bench import Bench


def bench_of(kind, root):
    with contextlib.ExitStack() as stack:
        yield Bench(root, kind, stack)


@pytest.fixture(params=["scripted", "claude"])
def either(request, tmp_path):
    yield from bench_of(request.param, tmp_path)


@pytest.fixture
def claude(tmp_path):
    yield from bench_of("claude", tmp_path)


@pytest.fixture
def scripted(tmp_path):
    yield from bench_of("scripted", tmp_path)
