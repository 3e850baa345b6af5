"""One process of a real Apache Kafka, from Maven Central."""

import hashlib
import re
import shutil
import signal
import time
import uuid
from pathlib import Path
from string import Template

from filelock import FileLock

from .programs import TOOLS, MissingProgram, Server, find, run

FILES = Path(__file__).with_name("kafka")
# These JVMs live for seconds or minutes, so a quick start matters more than peak speed.
JVM_FLAGS = ["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def fetch_jars() -> Path:
    """The folder of Kafka's jars, named after the pom so that a new version is fetched afresh."""
    pom = FILES / "pom.xml"
    jars = TOOLS / "kafka" / hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    jars.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "kafka.lock"):
        if not jars.exists():
            # Renamed once complete, so that an interrupted download is not taken for the cache.
            partial = jars.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            shutil.copy(pom, partial)
            goal = "dependency:copy-dependencies"
            run(find("mvn"), "-B", "-q", goal, f"-DoutputDirectory={partial}", cwd=partial)
            partial.rename(jars)
    return jars


def java_command() -> list[str]:
    """The start of a command that runs a class with Kafka on the class path."""
    java = find("java")
    try:
        version = re.search(r'version "(\d+)', run(java, "-version"))
    except RuntimeError:  # macOS has a `java` that only offers to install one.
        version = None
    if not version or int(version[1]) < 17:
        raise MissingProgram(f"Kafka needs Java 17 or newer, which {java} is not")
    jars = str(fetch_jars() / "*")
    return [java, *JVM_FLAGS, "-cp", f"{jars}:{_compile_plugins(java, jars)}"]


def _compile_plugins(java: str, jars: str) -> Path:
    source = FILES / "ManagedService.java"
    classes = TOOLS / "kafka" / f"plugins-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    with FileLock(TOOLS / "kafka.lock"):
        if not classes.exists():
            partial = classes.with_name("partial-plugins")
            compiler = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
            listed = ":".join(map(str, Path(jars).parent.glob("kafka-clients-*.jar")))
            run(java, *compiler, "-cp", listed, "-d", partial, source)
            partial.rename(classes)
    return classes


def new_cluster_id() -> str:
    return uuid.uuid4().hex[:21] + "A"


class Node:
    """Keeps its data in `directory`, and restarts on the same ports and data."""

    def __init__(self, directory: Path, template: str, **names: object):
        self.directory, self.properties = directory, directory / "server.properties"
        directory.mkdir(parents=True, exist_ok=True)
        text = (FILES / "common.properties").read_text() + (FILES / template).read_text()
        self.properties.write_text(
            Template(text).substitute(directory=directory.as_posix(), **names)
        )
        self.server: Server | None = None

    def format(self, cluster_id: str, *options: str) -> None:
        if not (self.directory / "data/meta.properties").exists():
            tool = [*java_command(), "kafka.tools.StorageTool", "format"]
            run(*tool, "-c", self.properties, "-t", cluster_id, *options)

    def launch(self) -> None:
        if not self.server:
            command = [*java_command(), "kafka.Kafka", str(self.properties)]
            self.server = Server(command, self.directory / "broker.log")

    def wait_until_started(self) -> None:
        self.server.wait_for_log("Kafka Server started")

    def stop(self) -> None:
        """Shut down cleanly."""
        if self.server:
            self.server.stop()
            self.server = None

    def kill(self) -> None:
        """Crash, with SIGKILL."""
        if self.server:
            self.server.kill()
            self.server = None

    def suspend(self) -> None:
        """Answer nothing, as in a long pause or a cut network."""
        self.server.process.send_signal(signal.SIGSTOP)

    def wake(self) -> None:
        if self.server:
            self.server.process.send_signal(signal.SIGCONT)

    def freeze(self, seconds: float) -> None:
        self.suspend()
        time.sleep(seconds)
        self.wake()
