"""Runs Kafka, a producer, a trainer and Prometheus on loopback, without Docker, until Ctrl-C."""

import contextlib
import os
import shlex
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.support.broker import Broker
from tests.support.programs import TOOLS, MissingProgram, Server, free_port
from tests.support.prometheus import Prometheus, provide, write_config

DEPLOY = Path(__file__).parent
TOPIC = "sites"
FLIP_FILE = TOOLS / "flip"
REPORT_EVERY = 10  # seconds
COLUMNS = {
    "events": "stream_perceptron_lifetime_events",
    "error %": '100 * stream_perceptron_error_rate{window="recent"}',
    "baseline %": '100 * min(stream_perceptron_baseline_error_rate{window="recent"})',
    "budget left": "stream_perceptron_budget_left",
}


def usual_or_free(port: int) -> int:
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return port
    return free_port()


def demo_settings() -> dict[str, str]:
    lines = (DEPLOY / "demo.env").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def status(prometheus: Prometheus) -> str:
    """One row of the table, as Prometheus sees things."""
    values = [prometheus.query(expr) for expr in COLUMNS.values()]
    cells = [f"{found[0][1]:,.0f}" if found else "-" for found in values]
    alerts = [
        f"{a['labels']['alertname']} ({a['state']})" for a in prometheus.api("alerts")["alerts"]
    ]
    return "".join(f"{cell:>13}" for cell in cells) + "  " + (", ".join(alerts) or "none")


def run(folder: Path, running: contextlib.ExitStack) -> None:
    click.echo("Starting Kafka and Prometheus. The first time, both are downloaded.")
    provide("prometheus")
    broker = running.enter_context(Broker(folder / "kafka", usual_or_free(9092)))
    broker.create_topic(TOPIC)
    address = f"127.0.0.1:{usual_or_free(9464)}"
    os.environ.update(demo_settings())
    learn = ["learn", broker.url(TOPIC), "--state", f"{folder}/model.state", "--listen", address]
    commands = {
        "producer": [f"{DEPLOY}/producer.py", broker.address, TOPIC, f"--flip-file={FLIP_FILE}"],
        "trainer": ["-m", "stream_perceptron", *learn],
    }
    servers = {}
    for name, command in commands.items():
        servers[name] = Server([sys.executable, *command], folder / f"{name}.log")
        running.callback(servers[name].kill)
    servers["trainer"].wait_for_log("listening on")
    config = write_config(
        folder, {"stream-perceptron": [address]}, DEPLOY / "prometheus/alerts.yml", every="5s"
    )
    prometheus = running.enter_context(Prometheus(config, usual_or_free(9090)))
    click.echo(f"""
  topic    {broker.url(TOPIC)}
  metrics  http://{address}/metrics
  alerts   {prometheus.alerts_page()}
  logs     {folder}

To flip half of the labels at random, run this in another terminal:

  touch {shlex.quote(str(FLIP_FILE))}

The mistakes then spend the budget, the model freezes, and an alert fires. Ctrl-C stops everything.
""")
    click.echo("".join(f"{name:>13}" for name in COLUMNS) + "  alerts")
    while True:
        time.sleep(REPORT_EVERY)
        for name, server in servers.items():
            if server.process.poll() is not None:
                raise RuntimeError(f"the {name} has stopped:\n{server.log.read_text()[-2000:]}")
        click.echo(status(prometheus))


@click.command(help=__doc__)
def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    FLIP_FILE.unlink(missing_ok=True)
    try:
        with contextlib.ExitStack() as running:
            folder = running.enter_context(tempfile.TemporaryDirectory(prefix="perceptron-stack-"))
            run(Path(folder), running)
    except KeyboardInterrupt:
        click.echo("\nStopped.")
    except (MissingProgram, RuntimeError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
