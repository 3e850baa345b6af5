from collections.abc import Iterator

import pytest

from tests.support.broker import Broker
from tests.support.programs import skip_if_missing


@pytest.fixture(scope="session")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    """One broker for all tests of a worker. A test that stops it has to start it again."""
    with skip_if_missing(), Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
