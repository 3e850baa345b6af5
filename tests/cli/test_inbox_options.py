"""`learn --inbox` on the command line: what it needs, and its defaults."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import Service

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--listen 0", "--inbox needs --state"),
        ("--state m.state", "--inbox needs --listen"),
        ("and.csv --state m.state --listen 0", "give no SOURCE"),
        ("--group g --listen 0", "takes no --group"),
    ],
)
def test_what_the_inbox_lacks_or_cannot_take_is_named(cli, flags, said):
    assert said in cli(f"learn --inbox {flags}", status=2).stderr
    assert not Path("m.state").exists()


def test_a_model_from_a_history_goes_on_in_the_inbox_and_then_from_its_settings(cli):
    Path("old.csv").write_text("ticket,body,y\n1,refund please,billing\n2,cannot log in,access\n")
    cli("learn old.csv --label y --id ticket --text body --rule auto --state m.state")

    def teach(number, *flags):
        with Service("learn", "--state", "m.state", *flags) as service:
            service.wait_for("source_up", 1)
            event = {"ticket": number, "body": "refund", "y": "billing"}
            status, text = service.request("/events", json.dumps(event).encode(), JSON)
            assert (status, json.loads(text)["model_version"]) == (200, number - 1)
            assert service.stop() == 0

    teach(3, "--inbox")
    printed = cli("inspect --state m.state --as-config").stdout
    wanted = {"inbox": True, "id": "ticket", "label": "y", "label-timeout": "7d"}
    assert wanted.items() <= tomllib.loads(printed).items()
    Path("learn.toml").write_text(printed)
    teach(4, "--config", "learn.toml")
