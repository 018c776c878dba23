"""Listens on a free loopback port, prints it, and forks a new moto for each connection.

Loading moto takes seconds, and a fork takes none. The connection gets the port of its moto, which
ends when the connection is closed.

An access key of twelve digits is of that account. Paths under /rig/ are the rig's own.
"""

import gc
import json
import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterable
from typing import Any, NoReturn
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.autoscaling.models import autoscaling_backends
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.responses import BaseResponse
from moto.ec2.models import ec2_backends
from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

import autoscaling

MOTO = DomainDispatcherApplication(create_backend_app)
# Moto's models are not safe for threads.
TURN = threading.Lock()


@autoscaling.corrects(BaseResponse)
def get_current_account(self: Any) -> str:
    key = re.search(r"Credential=(\d{12})/", self.headers.get("Authorization", ""))
    return str(key[1] if key else autoscaling.MOTOS["get_current_account"](self))


def answer_rig(request: Request) -> object:
    backend = autoscaling_backends[request.args["account"]][request.args["region"]]
    if request.path == "/rig/instances":
        return autoscaling.all_instances(backend)
    group = backend.autoscaling_groups[request.args["group"]]
    match request.path:
        case "/rig/lag":
            autoscaling.set_lag(group, int(request.args["value"]))
        case "/rig/shortage":
            autoscaling.set_shortage(group, request.args["value"] == "true")
        case "/rig/age":
            autoscaling.age(group)
        case "/rig/churn":
            for number in range(int(request.args["value"])):
                autoscaling.record(group, f"Terminating EC2 instance: i-{number:017x}")
        case "/rig/forget":
            autoscaling.history(group).activities.clear()
        case unknown:
            raise LookupError(unknown)
    return None


def application(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    with TURN:
        if environ["PATH_INFO"].startswith("/rig/"):
            return Response(json.dumps(answer_rig(Request(environ))))(environ, start)
        return list(MOTO(environ, start))


def serve(lease: socket.socket) -> NoReturn:
    server = make_server(
        "127.0.0.1", 0, application, threaded=True, request_handler=MotoRequestHandler
    )
    threading.Thread(target=server.serve_forever).start()
    try:
        lease.sendall(server.server_port.to_bytes(2))
        lease.recv(1)
    finally:
        os._exit(0)


def main() -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    for service in ("autoscaling", "ec2"):
        create_backend_app(service)
    _ = ec2_backends[DEFAULT_ACCOUNT_ID]["eu-west-1"]
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"port {listener.getsockname()[1]}", flush=True)
    while True:
        with listener.accept()[0] as lease:
            if os.fork() == 0:
                serve(lease)


if __name__ == "__main__":
    main()
