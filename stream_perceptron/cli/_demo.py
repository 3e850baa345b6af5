"""The `demo` command."""

import importlib.resources
import shlex

import click

from stream_perceptron._model import AutoPerceptron, Perceptron
from stream_perceptron._predictor import strongest_weights
from stream_perceptron.connectors import feed, open_source

from ._options.declaring import Command
from ._terminal import percent

LABEL = "is_phishing"


@click.command(cls=Command)
def demo() -> None:
    """Learn to spot phishing sites, from a data set that river bundles."""
    # By path: importing river.datasets takes seconds.
    path = str(importlib.resources.files("river") / "datasets" / "phishing.csv.gz")
    models = {"--rule rosenblatt": Perceptron(), "--rule auto": AutoPerceptron()}
    reports = {name: feed(model, open_source(path, label=LABEL)) for name, model in models.items()}
    report = reports["--rule auto"]
    click.echo(
        f"Phishing (Abdelhamid, Ayesh and Thabtah 2014): {report.events:,} web sites, each "
        "predicted and then learned.\n"
    )
    click.echo(f"{'':28}{'error':>7}{'mistakes':>10}{'updates':>9}")
    click.echo(f"{'always the majority class':28}{percent(report.baselines['majority']):>7}")
    for name, of in reports.items():
        click.echo(f"{name:28}{percent(of.error_rate):>7}{of.mistakes:>10,}{of.updates:>9,}")
    click.echo(f"\nThe strongest weights of --rule rosenblatt; positive speaks for {LABEL}=1:")
    for name, weight in strongest_weights(models["--rule rosenblatt"], 5)["1"].items():
        click.echo(f"  {weight:+5.1f}  {name}")
    click.echo("\nSee it live at http://127.0.0.1:9464/, until Ctrl-C:")
    click.echo(f"  (gzip -dc {shlex.quote(path)}; cat) |")
    click.echo(
        f"    stream-perceptron learn --format csv --label {LABEL} --rule auto --listen 9464"
    )
    click.echo(f"\nTry it yourself:\n  stream-perceptron learn {shlex.quote(path)} \\")
    click.echo(f"    --label {LABEL} --rule auto --state phishing.state")
