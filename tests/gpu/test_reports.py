"""Real PyTorch jobs get the right findings, and their reports agree with other measures."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from gpu.tools import device, need, program
from harness import Daemon, environment, wait_for

TENSOR_OPERATIONS_A_CYCLE = {"9.0": 4096}  # bf16, for each SM


def processor_s(daemon):
    """The processor time of the daemon and its helpers."""
    pids = [daemon.process.pid, *(each["pid"] for each in daemon.call("Status")["helpers"])]
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
              for pid in pids if pid]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


@pytest.fixture(scope="module")
def daemon(idle_gpu):
    with Daemon(None) as running:
        if device(running, idle_gpu)["compute_capability"] not in TENSOR_OPERATIONS_A_CYCLE:
            pytest.skip("these jobs are made for a Hopper GPU")
        yield running


@pytest.fixture(scope="module")
def run(daemon, idle_gpu):
    """run(name, seconds) runs a workload under a lease. It gives the report, and what was measured
    beside it."""
    need("torch")
    need("pynvml")
    import pynvml
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByUUID(idle_gpu)

    def counters():
        return pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000, processor_s(daemon)

    def run_one(name, seconds):
        print(name, seconds, file=jobs.stdin, flush=True)
        lease = daemon.call("Acquire", uuids=[idle_gpu], pid=int(jobs.stdout.readline()),
                            label=name, wait_s=20)["lease"]["id"]
        before = counters()
        print(file=jobs.stdin, flush=True)
        counted = json.loads(jobs.stdout.readline())
        assert isinstance(counted, dict), f"the job ended with the wait status {counted}"
        jobs.stdout.readline()
        counted["energy_j"], counted["processor_s"] = (
            after - earlier for after, earlier in zip(counters(), before))
        wait_for(lambda: device(daemon, idle_gpu)["state"] == "free")
        return daemon.call("Report", id=lease)["report"], counted

    with subprocess.Popen(program("workloads.py"), env=environment(CUDA_VISIBLE_DEVICES=idle_gpu),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jobs:
        yield run_one
    pynvml.nvmlShutdown()


def kinds(daemon, report, say):
    """A job that uses little of the GPU may rightly be told, too, that a share would do."""
    say(daemon.gpuctl("report", report["id"]).stdout.replace("\n", "\n    "))
    return [each["kind"] for each in report["findings"] if each["kind"] != "oversized"]


def test_a_good_job_has_no_finding_and_its_energy_and_tensor_activity_are_right(daemon, run, say):
    report, counted = run("good", 30)
    gpu, = report["gpus"]
    card = device(daemon, gpu["uuid"])
    limit = (TENSOR_OPERATIONS_A_CYCLE[card["compute_capability"]] * counted["sm_count"]
             * counted["clock_mhz"] * 1e6 * report["ran_s"])
    own_percent = 100 * counted["operations"] / limit
    say(f"energy {report['energy_j']:.0f} J, by NVML's counter {counted['energy_j']:.0f} J; tensor "
        f"activity {gpu['tensor_active_percent']:.1f}%, by the job's count {own_percent:.1f}% "
        f"at {counted['clock_mhz']:.0f} MHz (NVML says {counted['reported_mhz']:.0f}); "
        f"gpuctl took {100 * counted['processor_s'] / report['ran_s']:.2f}% of a core")
    assert kinds(daemon, report, say) == [] == report["findings"]
    assert report["energy_j"] == pytest.approx(counted["energy_j"], rel=0.02)
    assert gpu["tensor_active_percent"] == pytest.approx(own_percent, abs=5)


def test_an_idle_job_is_found_and_its_half_second_of_peak_memory_is_caught(daemon, run, say):
    report, counted = run("idle", 14)
    assert kinds(daemon, report, say) == ["idle"]
    assert report["gpus"][0]["tensor_active_percent"] < 1  # the job before it was at 90%
    assert 1 <= report["gpus"][0]["peak_memory_bytes"] / counted["peak_bytes"] < 1.1


@pytest.mark.parametrize("name, seconds, expected", [
    ("stalled", 12.5, ["stalled"]),
    ("starved", 10, ["starved"]),
    ("underfilled", 10, ["underfilled"]),
    ("fp32", 10, ["no_tensor_cores"]),
    ("memory_bound", 10, ["memory_bound"]),
    ("transformer", 10, []),
    ("slow_loader", 10, ["starved"]),
])
def test_a_job_gets_the_finding_that_it_deserves(daemon, run, say, name, seconds, expected):
    assert kinds(daemon, run(name, seconds)[0], say) == expected


def test_nsight_compute_reads_its_counters_while_the_daemon_reads_the_activity(daemon, idle_gpu):
    ncu = shutil.which("ncu") or pytest.skip("ncu is not installed")
    done = subprocess.run([ncu, "--clock-control", "none", "--metrics", "sm__inst_executed.sum",
                           *program("workloads.py", "spin")], capture_output=True, text=True,
                          env=environment(CUDA_VISIBLE_DEVICES=idle_gpu), timeout=60)
    if "ERR_NVGPUCTRPERM" in done.stdout or "LibraryNotLoaded" in done.stdout:
        pytest.skip("this machine lets no profiler read the counters")
    assert done.returncode == 0 and "sm__inst_executed.sum" in done.stdout, done.stdout
    assert daemon.call("Report")["report"]["gpus"][0]["sm_active_percent"] is not None
