"""Every table as CSV and without its header, and what the tables say of a busy node."""

import csv
import json
import os
import subprocess
import time

import pytest
from harness import GPUCTL, Daemon, environment, gpu, gpuctl, machine, uuid, wait_for
from scripted import Scripted, last, listing


def rows(result):
    assert result.returncode == 0, result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def used():
    running = [{"pid": os.getpid(), "type": "compute", "container": "3f2a9c01d4e7"}]
    with Daemon(machine([gpu(0, serial="1650"), gpu(1, processes=running), gpu(2)])) as daemon:
        daemon.call("Bench", uuids=[uuid(0)], tests=["vector_add"])
        daemon.call("Acquire", duration_s=600, label='=a,"b"', uuids=[uuid(2)])
        yield daemon


@pytest.mark.parametrize("line, column, value", [
    ("list", "state", "busy"), ("show 0", "serial", "1650"), ("ps", "container", "3f2a9c01d4e7"),
    ("topo", "gpu_0", "X"), ("status", "held", "1"), ("leases", "label", "'=a,\"b\""),
    ("leases --summary", "held", "1"), ("events --kind granted", "kind", "granted"),
    ("history", "test", "vector_add"), ("health", "health", "healthy"),
    ("bench 0 --tests vector_add", "serial", "1650"),
    ("check 0 --tests driver", "driver_version", "580.178.04"),
])
def test_every_table_is_csv_too_with_or_without_its_names(used, line, column, value):
    names, *records = csv.reader(rows(used.gpuctl(*line.split(), "--format", "csv")))
    assert value in [record[names.index(column)] for record in records]
    bare = list(csv.reader(rows(used.gpuctl(*line.split(), "--format", "csv", "--no-header"))))
    assert [len(record) for record in bare] == [len(names)] * len(records)


@pytest.mark.parametrize("line, first", [
    ("list", "0 H100"), ("list -o serial", "1650"), ("ps", "1 "), ("topo", "0 X"),
    ("history --tests vector_add", "0 vector_add"),
])
def test_without_its_header_a_table_is_only_its_rows(used, line, first):
    printed = rows(used.gpuctl(*line.split(), "--no-header"))
    assert printed[0].startswith(first) and "simulated" not in printed[-1]


def test_ps_names_a_container(used):
    heading, process = rows(used.gpuctl("ps"))[:2]
    assert process.split()[heading.split().index("CONTAINER")] == "3f2a9c01d4e7"


def test_list_and_status_show_warnings_next_steps_and_wasted_leases():
    def leased(index, **since):
        times = {name: time.time() - age for name, age in since.items()}
        return gpu(index, state="leased", leases=[{"user": "ops", "granted_at": time.time() - 7200,
                                                   **times}])

    reply = listing(
        gpu(0, warnings=["PCIe x4 of x16"], next_step="inspect"),
        gpu(1, state="unhealthy", reasons=["Xid 119"], next_step="reset"),
        leased(2, inactive_since=1500), leased(3, inactive_since=5), leased(4, stalled_since=900))
    status = last(node={"driver_state": "ok"}, gpus=5, free=1)
    with Scripted(List=[reply], Status=[status]) as daemon:
        listed, shown = rows(daemon.gpuctl()), rows(daemon.gpuctl("status"))
    assert [row.partition("70W ")[2] for row in listed[1:6]] == [
        "warning: PCIe x4 of x16", "Xid 119", "ops 2h idle 25m", "ops 2h", "ops 2h stalled 15m"]
    assert listed[6:] == [f"{advice}; `gpuctl health` says why." for advice in (
        "Reset GPU 1", "Inspect GPU 0", "There is a warning on GPU 0")]
    assert {f"health {line}" for line in listed[6:]} <= set(shown)


def test_watch_shows_the_true_activity_of_a_gpu_that_has_a_process():
    busy = gpu(0, processes=[{"pid": 1}], utilization_percent=100, sm_active_percent=0.8,
               tensor_active_percent=0.0, dram_active_percent=41.6, pcie_rx_bytes_per_s=2e10,
               pcie_tx_bytes_per_s=1e9)
    with Scripted(List=[listing(busy, gpu(1, sm_active_percent=0.0))]) as daemon:
        with subprocess.Popen([GPUCTL, "list", "--watch"], stdout=subprocess.PIPE, text=True,
                              env=environment(GPUCTL_SOCKET=daemon.socket)) as watcher:
            lines = [" ".join(watcher.stdout.readline().split()) for _ in range(7)]
            watcher.kill()
    assert lines[4].startswith("GPU SMS OCCUPANCY TENSOR FP32 FP64 MEMORY")
    assert lines[5:] == ["0 0.8% - 0% - - 42% - - 21 -", ""]


def test_strict_makes_a_warning_a_fault_and_a_failure_gives_its_seed():
    burn = {"uuid": uuid(0), "index": 0, "test": "burn", "verdict": "warn", "reason": "slow",
            "value": 612.0, "unit": "TFLOP/s", "temperature_c": 71, "operations_per_joule": 8.8e11}
    failure = {**burn, "verdict": "fail", "seed": 7}
    with Scripted(List=[listing(1)], Check=lambda asked: [
            last(results=[failure if "seed" in asked else burn])]) as daemon:
        assert "slow; 71 C; 880.0 GFLOP/J" in rows(daemon.gpuctl("check"))[2]
        assert daemon.gpuctl("check", "--strict").returncode == 1
        assert "`gpuctl check 0 --seed 7`" in daemon.gpuctl("check", "--seed", 0).stderr
    assert daemon.parameters_of("Check")[-1] == {"seed": 0}


def test_every_gpu_that_fails_gives_its_seed_once_even_after_a_failure_that_has_none():
    results = [{"uuid": uuid(index), "index": index, "test": test, "verdict": "fail",
                "reason": "bad", "seed": seed}
               for index, test, seed in ((0, "driver", None), (1, "memory_integrity", 0),
                                         (1, "compute_integrity", 0), (2, "burn", 9))]
    with Scripted(List=[listing(3)], Check=[last(results=results)]) as daemon:
        failed = daemon.gpuctl("check")
    assert (failed.returncode, failed.stderr) == (1, """\
gpuctl: GPU 1 failed memory_integrity: bad; `gpuctl check 1 --seed 0` repeats its data
gpuctl: GPU 2 failed burn: bad; `gpuctl check 2 --seed 9` repeats its data
gpuctl: GPU 0 failed driver: bad
""")


def test_drain_waits_until_the_gpus_are_empty_or_says_who_is_left(start, spawn):
    desktop = {"pid": os.getpid(), "type": "graphics"}
    daemon = start(machine([gpu(0, processes=[desktop]),
                            gpu(1, processes=[{"pid": os.getpid(), "type": "compute"}])]))
    lease = daemon.call("Acquire", duration_s=600)["lease"]
    for index, cause in (0, lease["id"]), (1, f"pid {os.getpid()} still runs"):
        result = daemon.gpuctl("drain", index, "--reason", "upgrade", "--wait", 0)
        assert result.returncode == 3 and cause in result.stderr
    assert daemon.states() == ["drained", "drained"]

    drain = spawn(GPUCTL, "drain", "all", "--reason", "upgrade", "--wait", "1m", text=True,
                  stderr=subprocess.PIPE, env=environment(GPUCTL_SOCKET=daemon.socket))
    assert "waiting: GPU 0 is still leased" in drain.stderr.readline()
    daemon.call("Release", id=lease["id"])
    assert drain.poll() is None
    daemon.replace_machine(machine([gpu(0, processes=[desktop]), gpu(1)]))
    assert drain.wait(30) == 0


def test_resume_with_a_reason_lifts_only_that_drain(start):
    daemon = start(machine(2))
    daemon.gpuctl("drain", 1, "--reason", "RMA")
    daemon.gpuctl("drain", "all", "--reason", "upgrade")
    resumed = daemon.gpuctl("resume", "all", "--reason", "upgrade")
    assert resumed.returncode == 0
    assert resumed.stderr == "gpuctl: GPU 1 stays out of service (drained: RMA)\n"
    assert daemon.states() == ["free", "drained"] and "RMA" in daemon.gpuctl().stdout
    assert daemon.gpuctl("resume", "all").stderr == ""


def test_resume_says_that_a_fault_which_lasts_keeps_a_gpu_out_of_service(start):
    daemon = start(machine([gpu(0), gpu(1, recovery_action="reboot")]))
    wait_for(lambda: daemon.states() == ["free", "unhealthy"])
    assert daemon.gpuctl("resume", "all").stderr == (
        f"gpuctl: GPU 1 stays out of service ({daemon.devices()[1]['reasons'][0]})\n")


def test_export_tells_two_sizes_of_a_model_apart():
    models = ["NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "Tesla T4"]
    with Scripted(List=[listing(*(gpu(i, name=name) for i, name in enumerate(models)))]) as daemon:
        assert [line.split()[1] for line in rows(daemon.gpuctl("export", "slurm"))] == [
            "Type=a100_40gb", "Type=a100_80gb", "Type=t4"]


def test_the_queue_shows_in_list_and_status_and_an_administrator_can_promote(start):
    daemon = start(machine(2), max_gpus=4, max_lease_time="8h")
    daemon.call("Acquire", duration_s=600)
    with daemon.connect() as first, daemon.connect() as second:
        for waiter in first, second:
            waiter.send("Acquire", more=True, wait_s=-1, count=2)
            lease = waiter.receive()["lease"]
        wait_for(lambda: f"held back for {lease['user']}" in rows(daemon.gpuctl())[2])
        assert rows(daemon.gpuctl())[3].startswith("2 requests are waiting")
        assert {f"GPUs 2, 1 free, 1 held back for {lease['user']}", "limits max_gpus = 4",
                "max_lease_time = 8h"} <= set(rows(daemon.gpuctl("status")))

        assert "to the front" in rows(daemon.gpuctl("promote", lease["id"][:4]))[0]
        ahead = rows(daemon.gpuctl("leases", "--waiting"))[1]
        assert ahead.startswith(lease["id"]) and "number 1, promoted" in ahead


def test_leases_says_when_and_how_each_job_ended_and_folds_a_sweep_into_one_row():
    def job(number, state="ended", label="sweep", **more):
        return {"id": f"job{number}", "state": state, "uid": 7, "user": "ops", "label": label,
                "count": 1, "granted_at": 1790000000, **more}

    def ended(number, **more):
        return job(number, ended_at=1790000000 + 60 * number, **more)

    leases = [job(0, "held", stalled_since=time.time() - 900),
              job(1, "waiting", position=1, wait_reason="busy", estimated_start_at=4102444800),
              ended(2, succeeded=True), ended(3, succeeded=True),
              ended(4, succeeded=False, end_reason="exit status 3"),
              ended(5, succeeded=False, end_cause="cancelled"), ended(6, label="notebook")]
    with Scripted(List=[listing(1)], Leases=[last(leases=leases)]) as daemon:
        each = rows(daemon.gpuctl("leases", "--since", "2026-01-01", env={"TZ": "UTC"}))
        summary = rows(daemon.gpuctl("leases", "--summary", env={"TZ": "UTC"}))
        counts = json.loads(daemon.gpuctl("leases", "--summary", "--json").stdout)["summary"][0]
    assert each[1].endswith("stalled 15m") and "should start by 2100-01-01 00:00: busy" in each[2]
    assert "2026-09-21 14:17, " in each[5] and each[5].endswith(" ago: exit status 3")
    assert summary == ["USER LABEL WAITING HELD SUCCEEDED FAILED CANCELLED OTHER LAST END",
                       "ops sweep 1 1 2 1 1 0 2026-09-21 14:18",
                       "ops notebook 0 0 0 0 0 1 2026-09-21 14:19"]
    assert (counts["label"], counts["succeeded"]) == ("sweep", 2)
    assert daemon.parameters_of("Leases")[0]["since_at"] == 1767225600


@pytest.mark.parametrize("command, method, member", [
    ("events", "Events", "events"), ("leases", "Leases", "leases"),
    ("history", "History", "results")])
def test_a_period_is_read_page_by_page_until_nothing_is_left_out(command, method, member):
    def page(parameters):
        after = parameters.get("after", 0)
        return [last(**{member: [{"id": f"id{after}", "sequence": after, "time": after}]},
                     next=after + 10 if after < 20 else None)]

    with Scripted(List=[listing(1)], **{method: page}) as daemon:
        assert len(rows(daemon.gpuctl(command, "--since=9d", "--format=csv"))) == 1 + 3
        reply = json.loads(daemon.gpuctl(command, "--since=9d", "--until=1d", "--json").stdout)
    assert [record["time"] for record in reply[member]] == [0, 10, 20] and not reply.get("next")
    asked = daemon.parameters_of(method)[-1]
    assert asked["until_at"] - asked["since_at"] == pytest.approx(8 * 86400)


def test_events_are_chosen_by_gpu_and_kind_in_the_past_and_as_they_happen(start, spawn):
    daemon = start(machine(2))
    for index in 0, 1:
        daemon.call("Drain", uuids=[uuid(index)], reason=f"earlier {index}")
    for gpus in "1", uuid(1).lower():
        line, = rows(daemon.gpuctl("events", "--gpu", gpus, "--kind", "XID, drain", "--no-header"))
        assert "earlier 1" in line
    refused = daemon.gpuctl("events", "--kind", "drian")
    assert refused.returncode == 2 and "drian" in refused.stderr

    follower = spawn(GPUCTL, "events", "-f", "--gpus=1", "--kind=drain", "--no-header", text=True,
                     stdout=subprocess.PIPE, env=environment(GPUCTL_SOCKET=daemon.socket))
    assert "earlier 1" in follower.stdout.readline()
    daemon.call("Resume", uuids=[uuid(0), uuid(1)])
    for index in 0, 1:
        daemon.call("Drain", uuids=[uuid(index)], reason=f"later {index}")
    assert "later 1" in follower.stdout.readline()


def test_a_shortened_option_is_one_of_the_commands_own():
    assert gpuctl("list", "--fi", "index", "--sim", "demo").returncode == 0
    assert "count has no option --gpu;" in gpuctl("count", "--gpu", 5).stderr
