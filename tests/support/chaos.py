"""Mixed clients against one daemon, while its driver fails and its processes are killed.

    /usr/bin/python3 tests/support/chaos.py --seconds 1800 --seed 1

The seed fixes each actor's choices, though not how they interleave. The daemon is killed again and
again in the first part of a run; in the rest one daemon lives on, so that a leak would show.
GPUCTL_BUILD and GPUCTL_PYTHON name the build and the Python module of another release to try.
"""

import argparse
import collections
import contextlib
import os
import random
import statistics
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import usage
from chaos_actors import ACTORS, GPUS, SHARES_PER_GPU
from harness import (BUILD, MIB, PATIENCE_S, ROOT, CallError, Daemon, environment, machine, uuid,
                     wait_for)

KILLING_PART = 0.4
# How far the heap may grow: in a run that gives the daemon's caches time to fill, and in any other.
LONG_RUN_S, LEVEL_BYTES, WARM_UP_BYTES = 900, MIB // 4, 3 * MIB


class Client:
    """A connection that is made again when the daemon has been killed, and only then."""

    def __init__(self, chaos):
        self.chaos = chaos
        self.connection = None
        self.life = None
        self.repeated = False

    def connect(self):
        with self.chaos.restarting:
            self.life = self.chaos.life
            self.connection = self.chaos.daemon.connect()
        return self.connection

    def close(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def lost(self):
        assert self.life != self.chaos.life, "a live daemon dropped a connection"
        self.close()

    def call(self, method, repeated=False, **parameters):
        """The reply, or None for an excusable error. `repeated` tells if it has been sent before,
        by the caller or from here."""
        self.repeated = repeated
        while True:
            try:
                self.chaos.count("requests")
                return (self.connection or self.connect()).call(method, **parameters)
            except ConnectionError:
                self.lost()
                self.repeated = True
            except CallError as error:
                if error.name not in Chaos.EXCUSES:
                    raise
                # The daemon before this one may have granted it, which only a repeat can tell.
                if not (self.repeated and "key" in parameters and error.name == "NoDriver"):
                    return None
                time.sleep(0.05)


class Chaos:
    # What a sound request may meet on a node in this state.
    EXCUSES = {"NoDriver", "NoneFree", "NeverFits", "NoSuchDevice"}

    def __init__(self, daemon, seed, rate=1000, pause_s=1.0):
        """`rate` is the queries a second; `pause_s` is about the time between two blows."""
        self.daemon, self.seed, self.rate, self.pause_s = daemon, seed, rate, pause_s
        self.lock, self.restarting = threading.Lock(), threading.Lock()
        self.over = threading.Event()
        self.life = 0
        self.killing = True
        self.counts = collections.Counter()
        self.holders = collections.defaultdict(dict)
        self.ids = set()
        self.memory = []
        self.patient = None  # while a large request waits, the later ones that have been served
        self.python_path = os.environ.get("GPUCTL_PYTHON", ROOT / "dist/python")

    def count(self, what, number=1):
        with self.lock:
            self.counts[what] += number

    def replace_machine(self, contents):
        with self.lock:
            self.daemon.replace_machine(contents)

    def pause(self, chance, scale=1.0):
        self.over.wait(chance.uniform(0, 2 * self.pause_s * scale))

    @contextlib.contextmanager
    def holding(self, lease):
        """From after a grant to before its end, so any overlap seen here is a real one."""
        with self.lock:
            assert lease["id"] not in self.ids, f"an id was used twice: {lease}"
            self.ids.add(lease["id"])
            for each in lease["uuids"]:
                others = list(self.holders[each].values())
                shared = all(one["share_bytes"] for one in [lease, *others])
                assert len(others) < (SHARES_PER_GPU if shared else 1), \
                    f"a double grant: {lease} and {others}"
                self.holders[each][lease["id"]] = lease
            self.counts["grants"] += 1
        yield
        with self.lock:
            for each in lease["uuids"]:
                del self.holders[each][lease["id"]]

    def confirm(self, client, lease):
        listed = {each["id"]: (each["state"], set(each["uuids"]))
                  for each in client.call("Leases")["leases"]}
        assert listed.get(lease["id"]) == ("held", set(lease["uuids"])), f"a lost lease: {lease}"

    def release(self, client, lease):
        try:
            client.call("Release", id=lease["id"])
        except CallError as error:
            assert error.name == "NoSuchLease" and client.repeated, f"a lost lease: {lease}"

    def restart_daemon(self, how):
        self.daemon.restart(how)
        self.count("daemon kills")

    def act(self, step, number):
        chance = random.Random(f"{self.seed} {number}")
        with contextlib.closing(Client(self)) as client:
            while not self.over.is_set():
                step(self, client, chance)

    def settle(self):
        """Waits until the node is whole and idle, and returns the daemon's descriptors then."""
        def is_whole(status):
            return (status["connections"] == 1 and status["held"] == status["waiting"] == 0
                    and all(helper["state"] == "ok" for helper in status["helpers"]))

        with self.daemon.connect() as admin:
            # A GPU that kept crashing the monitor is left out for minutes; this ends that.
            admin.call("Detach")
            admin.call("Attach")
            try:
                wait_for(lambda: is_whole(admin.call("Status")), 3 * PATIENCE_S)
            except AssertionError:
                raise AssertionError(f"the node did not recover: {admin.call('Status')} "
                                     f"{admin.call('Leases')}") from None
            admin.call("Resume", uuids=[uuid(index) for index in range(GPUS)])
            admin.call("Release", id=admin.call("Acquire", count=GPUS, wait_s=20)["lease"]["id"])
            assert admin.call("Status")["store_error"] is None
            return usage.descriptors(self.daemon.process.pid)

    def run(self, seconds, enough=lambda counts: True, requests=0):
        """Kills the daemon for its part of `seconds`, and for longer until `enough` holds. Then
        goes on for the rest of the time, and until it has made this many requests."""
        descriptors = self.settle()
        with ThreadPoolExecutor(len(ACTORS)) as pool:
            actors = [pool.submit(self.act, step, number)
                      for number, step in enumerate(ACTORS)]

            def carry_on(duration_s):
                for failed in wait(actors, duration_s, FIRST_EXCEPTION).done:
                    failed.result()
                return True

            try:
                carry_on(seconds * KILLING_PART)
                wait_for(lambda: carry_on(0) and enough(self.counts), 3 * PATIENCE_S)
                with self.restarting:
                    self.killing = False
                while len(self.memory) < 100 or self.counts["requests"] < requests:
                    carry_on(seconds * (1 - KILLING_PART) / 100)
                    self.memory.append(usage.memory(self.daemon.process.pid, "RssAnon"))
            finally:
                self.over.set()
        carry_on(0)
        wait_for(lambda: self.settle() <= descriptors)
        quarter = len(self.memory) // 4
        early = statistics.median(self.memory[quarter:2 * quarter])
        late = statistics.median(self.memory[3 * quarter:])
        growth_bytes = LEVEL_BYTES if seconds >= LONG_RUN_S else WARM_UP_BYTES
        assert usage.is_sanitized(self.daemon.process.pid) or late - early < growth_bytes, \
            f"memory grew from {early} to {late} bytes"
        return {**self.counts,
                "descriptors before": descriptors, "descriptors after": self.settle(),
                "heap KiB, second quarter": int(early) // 1024,
                "heap KiB, last quarter": int(late) // 1024}


def chaos_daemon():
    daemon = Daemon(machine(GPUS), startup_wait="1s", helper_timeout="2s", driver_timeout="3s",
                    test_timeout="2s", history_size="4M")
    daemon.popen["env"] = environment(
        LD_PRELOAD=BUILD / "tests/stepped_clock.so", STEPPED_WALL=daemon.directory / "step",
        ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
    return daemon


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, default=1000, help="queries a second")
    parser.add_argument("--requests", type=int, default=0, help="go on until this many are made")
    arguments = parser.parse_args()
    began = time.monotonic()
    with chaos_daemon() as daemon:
        chaos = Chaos(daemon, arguments.seed, arguments.rate)
        try:
            figures = chaos.run(arguments.seconds, requests=arguments.requests)
        except Exception:
            print(daemon.log()[-8000:], dict(chaos.counts), chaos.memory, sep="\n")
            raise
    print(f"{time.monotonic() - began:.0f} s on {GPUS} simulated GPUs, seed {arguments.seed}")
    for name, value in sorted(figures.items()):
        print(f"{value:>10}  {name}")


if __name__ == "__main__":
    main()
