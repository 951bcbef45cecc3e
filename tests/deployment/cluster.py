"""A real Kubernetes control plane with no nodes, and Helm releases on it."""

import base64
import json
import os
import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme

from .processes import eventually, run, running

REPOSITORY = Path(__file__).parents[2]
CHART = REPOSITORY / "helm" / "unjam"


@contextmanager
def control_plane(folder):
    """Yields the variables that point kubectl and helm at it."""
    authority, token = trustme.CA(), secrets.token_hex()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    address = {"server": "https://127.0.0.1:6443", "certificate-authority": "ca.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": address}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    env = os.environ | {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}

    with ExitStack() as stack:

        def start(name, *flags):
            stack.enter_context(running(folder / f"{name}.log", name, *flags, cwd=folder))

        start("etcd")
        start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=test",
            "--service-account-key-file=tls.key",
            "--service-account-signing-key-file=tls.key",
        )
        eventually(lambda: run("kubectl", "get", "--raw=/readyz", env=env))
        start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--horizontal-pod-autoscaler-sync-period=1s",
        )
        for kind in ("ServiceMonitor", "PrometheusRule"):
            _create(_operator_kind(kind), env)
        established = "kubectl", "wait", "--for=condition=Established", "crd", "--all"
        eventually(lambda: run(*established, env=env))  # it fails on one that has no status yet
        yield env


def _create(manifest, env):
    run("kubectl", "create", "--filename=-", input=json.dumps(manifest), env=env)


def _operator_kind(kind):
    """A stand-in for one of the Prometheus Operator's definitions. It checks no field."""
    plural, group = kind.lower() + "s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


class Release:
    """The release `unjam`, in a new namespace that enforces the `restricted` level."""

    def __init__(self, env, namespace):
        self.env, self.namespace = env, namespace
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": namespace, "labels": labels}
        _create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, env)
        eventually(lambda: self.get("serviceaccount/default"))

    def kubectl(self, *arguments):
        return run("kubectl", "--namespace", self.namespace, *arguments, env=self.env)

    def helm(self, *arguments, **options):
        return run("helm", "--namespace", self.namespace, *arguments, env=self.env, **options)

    def apply(self, **values):
        """Install the chart with these values, or upgrade to them."""
        command = "upgrade", "--install", "--reset-values", "unjam", CHART, "--values=-"
        self.helm(*command, input=json.dumps(values))

    def get(self, *what):
        return json.loads(self.kubectl("get", "--output=json", *what))

    def pods(self, labels=None):
        """The pods that a selector picks, or all of them."""
        selector = ",".join(f"{name}={value}" for name, value in (labels or {}).items())
        return self.get("pods", f"--selector={selector}")["items"]

    def server_pod(self):
        """One of the pods that the controllers make."""
        return eventually(lambda: self.pods({"app.kubernetes.io/component": "server"}))[0]

    def secret(self, name):
        data = self.get(f"secret/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def create_secret(self, name, data):
        literals = (f"--from-literal={key}={value}" for key, value in data.items())
        self.kubectl("create", "secret", "generic", name, *literals)

    def set_tokens(self, *tokens):
        """Change the generated Secret, as the manual says to."""
        patch = json.dumps({"stringData": {"token": "\n".join(tokens)}})
        self.kubectl("patch", "secret", "unjam-token", "--patch", patch)
