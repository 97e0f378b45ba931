"""A real Kubernetes control plane. `tests.lab.kubelet` stands in for its nodes."""

import base64
import json
import secrets
import ssl
import subprocess
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import httpx
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.lab import install, seal
from tests.lab.wait import until

PORT = 6443
SERVER = f"https://{seal.LOGIN_ADDRESS}:{PORT}"
NODES = ("n1", "n2")
KUBELET_PORT = 10250
_ETCD = "http://127.0.0.1:2379"
_ISSUER = "lab"
_GROUPS = {
    "daskclusters": "kubernetes.dask.org/v1",
    "daskworkergroups": "kubernetes.dask.org/v1",
    "deployments": "apps/v1",
    "jobs": "batch/v1",
    "rayclusters": "ray.io/v1",
    "replicasets": "apps/v1",
    "rolebindings": "rbac.authorization.k8s.io/v1",
    "roles": "rbac.authorization.k8s.io/v1",
    "statefulsets": "apps/v1",
    "customresourcedefinitions": "apiextensions.k8s.io/v1",
}
# With the node-lifecycle controller, nodes that send no heartbeat would become NotReady.
_CONTROLLERS = "deployment,replicaset,job,statefulset,garbagecollector"
READ, WRITE = ["get", "list", "watch"], ["create", "patch", "delete"]


def ago(seconds=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


def rule(verbs, *resources):
    return {"apiGroups": ["*"], "resources": list(resources), "verbs": verbs}


def url(namespace, resource, name=""):
    root = f"/apis/{_GROUPS[resource]}" if resource in _GROUPS else "/api/v1"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{resource}/{name}".rstrip("/")


class ControlPlane:
    """etcd, the API server, the scheduler and the controllers. Its methods act as administrator."""

    def __init__(self):
        seal.insist()
        self.bin = install.require("kubernetes") / "bin"
        self.folder = Path(tempfile.mkdtemp(prefix="kubernetes-"))
        self.tokens = {name: secrets.token_hex(16) for name in ("admin", *seal.USER_IDS)}
        self.certificate = self.folder / "certificates/apiserver.crt"
        self._key = rsa.generate_private_key(65537, 2048)
        self._daemons = {}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._daemons.values():
            process.kill()
            process.wait()

    def spawn(self, name, *command, **options):
        with open(self.folder / f"{name}.log", "ab") as log:
            words = [str(word) for word in command]
            self._daemons[name] = subprocess.Popen(
                words, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

    def stop(self, name):
        process = self._daemons.pop(name)
        process.kill()
        process.wait()

    def _start(self):
        (self.folder / "account.key").write_bytes(
            self._key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        (self.folder / "tokens.csv").write_text(
            "".join(
                f"{token},{name},{name},{'system:masters' if name == 'admin' else 'users'}\n"
                for name, token in self.tokens.items()
            )
        )
        self._make_client_certificate()
        rules = [{"level": "Request", "users": list(seal.USER_IDS)}, {"level": "None"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        urls = (f"--listen-client-urls={_ETCD}", f"--advertise-client-urls={_ETCD}")
        self.spawn("etcd", self.bin / "etcd", "--data-dir=etcd", "--unsafe-no-fsync", *urls)
        self.start_api_server()
        self.admin_kubeconfig = self.folder / "admin.kubeconfig"
        self.admin_kubeconfig.write_text(
            self.kubeconfig({"token": self.tokens["admin"]}, "default")
        )
        common = (
            f"--kubeconfig={self.admin_kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
        )
        self.spawn("scheduler", self.bin / "kube-scheduler", *common)
        manager = self.bin / "kube-controller-manager"
        self.spawn("controllers", manager, *common, f"--controllers={_CONTROLLERS}")
        for name in NODES:
            self._add_node(name)

    def _make_client_certificate(self):
        """Self-signed, and trusted as its own authority."""
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "alice")])
        now, day = datetime.now(timezone.utc), timedelta(days=1)
        unsigned = x509.CertificateBuilder(
            name, name, self._key.public_key(), 1, now - day, now + day
        )
        certificate = unsigned.sign(self._key, hashes.SHA256())
        (self.folder / "alice.crt").write_bytes(
            certificate.public_bytes(serialization.Encoding.PEM)
        )

    def certificate_credentials(self):
        """alice's, embedded as kind and minikube embed them."""
        files = {"client-certificate-data": "alice.crt", "client-key-data": "account.key"}
        return {
            key: base64.b64encode((self.folder / name).read_bytes()).decode()
            for key, name in files.items()
        }

    def start_api_server(self):
        self.spawn(
            "api",
            self.bin / "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            f"--secure-port={PORT}",
            f"--advertise-address={seal.LOGIN_ADDRESS}",
            "--cert-dir=certificates",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--client-ca-file=alice.crt",
            f"--service-account-issuer={_ISSUER}",
            "--service-account-key-file=account.key",
            "--service-account-signing-key-file=account.key",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--kubelet-preferred-address-types=InternalIP",
            "--shutdown-watch-termination-grace-period=2s",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
        )
        until(self._is_ready, 180, "the API server")

    def stop_api_server(self):
        """Gracefully, so that watches end as they do at an upgrade."""
        self._daemons["api"].terminate()
        until(lambda: not self._answers("/livez/ping"), 60, "the API server to stop listening")
        try:
            self._daemons["api"].wait(5)
        except subprocess.TimeoutExpired:
            pass  # it waits a minute for any client that keeps a connection open
        finally:
            self.stop("api")

    def advance_history(self):
        """A write that no watch saw. A restarted API server knows only what came after it."""
        subprocess.run(
            [self.bin / "etcdctl", "put", "tick", ago()], check=True, capture_output=True
        )

    def _is_ready(self):
        if self._daemons["api"].poll() is not None:
            raise RuntimeError((self.folder / "api.log").read_text()[-3000:])
        if not (self.certificate.exists() and self.certificate.with_suffix(".key").exists()):
            return False
        if not hasattr(self, "http"):
            self.http = httpx.Client(
                base_url=SERVER,
                headers={"Authorization": f"Bearer {self.tokens['admin']}"},
                verify=ssl.create_default_context(cafile=self.certificate),
                timeout=60,
            )
        return self._answers("/readyz")

    def _answers(self, path):
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False

    def _add_node(self, name):
        size = {"cpu": "64", "memory": "256Gi", "pods": "2000"}
        status = {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": seal.NODE_ADDRESSES[name]}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
        }
        self.create("", "nodes", {"metadata": {"name": name}, "status": status})

    def call(self, method, path, **options):
        response = self.http.request(method, path, **options)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json()

    def create(self, namespace, resource, body):
        return self.call("POST", url(namespace, resource), json=body)

    def get(self, namespace, resource, name):
        return self.call("GET", url(namespace, resource, name))

    def list(self, namespace, resource, **params):
        return self.call("GET", url(namespace, resource), params=params)["items"]

    def merge(self, namespace, resource, name, change):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.call("PATCH", url(namespace, resource, name), json=change, headers=headers)

    def delete_now(self, namespace, resource, name=""):
        self.call("DELETE", url(namespace, resource, name), params={"gracePeriodSeconds": 0})

    def define(self, definition):
        """Adds a custom resource, and waits until it is served."""
        self.create("", "customresourcedefinitions", definition)
        plural = definition["spec"]["names"]["plural"]
        path = f"/apis/{definition['spec']['group']}/v1/{plural}"
        until(lambda: self._answers(path), 60, f"{plural} to be served")

    def kubeconfig(self, credentials, namespace):
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": SERVER, "certificate-authority-data": authority}
        context = {"cluster": "lab", "user": "me", "namespace": namespace}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "lab",
                "clusters": [{"name": "lab", "cluster": cluster}],
                "users": [{"name": "me", "user": credentials}],
                "contexts": [{"name": "lab", "context": context}],
            }
        )

    def account_token(self, namespace, name, lifetime_seconds):
        """Signed here, because the API server issues none that lasts under ten minutes."""
        uid = self.get(namespace, "serviceaccounts", name)["metadata"]["uid"]
        claims = {
            "iss": _ISSUER,
            "aud": [_ISSUER],
            "sub": f"system:serviceaccount:{namespace}:{name}",
            "exp": int(time.time() + lifetime_seconds - 60),  # the server allows a minute more
            "kubernetes.io": {"namespace": namespace, "serviceaccount": {"name": name, "uid": uid}},
        }

        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
        signature = self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
        return (signed + b"." + encode(signature)).decode()

    def requests(self, namespace, verb, resource):
        """What alice and bob have asked for, from the audit log."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        wanted = (f'"namespace":"{namespace}"', f'"verb":"{verb}"')
        entries = [json.loads(line) for line in lines if all(part in line for part in wanted)]
        by_id = {entry["auditID"]: entry for entry in entries}  # one request logs several stages
        return [
            entry
            for entry in by_id.values()
            if "/".join(filter(None, map(entry["objectRef"].get, ("resource", "subresource"))))
            == resource
        ]

    def start_dask_operator(self):
        environment = install.require("dask-operator")
        for path in sorted(environment.glob("lib/*/site-packages/dask_kubernetes/**/crds/*.yaml")):
            self.define(yaml.load(path.read_text(), yaml.CSafeLoader))
        self.spawn(
            "operator",
            *(environment / "bin/kopf", "run", "-m", "dask_kubernetes.operator.controller"),
            *("--all-namespaces", "--standalone"),
            env={**seal.NO_CALLS_HOME, "KUBECONFIG": str(self.admin_kubeconfig), "USER": "root"},
        )
