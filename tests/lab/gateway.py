"""A real Dask Gateway on login1, and a real JupyterHub that vouches for its users."""

import json
import secrets
import urllib.request

from tests.lab import install, seal
from tests.lab.notebook import Notebook
from tests.lab.user import end
from tests.lab.wait import until

HOST = "login1"
PASSWORD = "open-sesame-41f7"
HUB_AUTHENTICATOR = "dask_gateway_server.auth.JupyterHubAuthenticator"
GATEWAY_SETTINGS = """
import asyncio
import json
import subprocess

from dask_gateway_server.backends.jobqueue.slurm import SlurmBackend


class WithoutSudo(SlurmBackend):
    # The server runs as its only user, so it starts Gateway's launcher without changing account.
    async def do_as_user(self, user, action, **request):
        done = await asyncio.to_thread(
            subprocess.run,
            [self.dask_gateway_jobqueue_launcher],
            input=json.dumps({"action": action, **request}).encode(),
            capture_output=True,
        )
        answer = json.loads(done.stdout)
        if not answer["ok"]:
            raise RuntimeError(answer["error"])
        return answer["returncode"], answer["stdout"], answer["stderr"]


c.DaskGateway.backend_class = WithoutSudo
"""
HUB_SETTINGS = """
from jupyterhub.proxy import Proxy


class NoProxy(Proxy):
    # Only the hub's API is used, at its own port.
    async def add_route(self, routespec, target, data):
        pass

    async def delete_route(self, routespec):
        pass

    async def get_all_routes(self):
        return {}


c.JupyterHub.proxy_class = NoProxy
"""


def _lines(settings):
    return "".join(f"c.{name} = {value!r}\n" for name, value in settings.items())


def _request(url, body=None, token=""):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"token {token}"} if token else {}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url, data, headers), timeout=30
        ) as reply:
            return json.load(reply)
    except OSError as error:
        raise AssertionError(f"{url}: {error}") from None


class Hub:
    def __init__(self, user, port=8081):
        seal.insist()
        user = user.on(HOST)
        self.url = f"http://{seal.LOGIN_ADDRESS}:{port}/hub/api"
        self.service_token, self._user = secrets.token_hex(16), user
        settings = {
            "Proxy.should_start": False,
            "JupyterHub.hub_bind_url": f"http://{seal.LOGIN_ADDRESS}:{port}",
            "JupyterHub.authenticator_class": "null",
            "Authenticator.allowed_users": {user.name},
            "JupyterHub.services": [{"name": "lab", "api_token": self.service_token}],
            "JupyterHub.load_roles": [{"name": "lab", "scopes": ["tokens"], "services": ["lab"]}],
        }
        path = user.write("hub/settings.py", HUB_SETTINGS + _lines(settings))
        program = install.require("gateway") / "bin/jupyterhub"
        self._process = user.spawn(program, "-f", path, cwd=path.parent)

    def new_token(self, expires_in_seconds=None):
        def ask():
            assert self._process.poll() is None, self._process.log.read_text()
            url = f"{self.url}/users/{self._user.name}/tokens"
            return _request(url, {"expires_in": expires_in_seconds}, self.service_token)["token"]

        return until(ask, 120, "a token from the hub")

    def accepts(self, token):
        try:
            return bool(_request(f"{self.url}/user", token=token))
        except AssertionError:
            return False


class Gateway:
    """With a password, or with `hub`'s tokens. `settings` are further traitlets, by dotted name."""

    def __init__(self, user, port=8000, hub=None, settings=None):
        seal.insist()
        user = user.on(HOST)
        self.url, self._user = f"http://{seal.LOGIN_ADDRESS}:{port}", user
        self._programs = install.require("gateway") / "bin"
        self.staging = user.home / ".dask-gateway"
        clock = f"{user.home}/clock-$DASK_GATEWAY_CLUSTER_NAME"
        chosen = {
            "Proxy.address": f"{seal.LOGIN_ADDRESS}:{port}",
            "DaskGateway.address": f"{seal.LOGIN_ADDRESS}:{port + 1}",
            "SimpleAuthenticator.password": PASSWORD,
            "DBBackendBase.worker_status_period": 5,
            "DBBackendBase.cluster_heartbeat_period": 3,
            "DBBackendBase.cluster_start_timeout": 180,
            "DBBackendBase.worker_start_timeout": 180,
            "DBBackendBase.cluster_heartbeat_timeout": 180,
            "SlurmClusterConfig.staging_directory": str(self.staging),
            "SlurmClusterConfig.environment": {"PATH": "/usr/bin:/bin", "HOME": str(user.home)},
            "SlurmClusterConfig.scheduler_cmd": [f"{self._programs}/dask", "scheduler"],
            "SlurmClusterConfig.worker_cmd": [f"{self._programs}/dask", "worker"],
            "SlurmClusterConfig.worker_setup": f"if [ -f {clock} ]; then . {clock}; fi",
        }
        if hub:
            chosen |= {
                "DaskGateway.authenticator_class": HUB_AUTHENTICATOR,
                "JupyterHubAuthenticator.jupyterhub_api_url": hub.url,
                "JupyterHubAuthenticator.jupyterhub_api_token": hub.service_token,
            }
        text = GATEWAY_SETTINGS + _lines(chosen | (settings or {}))
        path = user.write(f"gateway-{port}/settings.py", text)
        self._process = user.spawn(
            self._programs / "dask-gateway-server",
            *("-f", path),
            cwd=path.parent,
            env={"PATH": f"{self._programs}:/usr/bin:/bin"},
        )

    def log(self):
        return self._process.log.read_text(errors="replace")

    def wait_until_up(self):
        def healthy():
            if self._process.poll() is not None:
                raise RuntimeError(f"Gateway did not start:\n{self.log()}")
            return _request(f"{self.url}/api/health")

        until(healthy, 120, "Gateway to answer")

    def notebook(self, token=""):
        """A Python session in which `gateway` is Gateway's own client."""
        self.wait_until_up()
        auth = f"JupyterHubAuth({token!r})" if token else f"BasicAuth(password={PASSWORD!r})"
        notebook = Notebook(self._user, cluster=None, python=self._programs / "python")
        notebook.run(f"from dask_gateway import *\ngateway = Gateway({self.url!r}, auth={auth})")
        return notebook

    def set_clock_back(self, cluster_name, seconds):
        """For the workers of that cluster that start from now on."""
        library = self._user.run("faketime", "-m", "now", "printenv", "LD_PRELOAD").stdout.strip()
        variables = f"LD_PRELOAD='{library}' FAKETIME=-{seconds} DONT_FAKE_MONOTONIC=1"
        self._user.write(
            f"clock-{cluster_name}", f"export {variables} FAKETIME_FORCE_MONOTONIC_FIX=0\n"
        )

    def kill(self):
        """The server and its proxy go, and its clusters' jobs stay."""
        end(self._process)
