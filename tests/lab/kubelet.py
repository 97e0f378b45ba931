"""A stand-in for the kubelet, which cannot run without a container runtime.

Pods with the image `dask` run as real Dask processes, each on an address of its own. It restarts
them as their policy says, finishes deletions, and serves the API server's requests for logs and
port-forwards. Every other pod's status is left to the test.
"""

import asyncio
import contextlib
import itertools
import re
import ssl
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import httpx
from tornado import web, websocket

from tests.lab.kubernetes import KUBELET_PORT, ago, url
from tests.lab.kubernetes_namespace import pod_status
from tests.lab.user import User, end

DASK_IMAGE = "dask"
_POD_NETWORK = "198.51.100"


@dataclass
class Container:
    ip: str
    process: subprocess.Popen | None = None
    restarts: int = -1
    has_ended: bool = False


class Kubelet:
    def __init__(self, plane):
        self.plane = plane
        self.containers = {}  # by (namespace, name, uid)
        self._addresses = (f"{_POD_NETWORK}.{number}" for number in itertools.count(1))
        self._named = set()
        self._stopping, self._resting = threading.Event(), threading.Event()

    def __enter__(self):
        # A route, not addresses on an interface: pods must not look like this machine.
        route = ("ip", "route", "replace", "local", f"{_POD_NETWORK}.0/24", "dev", "lo")
        subprocess.run(route, check=True)
        self._runner = User("bob")  # so that alice does not see the processes as local jobs
        self._threads = [
            threading.Thread(target=self._keep_pods, daemon=True),
            threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._resting.set()
        for thread in self._threads:
            thread.join()
        self._runner.close()

    def stop_keeping_pods(self):
        """Its polling would weigh on a benchmark. Running pods and port-forwards go on."""
        self._resting.set()

    def container(self, namespace, name):
        named = [one for key, one in list(self.containers.items()) if key[:2] == (namespace, name)]
        return named[-1] if named else None

    def _keep_pods(self):
        while not self._resting.wait(0.3):
            # A pod may go at any moment, and so may the API server.
            with contextlib.suppress(AssertionError, httpx.TransportError):
                self._step()

    def _step(self):
        live = set()
        for pod in self.plane.list("", "pods", fieldSelector="spec.nodeName!="):
            key = tuple(pod["metadata"][part] for part in ("namespace", "name", "uid"))
            if "deletionTimestamp" in pod["metadata"]:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": key[2]}}
                self.plane.http.request("DELETE", url(key[0], "pods", key[1]), json=options)
            elif pod["spec"]["containers"][0]["image"] == DASK_IMAGE:
                live.add(key)
                self._keep(key, pod)
        for key in set(self.containers) - live:
            end(self.containers.pop(key).process)

    def _keep(self, key, pod):
        container = self.containers.get(key) or Container(next(self._addresses))
        self._name_services(pod, container.ip)
        if container.has_ended or (container.process and container.process.poll() is None):
            return
        spec = pod["spec"]["containers"][0]
        if container.process and pod["spec"]["restartPolicy"] == "Never":
            code = container.process.returncode
            ending = {"exitCode": code if code >= 0 else 128 - code, "finishedAt": ago()}
            state, phase = {"terminated": ending}, "Failed" if code else "Succeeded"
            container.has_ended = True
        else:
            container.process = self._run(spec, container.ip)
            container.restarts += 1
            state, phase = "running", "Running"
        self.containers[key] = container
        status = pod_status(
            state,
            ip=container.ip,
            phase=phase,
            container=spec["name"],
            restartCount=container.restarts,
        )
        status["startTime"] = pod["status"].get("startTime", status["startTime"])
        self.plane.merge(key[0], "pods", f"{key[1]}/status", {"status": status})

    def _run(self, spec, ip):
        env = {entry["name"]: entry["value"] for entry in spec.get("env", ())}
        program, *words = (re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], w) for w in spec["args"])
        role = program.removeprefix("dask-")
        # Containers have a network each; these share one, so each must keep to its address.
        own = ("--dashboard-address", f"{ip}:8787") if role == "scheduler" else ("--no-dashboard",)
        return self._runner.spawn("dask", role, *words, "--host", ip, *own, env=env)

    def _name_services(self, pod, ip):
        """In place of the cluster's DNS."""
        namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels", {})
        if "scheduler" not in labels.values() or ip in self._named:
            return
        for service in self.plane.list(namespace, "services"):
            if service["spec"]["selector"].items() <= labels.items():
                name = service["metadata"]["name"]
                with open("/etc/hosts", "a") as hosts:
                    print(ip, f"{name}.{namespace}.svc.cluster.local", name, file=hosts)
                self._named.add(ip)

    async def _serve(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.plane.certificate, self.plane.certificate.with_suffix(".key"))
        routes = [
            (r"/containerLogs/([^/]+)/([^/]+)/[^/]+", _Logs),
            (r"/portForward/([^/]+)/([^/]+)", _PortForward),
        ]
        application = web.Application(routes, kubelet=self, log_function=lambda _: None)
        server = application.listen(KUBELET_PORT, ssl_options=context)
        await asyncio.to_thread(self._stopping.wait)
        server.stop()


class _Logs(web.RequestHandler):
    def get(self, namespace, name):
        container = self.settings["kubelet"].container(namespace, name)
        log = Path(container.process.log).read_bytes() if container else b""
        if lines := self.get_argument("tailLines", None):
            log = b"".join(log.splitlines(keepends=True)[-int(lines) :])
        self.write(log[: int(self.get_argument("limitBytes", len(log)))])


class _PortForward(websocket.WebSocketHandler):
    """Each message starts with its channel, 0 for data and 1 for errors."""

    _writer = None

    def select_subprotocol(self, offered):
        return offered[0] if offered else None

    async def open(self, namespace, name):
        port = int(self.get_argument("port"))
        for channel in (b"\0", b"\1"):
            await self.write_message(channel + port.to_bytes(2, "little"), binary=True)
        container = self.settings["kubelet"].container(namespace, name)
        try:
            if container is None:
                raise ConnectionRefusedError
            reader, self._writer = await asyncio.open_connection(container.ip, port)
        except OSError:
            said = f"error forwarding port {port} to pod {name}: connection refused"
            await self.write_message(b"\1" + said.encode(), binary=True)
            self.close()
        else:
            self._copying = asyncio.ensure_future(self._copy(reader))

    async def _copy(self, reader):
        with contextlib.suppress(OSError, websocket.WebSocketClosedError):
            while data := await reader.read(1 << 15):
                await self.write_message(b"\0" + data, binary=True)
        self.close()

    def on_message(self, message):
        if self._writer:
            self._writer.write(message[1:])

    def on_close(self):
        if self._writer:
            self._writer.close()
