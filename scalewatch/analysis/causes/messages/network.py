"""Failures between a worker and its scheduler. A line counts for the first cause that it fits."""

from scalewatch.analysis.causes.messages.sign import Sign, Signs, saying

_REGISTRATION = r"(?:add_worker|heartbeat_worker|add_nanny|register_nanny|handle_\w+)\(\)"
_OWN_MODULE = r"on <module '(?:dask|distributed|cloudpickle|ray)\b"
_R_ERROR = r"^(?:Error[^:]*: | +)"  # a long call pushes the message on to the next line
# An errorValue is a result that a task printed, and not the daemon's own failure.
_NNG_NO_ANSWER = r"(?<!' int )\b\d\d? \| (?:Timed out|Connection refused|Destination unreachable)"

SIGNS: Signs = {
    "tls-clock-skew": saying(
        "certificate is not yet valid",
        "certificate has expired",
        "CERTIFICATE_EXPIRED",
        "certificate validity starts in the future",  # Mbed TLS, under nanonext
        "certificate validity has expired",
    ),
    "tls-mismatch": (
        *saying("CERTIFICATE_VERIFY_FAILED", "certificate verify failed", "TLS expects a"),
        *saying("TLS certificate does not match", "WRONG_VERSION_NUMBER", "KEY_VALUES_MISMATCH"),
        Sign("_ALERT_", r"(?:TLSV1|TLSV13|SSLV3)_ALERT_"),
        *saying("encryption required by Dask configuration", "TLS handshake failed"),
        *saying("No match found for server name"),
        Sign("is not in peer certificate"),
        Sign("ssl.SSLError", "PEM lib|NO_SHARED_CIPHER|UNSUPPORTED_PROTOCOL"),
        *saying("SSL_ERROR_SSL", "PEER_DID_NOT_RETURN_A_CERTIFICATE"),
        # Only a traceback shows these, when the files cannot be loaded.
        *saying(".load_cert_chain(", ".load_verify_locations("),
        *saying("Cryptographic error", "Peer could not be authenticated"),  # NNG
    ),
    "dns-failure": saying(
        "Temporary failure in name resolution",
        "Name or service not known",
        "nodename nor servname provided",
        "No address associated with hostname",
        "getaddrinfo failed",
        "DNS resolution failed",
        "Domain name not found",
        "Host not found (",
        "socket.gaierror",
    ),
    "name-collision": saying("name taken", "worker already exists"),
    "version-mismatch": (
        Sign("Version mismatch: The cluster was started with", final=True),
        Sign("unexpected keyword argument", _REGISTRATION, after_join=True),
        Sign("required keyword-only argument", _REGISTRATION, after_join=True),
        Sign("required positional argument", _REGISTRATION, after_join=True),
        Sign("unsupported pickle protocol", after_join=True),
        Sign("Can't get attribute", _OWN_MODULE, after_join=True),
        Sign("Your Dask versions may not be in sync", after_join=True),
        *saying("Ray version mismatch", "Failed to deserialize", "received extra data"),
        Sign("code() ", r"TypeError: code\(\) (?:takes|argument)", after_join=True),
        Sign("code expected at ", "TypeError", after_join=True),
        Sign(
            "KeyError: '", "'(?:pickle-protocol|worker-plugins|nanny-plugins|heartbeat-interval)'"
        ),
        Sign(
            "unused argument", r"\((?:tls|tlscert|asyncdial|autoexit|dispatcher|options_metrics) ="
        ),
        Sign("exceeds max_", r"exceeds max_\w+_len"),
        *saying("Python minor versions differ", "Client Ray installation incompatible"),
        Sign("cannot read workspace version"),
        Sign("is not an exported object", "namespace:(?:crew|mirai|nanonext)'", weak=True),
    ),
    "slow-start": (
        Sign("Failed to start worker process.  Restarting", retries=True),
        Sign("The current node timed out during startup", final=True),
        Sign("The current node has not been updated within", final=True),
        Sign("Timed out waiting for file"),
    ),
    "wrong-interface": (
        Sign("is not a valid network interface"),
        Sign("doesn't have an IPv4 address"),
        Sign("Cannot assign requested address"),
        Sign("psutil.net_if_addrs()[ifname]", weak=True),  # the KeyError of an older Dask
        # With no route to the scheduler. The look-up of a public address fails harmlessly.
        Sign("defaulting to '127.", r"for reaching '(?!8\.8\.8\.8|2001:4860:)", weak=True),
    ),
    "port-in-use": (
        *saying("Address already in use", "address already in use", "Address in use"),
        Sign("is trying to use a port number", final=True),
        Sign("Could not start ", r"Could not start (?:Worker|Nanny) on host .* with port"),
        Sign("Not enough ports in range"),
        Sign("No available ports", after_join=True),
        Sign("Failed to start the grpc server"),
    ),
    "heartbeat-lost": (
        Sign("mistakenly been marked as dead", final=True),
        Sign("GCS consider this node to be dead", final=True),
        *saying("has been marked dead because the detector", "Worker failed to heartbeat"),
        Sign("Reason: check-worker-ttl", retries=True),
    ),
    "scheduler-lost": (
        Sign("Connection to scheduler broken", "Reconnecting", retries=True),
        Sign("Connection to scheduler broken", final=True),
        Sign("scheduler-connection-broken", final=True),
        *saying("Heartbeat to scheduler failed", "Failed to communicate with scheduler during"),
        Sign("GCS is not backed by a DB and restarted", final=True),
        Sign("Unexpected peer disconnect", rf"{_R_ERROR}Unexpected peer disconnect$"),  # clustermq
    ),
    "scheduler-unreachable": (
        Sign("Unable to connect to GCS", retries=True),
        Sign("Failed to connect to GCS within", final=True),
        Sign("Failed to connect to GCS", retries=True),
        *saying(
            "Failed to get cluster ID from GCS", "Timed out while waiting for GCS", retries=True
        ),
        *saying("Could not read 'session_name' from GCS", "Could not read 'temp_dir' from GCS"),
        *saying("Unable to connect to Redis", "Failed to connect to Ray cluster at"),
        Sign("Still waiting for GCS to be ready", retries=True),  # KubeRay's first container
        *saying("Timed out trying to connect", "Timed out during handshake while connecting"),
        Sign("No route to host", r"Error|ERROR"),
        Sign("Network is unreachable", r"^[\w.]*Error"),
        Sign("ConnectionRefusedError"),
        Sign(" | ", _NNG_NO_ANSWER),
        Sign("sync with dispatcher", "timed out|failed"),
        Sign(
            "Connection failed after ", rf"{_R_ERROR}Connection failed after \d+ ms$"
        ),  # clustermq
    ),
}

# Only these parts of a line say that it is about the scheduler, when a registered worker logs it.
ABOUT_THE_HEAD = ("GCS", "Redis")
