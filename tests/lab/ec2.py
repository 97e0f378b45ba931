"""EC2 as moto serves it, behind a gate that can throttle, deny and shorten pages."""

import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import boto3

from tests.lab import install, seal
from tests.lab.user import end
from tests.lab.wait import until

REGION = "us-east-1"
MOTO = "http://127.0.0.1:5055"
HEAD_IP = "192.0.2.50"


class EC2:
    """`env` gives a user credentials and a region. One per seal."""

    def __enter__(self):
        seal.insist()
        seal.add_address(HEAD_IP)
        command = [install.require("moto") / "bin/moto_server", "-H", "127.0.0.1", "-p", "5055"]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self._moto = subprocess.Popen(command, start_new_session=True, **quiet)
        self.gate = Gate()
        keys = {"aws_access_key_id": "lab", "aws_secret_access_key": "lab"}
        self.env = {name.upper(): value for name, value in keys.items()}
        self.env |= {"AWS_DEFAULT_REGION": REGION, "AWS_ENDPOINT_URL": self.gate.url}
        self.client = boto3.client("ec2", REGION, endpoint_url=MOTO, **keys)
        until(_moto_answers, 120, "moto")
        self._image = self.client.describe_images()["Images"][0]["ImageId"]
        return self

    def __exit__(self, *_):
        self.gate.close()
        end(self._moto)

    def launch(self, count=1, kind="worker", status="up-to-date", cluster="lab", name="", **more):
        """Instances tagged as `ray up` tags them. Returns their private addresses, by id."""
        tags = {"ray-cluster-name": cluster, "ray-node-type": kind, "ray-node-status": status}
        tags = {"Name": name or f"ray-{cluster}-{kind}", **(tags if cluster else {})}
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        started = self.client.run_instances(
            ImageId=self._image,
            InstanceType="c4.8xlarge",
            MinCount=count,
            MaxCount=count,
            TagSpecifications=[{"ResourceType": "instance", "Tags": pairs}],
            **more,
        )
        return {row["InstanceId"]: row["PrivateIpAddress"] for row in started["Instances"]}

    def states(self, *ids):
        groups = self.client.describe_instances(InstanceIds=ids)["Reservations"]
        return {row["InstanceId"]: row["State"]["Name"] for g in groups for row in g["Instances"]}


def _moto_answers():
    try:
        return urllib.request.urlopen(f"{MOTO}/moto-api/", timeout=30).status == 200
    except OSError as error:
        raise AssertionError(error) from None


class Gate(ThreadingHTTPServer):
    """Passes calls on to moto. `errors` holds EC2 error codes, one for each of the next calls."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.errors, self.calls, self.page_size = [], [], None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        gate = self.server
        fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        gate.calls.append(fields["Action"])
        if gate.page_size and "MaxResults" in fields:
            fields["MaxResults"] = gate.page_size
        if gate.errors:
            code = gate.errors.pop(0)
            error = f"<Error><Code>{code}</Code><Message>No.</Message></Error>"
            status = 503 if code == "RequestLimitExceeded" else 403
            body = f"<Response><Errors>{error}</Errors></Response>".encode()
        else:
            status, body = self._ask_moto(fields)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def _ask_moto(self, fields):
        headers = {"Authorization": self.headers["Authorization"]}
        request = urllib.request.Request(MOTO, urlencode(fields).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=120) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def log_message(self, *_):
        pass
