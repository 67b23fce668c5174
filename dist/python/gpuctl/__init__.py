"""Find, lease and watch the GPUs of a node that runs gpuctld.

    with gpuctl.lease(2, min_memory_bytes=40 * gpuctl.GIB):
        subprocess.run(["python", "train.py"], check=True)

Each call opens its own connection, so threads and forks need no care. `socket` is the daemon's
socket: by default $GPUCTL_SOCKET, then /run/gpuctl/gpuctl.sock.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import secrets
import time
from socket import AF_UNIX, MSG_NOSIGNAL, socket as Socket
from typing import Any, Generator, Iterable, List, Literal, Union

__all__ = [
    "GIB", "MIB", "Error", "InvalidParameter", "Lease", "LimitExceeded", "NeverFits", "NoDaemon",
    "NoDriver", "NoSuchDevice", "NoSuchLease", "NoneFree", "PermissionDenied", "Record", "call",
    "free", "lease", "list", "watch",
]
__version__ = "1.0.0"

MIB = 1 << 20
GIB = 1 << 30

Record = dict[str, Any]  # a JSON object from the daemon, with the protocol's own names
_Path = Union[str, "os.PathLike[str]", None]
_Prefer = Literal["compute", "memory", "clock", "capability", "smallest"]

_RESTART_PATIENCE_S = 60  # how long a waiter outlasts a daemon that has gone
_RETRY_PAUSE_S = 0.1


class Error(Exception):
    """Any failure. Its text says what failed and what to do."""


class NoDaemon(Error):
    """The daemon cannot be reached, or went away before it answered."""


class NoDriver(Error):
    """The daemon runs, but the GPU driver does not work."""


class NoneFree(Error):
    """The request could be met later, but not within its wait."""


class NeverFits(Error):
    """This node, or the part of it that the caller can see, could never meet the request."""


class NoSuchDevice(Error):
    """No GPU has that UUID."""


class NoSuchLease(Error):
    """The lease is unknown, or has ended."""


class PermissionDenied(Error):
    """The lease, the process or the action is not the caller's."""


class LimitExceeded(Error):
    """The request passes one of the node's limits for a user."""


class InvalidParameter(Error, ValueError):
    """A parameter is unknown, or has a wrong type or value."""


_ERRORS = {kind.__name__: kind for kind in Error.__subclasses__()}


def _socket_path(socket: _Path) -> str:
    return os.fspath(socket or os.environ.get("GPUCTL_SOCKET") or "/run/gpuctl/gpuctl.sock")


def _parameters(message: bytes) -> Record:
    reply = json.loads(message)
    parameters: Record = reply.get("parameters", {})
    if "error" in reply:
        kind = _ERRORS.get(reply["error"].rpartition(".")[2], Error)
        raise kind(parameters.get("message") or f"{reply['error']}: {parameters}")
    return parameters


def _replies(socket: _Path, method: str, parameters: Record,
             more: bool = False) -> Generator[Record, None, None]:
    """Makes a call and yields its replies. Closing the generator cancels the call."""
    path = _socket_path(socket)
    given = {name: value for name, value in parameters.items() if value is not None}
    request = json.dumps({"method": method if "." in method else f"io.gpuctl.{method}",
                          "parameters": given, "more": more})
    with Socket(AF_UNIX) as connection:
        try:
            connection.connect(path)
            # A daemon that refuses the connection or the request says why before it closes.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(request.encode() + b"\0", MSG_NOSIGNAL)
            rest = b""
            while received := connection.recv(1 << 18):
                *messages, rest = (rest + received).split(b"\0")
                yield from map(_parameters, messages)
        except OSError as error:
            if error.errno is None:  # not the socket's: a signal handler's TimeoutError, say
                raise
            raise NoDaemon(f"cannot reach gpuctld at {path}: {error.strerror}") from error
    raise NoDaemon(f"gpuctld at {path} closed the connection")


def call(method: str, *, socket: _Path = None, **parameters: Any) -> Record:
    """Calls any method, such as call("Health", expect=8), and returns its reply."""
    with contextlib.closing(_replies(socket, method, parameters)) as replies:
        return next(replies)


def list(fields: Iterable[str] | None = None, *, socket: _Path = None) -> List[Record]:
    """Every GPU and MIG instance, with all fields or those named. An unknown value is None."""
    devices: List[Record] = call("List", socket=socket, fields=_strings(fields))["devices"]
    return devices


def watch(*, socket: _Path = None) -> Generator[Record, None, None]:
    """Yields the state now (node, devices, leases, sequence), then {"event": ...} for each event.

    Raises NoDaemon when the daemon stops; watch again for a fresh state.
    """
    return _replies(socket, "Watch", {}, more=True)


def _strings(values: Iterable[str] | None) -> List[str] | None:
    if isinstance(values, str):
        return [values]
    return None if values is None else [*values]


class _View:
    """The node as this process's CUDA sees it."""

    def __init__(self, socket: _Path) -> None:
        reply = call("List", socket=socket, fields=[
            "uuid", "minor", "pci_bus_id", "cuda_ordinal", "parent_uuid", "mig_mode", "lost"])
        self.devices: List[Record] = [each for each in reply["devices"] if each["uuid"]]
        # The whole GPUs that this process may open, in PCI order.
        self.gpus = sorted(
            (each for each in reply["devices"]
             if not each["parent_uuid"] and (reply.get("simulated") or self._may_open(each))),
            key=lambda each: each["pci_bus_id"] or "")
        self.numbers_are_safe = not any(
            gpu["lost"] or gpu["mig_mode"] or (not gpu["pci_bus_id"] and len(self.gpus) > 1)
            for gpu in self.gpus)

    @staticmethod
    def _may_open(gpu: Record) -> bool:
        return gpu["minor"] is None or os.access(f"/dev/nvidia{gpu['minor']}", os.R_OK | os.W_OK)

    def _within(self, uuids: List[str]) -> List[str]:
        """Those devices and their MIG instances."""
        return [each["uuid"] for each in self.devices
                if each["uuid"] in uuids or (each["parent_uuid"] or "") in uuids]

    def _named(self, variable: str) -> List[str]:
        """Reads CUDA_VISIBLE_DEVICES. The first entry decides between numbers and UUIDs, a bad
        entry ends the list, and a repeat empties it."""
        numbered = [gpu for gpu in self.gpus if not gpu["lost"]]
        if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            numbered.sort(key=lambda gpu: (gpu["cuda_ordinal"] is None, gpu["cuda_ordinal"]))
        accessible = self._within([gpu["uuid"] for gpu in numbered])
        entries = [entry.strip().lower() for entry in variable.split(",")]
        named: List[str] = []
        for entry in entries:
            if entries[0].startswith(("gpu-", "mig-")):
                found = [uuid for uuid in accessible
                         if len(entry) > len("gpu-") and uuid.lower().startswith(entry)]
            else:
                number = re.match(r"\+?[0-9]+", entry)
                found = [gpu["uuid"] for gpu in numbered[int(number[0]):][:1]] if number else []
            if len(found) != 1:
                break
            if found[0] in named:
                return []
            named += found
        return named

    def _variable(self) -> str | None:
        """CUDA_VISIBLE_DEVICES. The numbers that a lease set point elsewhere once a GPU is lost;
        its UUIDs do not."""
        variable = os.environ.get("CUDA_VISIBLE_DEVICES")
        numbered = variable and variable[0].isdigit()
        if numbered and "GPUCTL_LEASE" in os.environ and any(gpu["lost"] for gpu in self.gpus):
            return os.environ.get("GPUCTL_UUIDS", variable)
        return variable

    def narrow(self, uuids: List[str] | None) -> List[str] | None:
        """Those of `uuids`, or of all devices, that this process can see. None is no restriction.
        A UUID that the node lacks is kept, for the daemon to name in its error."""
        variable = self._variable()
        seen = self._within([gpu["uuid"] for gpu in self.gpus] if variable is None
                            else self._named(variable))
        hidden = {each["uuid"].lower() for each in self.devices if each["uuid"] not in seen}
        if uuids is None:
            return seen if hidden else None
        return [uuid for uuid in uuids if uuid.lower() not in hidden]

    def variables(self, held: Record, ids: str) -> dict[str, str]:
        uuids = ",".join(held["uuids"])
        variables = {"GPUCTL_LEASE": held["id"], "GPUCTL_UUIDS": uuids,
                     "CUDA_VISIBLE_DEVICES": uuids}
        order = [gpu["uuid"] for gpu in self.gpus]
        if ids == "index" and self.numbers_are_safe and {*held["uuids"]} <= {*order}:
            numbers = (str(order.index(uuid)) for uuid in held["uuids"])
            variables.update(CUDA_VISIBLE_DEVICES=",".join(numbers), CUDA_DEVICE_ORDER="PCI_BUS_ID")
        return variables


def free(count: int | None = None, *, min_memory_bytes: int | None = None,
         min_compute_capability: str | None = None, name: str | None = None,
         uuids: Iterable[str] | None = None, prefer: _Prefer | None = None,
         socket: _Path = None) -> List[str]:
    """The UUIDs of the free GPUs that match and that this process can see, best first: `count` of
    them, or all. Empty where too few are free. Reserves nothing."""
    among = _View(socket).narrow(_strings(uuids))
    if among == []:
        return []
    reply = call("Free", socket=socket, count=count, min_memory_bytes=min_memory_bytes, name=name,
                 min_compute_capability=min_compute_capability, uuids=among, prefer=prefer)
    return [choice["uuid"] for choice in reply["devices"]]


class Lease:
    """GPUs that are held; lease() makes one.

    `env` has the variables that put a program on them. As a context manager it sets those in
    os.environ, and at the end restores them and releases the lease, unless it was handed over.
    Threads share os.environ: there, pass `env` to the job and call release().
    """

    def __init__(self, record: Record, env: dict[str, str], socket: str) -> None:
        self.record = record
        self.id: str = record["id"]
        self.uuids: List[str] = record["uuids"]
        self.env = env
        self._socket = socket
        self._handed_over = False
        self._replaced: dict[str, str | None] = {}

    def __repr__(self) -> str:
        return f"<gpuctl.Lease {self.id} of {','.join(self.uuids)}>"

    def _call(self, method: str, **parameters: Any) -> Record:
        """Releasing and renewing are safe to repeat, so they outlast a restart of the daemon."""
        deadline = time.monotonic() + _RESTART_PATIENCE_S
        while True:
            try:
                return call(method, socket=self._socket, id=self.id, **parameters)
            except NoDaemon:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_PAUSE_S)

    def renew(self, duration_s: float) -> None:
        """Makes it last for this long from now."""
        self.record = self._call("Renew", duration_s=duration_s)["lease"]

    def hand_over(self, pid: int) -> None:
        """Makes it last for as long as that process lives, whatever becomes of this one."""
        self.record = self._call("Renew", pid=pid)["lease"]
        self._handed_over = True

    def release(self) -> None:
        """Ends it, if it has not ended."""
        with contextlib.suppress(NoSuchLease):
            self._call("Release")

    def __enter__(self) -> Lease:
        self._replaced = {name: os.environ.get(name) for name in self.env}
        os.environ.update(self.env)
        return self

    def __exit__(self, *_: object) -> None:
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if not self._handed_over:
            self.release()


def _acquire(socket: str, request: Record, wait_s: float | None) -> Record:
    """Waits for the lease. After a restart of the daemon, the key takes up the same wait."""
    began = answered = time.monotonic()
    left = -1 if wait_s is None else wait_s
    while True:
        record = None
        try:
            with contextlib.closing(_replies(socket, "Acquire", {**request, "wait_s": left},
                                             more=True)) as replies:
                while not record or record["state"] == "waiting":
                    record = next(replies)["lease"]
            break
        except (NoDaemon, NoDriver):  # one that has just started may not have its driver yet
            if record:
                answered = time.monotonic()
            if time.monotonic() > answered + _RESTART_PATIENCE_S:
                raise
        time.sleep(_RETRY_PAUSE_S)
        if wait_s is not None and wait_s > 0:
            left = max(0, began + wait_s - time.monotonic())
    if record["state"] != "held":
        raise NoSuchLease(f"lease {record['id']} has ended: {record['end_reason']}")
    held: Record = record
    return held


def lease(count: int | None = None, *, min_memory_bytes: int | None = None,
          min_compute_capability: str | None = None, name: str | None = None,
          uuids: Iterable[str] | None = None, prefer: _Prefer | None = None,
          wait_s: float | None = None, pid: int | None = None, duration_s: float | None = None,
          share_bytes: int | None = None, label: str | None = None, key: str | None = None,
          allow_busy: bool = False, ids: Literal["index", "uuid"] = "index",
          socket: _Path = None) -> Lease:
    """Leases one GPU that this process can see, or `count`, or all of `uuids`.

    Waits for `wait_s`, by default for ever, then raises NoneFree. The lease lasts as long as this
    process, or as `pid`, or for `duration_s`. Under $GPUCTL_LEASE it is that lease's child. A
    repeat of `key` gives the same lease. `ids` is what CUDA_VISIBLE_DEVICES should hold.
    """
    if ids not in ("index", "uuid"):
        raise InvalidParameter(f"ids is 'index' or 'uuid', not {ids!r}")
    path = _socket_path(socket)
    view = _View(path)
    named = _strings(uuids)
    among = view.narrow(named)
    if count is None:
        count = len({uuid.lower() for uuid in named}) if named else 1
    if among is not None and among != named and len(among) < count:
        raise NeverFits(f"this process can see {len(among)} of those GPUs and asks for {count}; "
                        "look at CUDA_VISIBLE_DEVICES and its access to /dev/nvidia*")
    held = _acquire(path, {
        "count": count, "min_memory_bytes": min_memory_bytes, "name": name, "uuids": among,
        "min_compute_capability": min_compute_capability, "prefer": prefer, "pid": pid,
        "duration_s": duration_s, "share_bytes": share_bytes, "label": label,
        "key": key or secrets.token_hex(16), "allow_busy": allow_busy,
        "parent": os.environ.get("GPUCTL_LEASE") or None,
    }, wait_s)
    # A GPU lost during the wait shifts CUDA's numbers. Without an answer the old view serves.
    with contextlib.suppress(Error):
        view = _View(path)
    return Lease(held, view.variables(held, ids), path)
