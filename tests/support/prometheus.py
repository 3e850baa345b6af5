"""A real Prometheus on loopback, fetched without root and without a system service."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock

from .programs import TOOLS, MissingProgram, Server, find, free_port, run, which

PROGRAMS = ("prometheus", "promtool")


def _unpack_from_debian(folder: Path) -> Path:
    run(find("apt-get"), "download", "prometheus", cwd=folder)
    # Some releases keep promtool in a package of its own.
    if "Depends: promtool" in run(find("apt-cache"), "depends", "prometheus"):
        run(find("apt-get"), "download", "promtool", cwd=folder)
    for package in folder.glob("*.deb"):
        run(find("dpkg"), "-x", package, folder)
    return folder / "usr/bin"


def _unpack_from_conda_forge(folder: Path) -> Path:
    run(
        find("micromamba"), "create", "-yq", "-p", folder / "env", "-c", "conda-forge", "prometheus"
    )
    return folder / "env/bin"


def provide(name: str) -> str:
    """The path of `prometheus` or `promtool`, put into .tools/bin if the machine has none."""
    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "prometheus.lock"):
        if path := which(name):
            return path
        reasons = []
        for unpack in (_unpack_from_debian, _unpack_from_conda_forge):
            with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
                try:
                    programs = unpack(Path(folder))
                    # conda-forge's package has no promtool.
                    for program in (p for p in PROGRAMS if (programs / p).exists()):
                        # Run from its new place, to show that it lacks no shared library.
                        run(shutil.copy(programs / program, folder), "--version")
                        Path(folder, program).replace(TOOLS / "bin" / program)
                    return find(name)
                except (MissingProgram, RuntimeError, OSError) as error:
                    reasons.append(str(error).strip())
    raise MissingProgram(f"{name} is not installed and was not fetched: {'; '.join(reasons)}")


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
        self._server = Server(command, Path(self._data.name, "prometheus.log"))
        self._server.wait_for_log("Server is ready to receive web requests")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._data.cleanup()

    def api(self, endpoint: str, **parameters: str) -> Any:
        """The `data` of an answer from /api/v1/, such as that of "rules" or "alerts"."""
        url = f"{self.url}/api/v1/{endpoint}?{urlencode(parameters)}"
        try:
            # A proxy named in the environment could not reach this loopback.
            with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
                return json.load(response)["data"]
        except HTTPError as error:
            raise ValueError(f"Prometheus refused {parameters}: {error.read().decode()}") from None

    def query(self, expr: str) -> list[tuple[dict[str, str], float]]:
        """The labels and present value of each series. A scalar is one series without labels."""
        data = self.api("query", query=expr)
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]
