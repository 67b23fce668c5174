"""Real CUDA processes, and the daemon's own footprint."""

import contextlib
import os
import pwd
import subprocess
import time
from pathlib import Path

import pytest
from gpu import smi
from gpu.tools import assert_ran, await_state, device, program
from harness import GIB, MIB, PATIENCE_S, environment, wait_for


@pytest.fixture
def occupy(idle_gpu):
    def run(size, uid=os.getuid()):
        job = stack.enter_context(subprocess.Popen(
            program("occupy.py", size, uid), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env=environment(CUDA_VISIBLE_DEVICES=idle_gpu)))
        stack.callback(job.kill)
        return job

    with contextlib.ExitStack() as stack:
        yield run


def opened_at(job):
    return float(job.stdout.readline() or pytest.fail("the CUDA process did not start"))


def assert_listed(daemon, uuid, jobs):
    """`jobs` has each process with its uid and the bytes that it allocated."""
    def listed():
        processes = device(daemon, uuid)["processes"]
        ours = sorted((each["pid"], each["memory_bytes"] // MIB) for each in processes
                      if each["type"] != "graphics")
        theirs = sorted((pid, size // MIB) for pid, size in smi.processes(uuid))
        print(processes, theirs)
        return ours == theirs and len(ours) == len(jobs) and processes

    processes = {each["pid"]: each for each in wait_for(listed, timeout=3)}
    if not any(job.pid in processes for job, _, _ in jobs):
        pytest.skip("pids and memory agree with nvidia-smi, but are another pid namespace's")
    for job, uid, size in jobs:
        process = processes[job.pid]
        assert (process["type"], process["uid"]) == ("compute", uid)
        assert process["user"] == pwd.getpwuid(uid).pw_name
        assert process["name"] == Path(f"/proc/{job.pid}/comm").read_text().strip()
        assert size <= process["memory_bytes"] < size + GIB


def test_a_cuda_process_makes_the_gpu_busy_until_it_exits(start, idle_gpu, occupy, say):
    daemon = start()
    await_state(daemon, idle_gpu, "free")
    job = occupy(GIB)
    busy = await_state(daemon, idle_gpu, "busy")
    say(f"busy {(busy - opened_at(job)) * 1000:+.0f} ms from when its context was open")
    assert_listed(daemon, idle_gpu, [(job, os.getuid(), GIB)])

    job.stdin.close()
    assert job.wait(PATIENCE_S) == 0
    exited = time.monotonic()
    say(f"free {(await_state(daemon, idle_gpu, 'free') - exited) * 1000:.0f} ms after it exited")


def test_energy_is_read_rarely_while_idle_and_at_once_for_a_job(start, idle_gpu, occupy):
    daemon = start()
    wait_for(lambda: device(daemon, idle_gpu)["utilization_percent"] == 0)
    first = device(daemon, idle_gpu)["energy_j"] or pytest.skip("the GPU does not count energy")
    time.sleep(12)  # past a busy GPU's period
    assert device(daemon, idle_gpu)["energy_j"] == first
    opened_at(occupy(MIB))
    wait_for(lambda: device(daemon, idle_gpu)["energy_j"] > first, timeout=3)


def test_two_processes_both_show_with_their_users(start, idle_gpu, occupy):
    daemon = start()
    if device(daemon, idle_gpu)["compute_mode"] != "default":
        pytest.skip("the GPU admits one process at a time")
    other = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else os.getuid()
    jobs = [(occupy(size, uid), uid, size) for uid, size in ((os.getuid(), MIB), (other, GIB))]
    for job, _, _ in jobs:
        opened_at(job)
    assert_listed(daemon, idle_gpu, jobs)


def test_the_idle_daemon_is_in_no_process_list_and_holds_at_most_4_mib(start, idle_gpu, say):
    wait_for(lambda: not smi.processes(idle_gpu))
    without_us = smi.used_mib(idle_gpu)
    daemon = start()

    def footprint():
        await_state(daemon, idle_gpu, "free")
        return smi.processes(idle_gpu), smi.used_mib(idle_gpu) - without_us

    before = footprint()
    assert_ran(daemon.call("Bench", uuids=[idle_gpu], tests=["memory_copy", "fp32"])["results"])
    after = footprint()
    say(f"the idle daemon holds {before[1]} MiB before a benchmark and {after[1]} MiB after")
    assert before[0] == after[0] == []
    assert before[1] <= 4 and after[1] <= 4


def test_a_resident_context_leaves_the_gpu_free(start, idle_gpu):
    daemon = start(context="resident")
    if device(daemon, idle_gpu)["compute_mode"] != "default":
        pytest.skip("in exclusive mode a resident context does take the GPU")
    for _ in ("before a benchmark", "after it"):
        wait_for(lambda: smi.processes(idle_gpu), timeout=10)
        wait_for(lambda: device(daemon, idle_gpu)["memory_used_bytes"] > 32 * MIB, timeout=10)
        await_state(daemon, idle_gpu, "free")
        assert len(daemon.call("Free", uuids=[idle_gpu])["devices"]) == 1
        assert_ran(daemon.call("Bench", uuids=[idle_gpu], tests=["vector_add"])["results"])
