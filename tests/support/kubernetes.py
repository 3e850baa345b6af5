"""A real Kubernetes API server with its controllers, on loopback. It has no nodes."""

import json
from contextlib import ExitStack, suppress

from filelock import FileLock

from .programs import TOOLS, Server, find, free_port, run, wait_until

PACKAGES = ("kubernetes-server", "kubernetes-client", "etcd")
CONTROLLERS = "deployment,replicaset,statefulset,serviceaccount"
TOKEN = "loopback-only"


def _programs():
    folder = TOOLS / "kubernetes"
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "kubernetes.lock"):
        if not (folder / "bin/kube-apiserver").exists():
            run(find("micromamba"), "create", "-yq", "-p", folder, "-c", "conda-forge", *PACKAGES)
    return folder / "bin"


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.programs, self.config = folder, _programs(), folder / "kubeconfig"

    def start(self):
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        port, key, tokens = free_port(), self.folder / "accounts.key", self.folder / "tokens.csv"
        run(find("openssl"), "genrsa", "-out", key, "2048")
        tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
        self._start(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peers}",
        )
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # which refuses an address on loopback
            f"--secure-port={port}",
            f"--cert-dir={self.folder}/certificates",
            f"--token-auth-file={tokens}",
            "--service-cluster-ip-range=10.96.0.0/24",  # only written into Services
            "--service-account-issuer=https://localhost",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        server = f"--server=https://127.0.0.1:{port}"
        self.kubectl("config", "set-cluster", "here", server, "--insecure-skip-tls-verify")
        self.kubectl("config", "set-credentials", "admin", f"--token={TOKEN}")
        self.kubectl("config", "set-context", "here", "--cluster=here", "--user=admin")
        self.kubectl("config", "use-context", "here")
        wait_until(self._is_ready, 180)
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.config}",
            f"--controllers={CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _start(self, program, *arguments):
        command = [str(self.programs / program), *arguments]
        self.callback(Server(command, self.folder / f"{program}.log").kill)

    def _is_ready(self):
        with suppress(RuntimeError):
            return self.kubectl("get", "--raw=/readyz") == "ok"

    def kubectl(self, *arguments):
        own = [f"--kubeconfig={self.config}", f"--cache-dir={self.folder}/cache"]
        return run(self.programs / "kubectl", *own, *arguments)

    def get(self, kind, *arguments):
        return json.loads(self.kubectl("get", kind, "--output=json", *arguments))["items"]
