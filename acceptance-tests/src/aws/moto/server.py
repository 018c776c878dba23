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
from moto.ec2.responses.launch_templates import LaunchTemplates
from moto.iam.access_control import IAMPolicyStatement, PermissionResult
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


@autoscaling.corrects(IAMPolicyStatement)
def is_action_permitted(self: Any, *request: Any, **more: Any) -> Any:
    """Moto denies whenever a condition does not hold. Loopback stands for TLS here."""
    if self._statement.get("Condition") == {"Bool": {"aws:SecureTransport": "false"}}:
        return PermissionResult.NEUTRAL
    return autoscaling.MOTOS["is_action_permitted"](self, *request, **more)


@autoscaling.corrects(DomainDispatcherApplication)
def infer_service_region_host(self: Any, environ: WSGIEnvironment, path: str) -> Any:
    """Moto takes every unsigned request for a discovery document as one to Cognito."""
    if "HTTP_AUTHORIZATION" not in environ and "/.well-known/" in path:
        return "s3.eu-west-1.amazonaws.com"
    return autoscaling.MOTOS["infer_service_region_host"](self, environ, path)


@autoscaling.corrects(LaunchTemplates)
def describe_launch_templates(self: Any) -> Any:
    """Moto shows the tags with which a template was created."""
    for template in self.ec2_backend.launch_templates.values():
        template.tags = template.get_tags()
    return autoscaling.MOTOS["describe_launch_templates"](self)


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
