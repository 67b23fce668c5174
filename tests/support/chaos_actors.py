"""The actors of the chaos test. Each is a step that is repeated, on a thread of its own, until the
run is over. It is given the Chaos, a Client and a source of chance."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time

from harness import GIB, GPUCTL, CallError, environment, gpu, machine, uuid

GPUS = 8
READERS, LESSEES, BATCH = 3, 8, 400
SHARE_BYTES, SHARES_PER_GPU = 30 * GIB, 2
DAY = 86400
# The manual's bound, and the grants that may be on their way when a request arrives.
OVERTAKE_LIMIT = 64 + LESSEES

QUERIES = 12 * [("Free", {"count": 2})] + 2 * [("Status", {}), ("List", {"fields": ["state"]})] + [
    ("Health", {})]
COSTLY_QUERIES = [("List", {}), ("Metrics", {}), ("Leases", {}), ("Leases", {"since_s": 1}),
                  ("Events", {"limit": 5}), ("History", {"limit": 5})]
MISTAKES = [("Nonsense", {}), ("Free", {"count": "two"}), ("Release", {"id": "none"})]
QUERIES, COSTLY_QUERIES, MISTAKES = (
    [json.dumps({"method": f"io.gpuctl.{method}", "parameters": parameters}).encode() + b"\0"
     for method, parameters in calls] for calls in (QUERIES, COSTLY_QUERIES, MISTAKES))

GPU_FAULTS = [
    {"processes": [{"pid": 1, "type": "compute", "memory_bytes": GIB}], "memory_used_bytes": GIB},
    {"faults": {"*": "GPU_IS_LOST"}},
    {"faults": {"nvmlDeviceGetMemoryInfo": "hang"}},
    {"faults": {"nvmlDeviceGetMemoryInfo": "crash"}},
    {"faults": {"nvmlDeviceGetComputeRunningProcesses": "UNKNOWN"}},
    {"faults": {"cuda": "hang"}},
    {"faults": {"cuda": "crash"}},
    {"faults": {"memory": "corrupt"}},
    {"xids": [31, 79]},
]

FORKER = """
import os, sys, gpuctl
try:
    held = gpuctl.lease(wait_s=1)
except gpuctl.Error:
    sys.exit()
with held as lease:
    if os.fork() == 0:
        sys.exit()
    os.wait()
    print(lease.id, flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def new_key(chance):
    return f"{chance.getrandbits(64):x}"


def read(chaos, client, chance):
    """Sends a batch of queries ahead of their replies."""
    began = time.monotonic()
    calls = [*chance.choices(QUERIES, k=BATCH - 4), *chance.sample(COSTLY_QUERIES, 3),
             chance.choice(MISTAKES)]
    try:
        connection = client.connect()
        connection.socket.sendall(b"".join(calls))
        received = bytearray()
        while received.count(0) < len(calls):
            if not (more := connection.socket.recv(1 << 20)):
                raise ConnectionError
            received += more
        *sound, mistaken, _ = received.split(b"\0")
        assert mistaken.startswith(b'{"error"')
        assert all(CallError(json.loads(reply)).name in chaos.EXCUSES
                   for reply in sound if reply.startswith(b'{"error"'))
        chaos.count("requests", len(calls))
    except ConnectionError:
        client.lost()
    client.close()
    chaos.over.wait(began + BATCH * READERS / chaos.rate - time.monotonic())


def lease(chaos, client, chance):
    asked = chance.choice([{}, {}, {"count": 2}, {"count": 4}, {"share_bytes": SHARE_BYTES},
                           {"uuids": [uuid(chance.randrange(GPUS))]}])
    asked.update(key=new_key(chance), wait_s=chance.choice([0, 0.1, 0.5]))
    term = chance.choice(["caller", "caller", "time", "job"])
    with contextlib.ExitStack() as stack:
        if term == "job":
            job = stack.enter_context(subprocess.Popen(["sleep", "600"]))
            stack.callback(job.kill)
            asked["pid"] = job.pid
        elif term == "time":
            asked["duration_s"] = 600
        patient = chaos.patient
        if not (reply := client.call("Acquire", **asked)):
            return chaos.pause(chance, 0.05)
        lease = reply["lease"]
        if lease["state"] == "ended" and client.repeated and not lease["granted_at"]:
            return
        assert len(lease["uuids"]) == asked.get("count", 1), lease
        if patient is not None and not lease["share_bytes"]:
            patient.append(lease["id"])
        with chaos.holding(lease):
            chaos.pause(chance, chance.choice([0.01, 0.01, 0.1, 1]))
            if term == "time":
                client.call("Renew", id=lease["id"], duration_s=600)
            chaos.confirm(client, lease)
        if term != "job":
            chaos.release(client, lease)


def notebook(chaos, client, chance):
    """Keeps a share for a long time, under which a sweep once passed every larger request."""
    reply = client.call("Acquire", share_bytes=SHARE_BYTES, key=new_key(chance), wait_s=1)
    if not reply or reply["lease"]["state"] != "held":
        return chaos.pause(chance, 0.3)
    with chaos.holding(reply["lease"]):
        chaos.pause(chance, 30)
        chaos.confirm(client, reply["lease"])
    chaos.release(client, reply["lease"])


def wait_patiently(chaos, client, chance):
    """Asks for half of the node, and counts the later requests that are served first."""
    asked = {"count": GPUS // 2, "key": new_key(chance), "wait_s": 20}
    overtakers = []
    try:
        connection = client.connect()
        connection.send("Acquire", more=True, **asked)
        connection.receive()
        chaos.patient = overtakers
    except ConnectionError:
        client.lost()
    except CallError as error:
        assert error.name in chaos.EXCUSES
    # A second connection takes up the wait, and the first keeps the request's place until then.
    with contextlib.closing(type(client)(chaos)) as second:
        reply = second.call("Acquire", repeated=True, **asked)
    chaos.patient = None
    client.close()  # its unread copy of the grant would pass for the next call's reply
    assert len(overtakers) <= OVERTAKE_LIMIT, f"a starved waiter: {len(overtakers)} overtook it"
    if reply and reply["lease"]["state"] == "held":
        with chaos.holding(reply["lease"]):
            chaos.count("patient waits")
        chaos.release(client, reply["lease"])
    chaos.pause(chance, 2)


@contextlib.contextmanager
def started(chaos, command, **variables):
    """A process that prints the id of its lease once it has one, and ends with its input."""
    env = environment(GPUCTL_SOCKET=chaos.daemon.socket, **variables)
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def find_lease(client, **members):
    return next((lease for lease in client.call("Leases")["leases"]
                 if members.items() <= lease.items()), None)


def soon(chaos, condition):
    deadline = time.monotonic() + 1
    while not (value := condition()) and time.monotonic() < deadline:
        chaos.over.wait(0.02)
    return value


def suspend(chaos, client, chance):
    """Suspends a waiting `run`, lets it be granted, takes the lease away, and wakes it."""
    chaos.pause(chance, 2)
    parent = client.call("Acquire", key=new_key(chance), wait_s=1)
    if not parent or (parent := parent["lease"])["state"] != "held":
        return
    blocker = client.call("Acquire", parent=parent["id"], key=new_key(chance))
    if blocker and blocker["lease"]["state"] == "held":
        command = [GPUCTL, "run", "--", "sh", "-c", "echo $GPUCTL_LEASE; exec cat"]
        with started(chaos, command, GPUCTL_LEASE=parent["id"]) as run:
            waiting = soon(chaos, lambda: find_lease(client, pid=run.pid))
            run.send_signal(signal.SIGSTOP)
            chaos.release(client, blocker["lease"])
            if waiting and soon(chaos, lambda: find_lease(client, id=waiting["id"], state="held")):
                with contextlib.suppress(CallError):
                    client.call("Release", id=waiting["id"])
                time.sleep(1)  # a client may believe a grant that is younger than this
                run.send_signal(signal.SIGCONT)
                if select.select([run.stdout], [], [], 1)[0]:
                    assert run.stdout.readline().strip() != waiting["id"], \
                        f"a job started on a lease that had ended: {waiting}"
                    chaos.count("suspensions")
    chaos.release(client, parent)


def fork(chaos, client, chance):
    """A Python program's forked child exits, which must not end its parent's lease."""
    chaos.pause(chance, 4)
    with started(chaos, [sys.executable, "-c", FORKER],
                 PYTHONPATH=chaos.python_path) as program:
        if select.select([program.stdout], [], [], 5)[0] and (
                name := program.stdout.readline().strip()):
            assert find_lease(client, id=name, state="held"), f"a lost lease, after a fork: {name}"
            chaos.count("forks")


def step_clock(chaos, client, chance):
    chaos.pause(chance, 2)
    fresh = chaos.daemon.directory / "new step"
    fresh.symlink_to(str(chance.randint(-2 * DAY, 2 * DAY)))
    fresh.replace(chaos.daemon.directory / "step")
    chaos.count("clock steps")


def abandon(chaos, client, chance):
    method, parameters = chance.choice([
        ("Acquire", {"count": 3, "wait_s": -1, "duration_s": 0.05}),
        ("Check", {"uuids": [uuid(chance.randrange(GPUS))]}),
        ("Events", {}), ("Watch", {})])
    with contextlib.suppress(ConnectionError):
        client.connect().send(method, more=True, **parameters)
        chaos.pause(chance, 0.05)
    client.close()
    chaos.pause(chance, 0.3)


def watch(chaos, client, chance):
    connection = client.connect()
    try:
        connection.send("Watch", more=True)
        sequence = connection.receive()["sequence"]
        connection.socket.settimeout(0.1)
        for _ in range(chance.randrange(1000)):
            sequence += 1
            assert connection.receive()["event"]["sequence"] == sequence, "a missed event"
            chaos.count("events")
    except ConnectionError:
        client.lost()
    except socket.timeout:
        pass
    client.close()


def benchmark(chaos, client, chance):
    if client.call("Bench", uuids=[uuid(chance.randrange(GPUS))], tests=["vector_add"]):
        chaos.count("benchmarks")
    chaos.pause(chance, 2)


def administer(chaos, client, chance):
    chaos.pause(chance)
    if chance.random() < 0.1:
        client.call("Detach")
        client.call("Attach")
    client.call("Drain", uuids=[uuid(chance.randrange(GPUS))], reason="chaos")
    chaos.pause(chance, 0.3)
    client.call("Resume", uuids=[uuid(index) for index in range(GPUS)])


def break_driver(chaos, client, chance):
    victim, fault = chance.randrange(GPUS), chance.choice(GPU_FAULTS)
    node = {"faults": {"nvmlInit": "DRIVER_NOT_LOADED"}} if chance.random() < 0.1 else {}
    chaos.replace_machine(machine(
        [gpu(index, **(fault if index == victim else {})) for index in range(GPUS)], **node))
    chaos.count("driver faults")
    chaos.pause(chance, 2)
    chaos.replace_machine(machine(GPUS))
    chaos.pause(chance, 2)


def unplug(chaos, client, chance):
    """A GPU leaves, or all of them change places."""
    chaos.pause(chance, 6)
    chaos.replace_machine(machine([gpu(index) for index in
                                   chance.sample(range(GPUS), GPUS - chance.randrange(2))]))
    chaos.count("GPUs moved")
    chaos.pause(chance)
    chaos.replace_machine(machine(GPUS))


def kill(chaos, client, chance):
    chaos.pause(chance, 2)
    helper = chance.choice(client.call("Status")["helpers"])["pid"]
    if helper and chance.random() < 0.5:
        with contextlib.suppress(ProcessLookupError):
            os.kill(helper, signal.SIGKILL)
            chaos.count("helper kills")
    with chaos.restarting:
        if chaos.killing:
            chaos.life += 1
            chaos.restart_daemon(chance.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
        else:
            chaos.daemon.process.send_signal(signal.SIGHUP)


ACTORS = [*[read] * READERS, *[lease] * LESSEES, notebook, wait_patiently, suspend, fork,
          step_clock, abandon, watch, benchmark, administer, break_driver, unplug, kill]
