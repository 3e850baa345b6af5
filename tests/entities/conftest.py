from tests.cli.conftest import cli as cli
from tests.cli.conftest import learn as learn
