"""A real Prometheus on loopback, fetched without root and without a system service."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock

from .programs import TOOLS, MissingProgram, Server, find, free_port, run, which

PROGRAMS = ("prometheus", "promtool")


def _unpack_from_debian(folder: Path) -> Path:
    # Its pages need the scripts and fonts, and some releases have a package for promtool.
    needs = run(find("apt-cache"), "depends", "--recurse", "--important", "prometheus")
    packages = re.findall(r"^(?:promtool|libjs-\S+|fonts-glyphicons\S*)$", needs, re.MULTILINE)
    run(find("apt-get"), "download", "prometheus", *packages, cwd=folder)
    for package in folder.glob("*.deb"):
        run(find("dpkg"), "-x", package, folder)
        package.unlink()
    return folder / "usr/bin"


def _unpack_from_conda_forge(folder: Path) -> Path:
    run(
        find("micromamba"), "create", "-yq", "-p", folder / "env", "-c", "conda-forge", "prometheus"
    )
    return folder / "env/bin"


def provide(name: str) -> str:
    """The path of `prometheus` or `promtool`, linked from .tools/bin if the machine has none."""
    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "prometheus.lock"):
        if path := which(name):
            return path
        reasons = []
        for origin, unpack in (
            ("debian", _unpack_from_debian),
            ("conda", _unpack_from_conda_forge),
        ):
            folder = TOOLS / f"prometheus-{origin}"
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                programs = unpack(folder)
                # conda-forge's package has no promtool.
                for program in (programs / p for p in PROGRAMS if (programs / p).exists()):
                    run(program, "--version")  # it may lack a shared library
                    link = TOOLS / "bin" / program.name
                    link.unlink(missing_ok=True)
                    link.symlink_to(".." / program.relative_to(TOOLS))
                return find(name)
            except (MissingProgram, RuntimeError, OSError) as error:
                reasons.append(str(error).strip())
    raise MissingProgram(f"{name} is not installed and was not fetched: {'; '.join(reasons)}")


def write_config(folder: Path, jobs: dict[str, list[str]], rules: Path, every: str) -> Path:
    """A configuration that scrapes each job's addresses and evaluates the rules."""
    config = {
        "global": {"scrape_interval": every, "evaluation_interval": every},
        "rule_files": [str(rules.resolve())],
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": addresses}]}
            for job, addresses in jobs.items()
        ],
    }
    path = folder / "prometheus.yml"
    path.write_text(json.dumps(config))  # JSON is YAML
    return path


def _open(url: str) -> Any:
    # A proxy named in the environment could not reach this loopback.
    return build_opener(ProxyHandler({})).open(url, timeout=30)


class Prometheus:
    """Runs with the given configuration file for the length of a `with` block."""

    def __init__(self, config: str | Path, port: int | None = None):
        self.config = config
        self.address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{self.address}"

    def __enter__(self) -> Self:
        program = provide("prometheus")
        self._data = tempfile.TemporaryDirectory(prefix="prometheus-")
        command = [
            program,
            f"--config.file={self.config}",
            f"--storage.tsdb.path={self._data.name}/tsdb",
            f"--web.listen-address={self.address}",
        ]
        # Debian's build does not embed its pages.
        if (pages := Path(program).resolve().parents[1] / "share/prometheus/web").is_dir():
            command.append(f"--web.local-assets={pages}")
        self._server = Server(command, Path(self._data.name, "prometheus.log"))
        self._server.wait_for_log("Server is ready to receive web requests")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._data.cleanup()

    def alerts_page(self) -> str:
        """Beside the front page, which Debian's build has under /classic."""
        try:
            with _open(self.url) as front:
                return urljoin(front.url, "alerts")
        except HTTPError:  # conda-forge's build has no pages
            return f"{self.url}/api/v1/alerts"

    def api(self, endpoint: str, **parameters: str) -> Any:
        """The `data` of an answer from /api/v1/, such as that of "rules" or "alerts"."""
        url = f"{self.url}/api/v1/{endpoint}?{urlencode(parameters)}"
        try:
            with _open(url) as response:
                return json.load(response)["data"]
        except HTTPError as error:
            raise ValueError(f"Prometheus refused {parameters}: {error.read().decode()}") from None

    def query(self, expr: str) -> list[tuple[dict[str, str], float]]:
        """The labels and present value of each series. A scalar is one series without labels."""
        data = self.api("query", query=expr)
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]
