"""Failures between a worker and its scheduler. A line counts for the first cause that it fits."""

from scalewatch.analysis.causes.messages.pattern import LogPattern, LogPatterns, saying

_REGISTRATION = r"(?:add_worker|heartbeat_worker|add_nanny|register_nanny|handle_\w+)\(\)"
_NANNY_REGISTRATION = r"\(closed\) (?:Nanny->Scheduler|ConnectionPool\.register_nanny)"
_OWN_MODULE = r"on <module '(?:dask|distributed|cloudpickle|ray)\b"
_R_ERROR = r"^(?:Error[^:]*: | +)"  # a long call pushes the message on to the next line
# An errorValue is a result that a task printed, and not the daemon's own failure.
_NNG_NO_ANSWER = r"(?<!' int )\b\d\d? \| (?:Timed out|Connection refused|Destination unreachable)"

PATTERNS: LogPatterns = {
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
        LogPattern("_ALERT_", r"(?:TLSV1|TLSV13|SSLV3)_ALERT_"),
        *saying("encryption required by Dask configuration", "TLS handshake failed"),
        *saying("No match found for server name"),
        LogPattern("is not in peer certificate"),
        LogPattern("ssl.SSLError", "PEM lib|NO_SHARED_CIPHER|UNSUPPORTED_PROTOCOL"),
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
        LogPattern("Version mismatch: The cluster was started with", final=True),
        LogPattern("unexpected keyword argument", _REGISTRATION, after_join=True),
        LogPattern("required keyword-only argument", _REGISTRATION, after_join=True),
        LogPattern("required positional argument", _REGISTRATION, after_join=True),
        LogPattern("unsupported pickle protocol", after_join=True),
        LogPattern("Can't get attribute", _OWN_MODULE, after_join=True),
        LogPattern("Your Dask versions may not be in sync", after_join=True),
        *saying("Ray version mismatch", "Failed to deserialize", "received extra data"),
        LogPattern("code() ", r"TypeError: code\(\) (?:takes|argument)", after_join=True),
        LogPattern("code expected at ", "TypeError", after_join=True),
        LogPattern(
            "KeyError: '", "'(?:pickle-protocol|worker-plugins|nanny-plugins|heartbeat-interval)'"
        ),
        LogPattern(
            "unused argument", r"\((?:tls|tlscert|asyncdial|autoexit|dispatcher|options_metrics) ="
        ),
        LogPattern("exceeds max_", r"exceeds max_\w+_len"),
        *saying("Python minor versions differ", "Client Ray installation incompatible"),
        LogPattern("cannot read workspace version"),
        LogPattern("is not an exported object", "namespace:(?:crew|mirai|nanonext)'", weak=True),
    ),
    "slow-start": (
        LogPattern("Failed to start worker process.  Restarting", retries=True),
        LogPattern("The current node timed out during startup", final=True),
        LogPattern("The current node has not been updated within", final=True),
        LogPattern("Timed out waiting for file"),
    ),
    "wrong-interface": (
        LogPattern("is not a valid network interface"),
        LogPattern("doesn't have an IPv4 address"),
        LogPattern("Cannot assign requested address"),
        LogPattern("psutil.net_if_addrs()[ifname]", weak=True),  # the KeyError of an older Dask
        # With no route to the scheduler. The look-up of a public address fails harmlessly.
        LogPattern("defaulting to '127.", r"for reaching '(?!8\.8\.8\.8|2001:4860:)", weak=True),
    ),
    "port-in-use": (
        *saying("Address already in use", "address already in use", "Address in use"),
        LogPattern("is trying to use a port number", final=True),
        LogPattern("Could not start ", r"Could not start (?:Worker|Nanny) on host .* with port"),
        LogPattern("Not enough ports in range"),
        LogPattern("No available ports", after_join=True),
        LogPattern("Failed to start the grpc server"),
    ),
    "heartbeat-lost": (
        LogPattern("mistakenly been marked as dead", final=True),
        LogPattern("GCS consider this node to be dead", final=True),
        *saying("has been marked dead because the detector", "Worker failed to heartbeat"),
        LogPattern("Reason: check-worker-ttl", retries=True),
    ),
    "scheduler-lost": (
        LogPattern("Connection to scheduler broken", "Reconnecting", retries=True, refusal=True),
        LogPattern("Connection to scheduler broken", final=True, refusal=True),
        LogPattern("scheduler-connection-broken", final=True, refusal=True),
        LogPattern("Heartbeat to scheduler failed", missed_heartbeat=True),
        LogPattern("Failed to communicate with scheduler during", missed_heartbeat=True),
        # The scheduler went while the nanny was registering, which it does on its own connection.
        LogPattern("(closed) ", _NANNY_REGISTRATION, final=True, refusal=True, after_close=True),
        LogPattern("GCS is not backed by a DB and restarted", final=True),
        LogPattern(
            "Unexpected peer disconnect", rf"{_R_ERROR}Unexpected peer disconnect$", refusal=True
        ),  # clustermq
    ),
    "scheduler-unreachable": (
        LogPattern("Unable to connect to GCS", retries=True),
        LogPattern("Failed to connect to GCS within", final=True),
        LogPattern("Failed to connect to GCS", retries=True),
        *saying(
            "Failed to get cluster ID from GCS", "Timed out while waiting for GCS", retries=True
        ),
        *saying("Could not read 'session_name' from GCS", "Could not read 'temp_dir' from GCS"),
        *saying("Unable to connect to Redis", "Failed to connect to Ray cluster at"),
        LogPattern("Still waiting for GCS to be ready", retries=True),  # KubeRay's first container
        *saying("Timed out trying to connect", "Timed out during handshake while connecting"),
        LogPattern("No route to host", r"Error|ERROR"),
        LogPattern("Network is unreachable", r"^[\w.]*Error"),
        LogPattern("ConnectionRefusedError", refusal=True),
        LogPattern(" | Connection refused", _NNG_NO_ANSWER, refusal=True),
        LogPattern(" | ", _NNG_NO_ANSWER),
        LogPattern("sync with dispatcher", "timed out|failed"),
        LogPattern(
            "Connection failed after ", rf"{_R_ERROR}Connection failed after \d+ ms$"
        ),  # clustermq
    ),
}

# Only these parts of a line say that it is about the scheduler, when a registered worker logs it.
ABOUT_THE_HEAD = ("GCS", "Redis")
