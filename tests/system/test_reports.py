"""Reports and usage from end to end. tests/unit/reports has the rules, which need no waiting."""

import csv
import io
import os
import pwd
import signal
import time
from xml.etree import ElementTree

import pytest
from harness import GIB, CallError, gpu, machine, uuid, wait_for


def working(index, pid, uid=None, job=None, **changes):
    """A GPU on which one process multiplies matrices well."""
    process = {"pid": pid, "type": "compute", "memory_bytes": 30 * GIB, "name": "python",
               "uid": os.getuid() if uid is None else uid, **({"job": job} if job else {})}
    return gpu(index, **{
        "processes": [process], "memory_used_bytes": 30 * GIB, "utilization_percent": 98,
        "sm_active_percent": 94.0, "tensor_active_percent": 91.0, "fp32_active_percent": 0.0,
        "dram_active_percent": 16.0, "power_w": 600.0, **changes})


def lease(daemon, index, uid=None, **parameters):
    return daemon.call("Acquire", uid, uuids=[uuid(index)], duration_s=600, wait_s=20,
                       **parameters)["lease"]["id"]


def report(daemon, uid=None, **parameters):
    try:
        return daemon.call("Report", uid, **parameters)["report"]
    except CallError as error:
        if error.name != "NoSuchLease":
            raise
        return None


def ran_for(daemon, seconds, **parameters):
    def long_enough():
        time.sleep(0.1)
        found = report(daemon, **parameters)
        return found if found and found["ran_s"] >= seconds else None
    return wait_for(long_enough)


def kinds(found):
    return [finding["kind"] for finding in found["findings"]]


def test_jobs_get_their_findings_while_they_run_and_keep_them_after_a_restart(start):
    daemon = start(machine(4))
    label = "<b>&\uffff" + "x" * 100
    good, stalled, starved, unused = (lease(daemon, index, label=label) for index in range(4))
    daemon.replace_machine(machine([
        working(0, 5001),
        working(1, 5002, utilization_percent=100, sm_active_percent=12.0, tensor_active_percent=0.0,
                dram_active_percent=0.0),
        working(2, 5003, utilization_percent=28, sm_active_percent=15.0, xids=[31]),
        gpu(3)]))
    held = wait_for(lambda: time.sleep(0.2) or [
        each for each in daemon.call("Leases")["leases"] if each["stalled_since"]])
    assert [each["id"] for each in held] == [stalled]
    assert [each["id"] for each in daemon.call("Leases")["leases"]
            if each["inactive_since"]] == [unused]
    running = report(daemon, id=stalled)
    assert kinds(running) == ["stalled"] and running["ended_at"] is None

    for each in good, stalled, starved, unused:
        daemon.call("Release", id=each)
    daemon.restart()
    assert [kinds(report(daemon, id=each[:6].upper())) for each in (good, starved, unused)] == [
        [], ["xid", "starved"], ["unused_gpu"]]
    figures, = report(daemon, id=good)["gpus"]
    assert figures["tensor_active_percent"] == 91 and figures["fp64_active_percent"] is None
    assert figures["peak_memory_bytes"] == 30 * GIB
    assert figures["energy_j"] == pytest.approx(figures["power_w"] * running["ran_s"], rel=0.2)

    picture = daemon.directory / "picture.svg"
    text = daemon.gpuctl("report", starved, "--svg", picture).stdout
    assert "[starved]" in text and "▃▃▃" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "<b>&" in "".join(ElementTree.parse(picture).getroot().itertext())


def test_a_process_and_a_slurm_job_get_reports_and_usage_without_a_lease(start):
    daemon = start(machine([working(0, 5001, uid=2001), working(1, 5002, uid=2002, job="77"),
                            working(2, 5003, uid=2002, job="77", sm_active_percent=None)]))
    ran_for(daemon, 2.5, pid=5001)
    daemon.restart()
    ran_for(daemon, 4, pid=5001)
    daemon.replace_machine(machine(3))
    wait_for(lambda: daemon.states() == ["free"] * 3)
    job = report(daemon, job="77")
    assert job["ended_at"] and [each["index"] for each in job["gpus"]] == [1, 2]
    assert report(daemon, 2001)["pid"] == 5001
    assert "part of its lease or Slurm job" in daemon.gpuctl("report", "--pid", 5002).stderr
    assert "Slurm job 77" in daemon.gpuctl("report", "--slurm-job", "77").stdout
    period = daemon.gpuctl("report", "--gpus", "0", "--since", "1m").stdout
    assert "process 5001" in period and "Slurm job" not in period

    rows = {row["uid"]: row for row in daemon.call("Usage")["rows"]}
    assert rows[2002]["unleased_gpu_s"] == pytest.approx(2 * rows[2001]["unleased_gpu_s"], rel=0.3)
    assert rows[2001]["held_gpu_s"] == 0
    assert rows[2001]["energy_j"] == pytest.approx(600 * rows[2001]["unleased_gpu_s"], rel=0.01)
    assert "gpuctl_user_unleased_gpu_seconds_total{" in daemon.call("Metrics")["text"]


def test_the_time_that_no_daemon_ran_is_a_gap_and_still_counts_as_held(start):
    daemon = start(machine(1))
    held = lease(daemon, 0, label='=a,"b"')
    ran_for(daemon, 1.2, id=held)
    daemon.stop(signal.SIGKILL)
    time.sleep(2.5)
    daemon.start()
    found = ran_for(daemon, 5, id=held)
    figures, = found["gpus"]
    assert figures["gap_s"] >= 2.5 and figures["power_w"] == 70.5
    assert None in figures["timeline"]["means"]["power_w"][1:-1]
    assert "gap" in daemon.gpuctl("report").stdout
    daemon.call("Release", id=held)
    row, = csv.DictReader(io.StringIO(daemon.gpuctl("usage", "--by=label", "--format=csv").stdout))
    assert row["label"].endswith('=a,"b"')
    assert float(row["held_gpu_s"]) == pytest.approx(report(daemon, id=held)["ran_s"], abs=0.01)


def test_a_lease_that_outlives_a_killed_daemon_keeps_its_users_name(start):
    daemon = start(machine(1))
    held = lease(daemon, 0)
    daemon.restart(signal.SIGKILL)
    name = pwd.getpwuid(os.getuid()).pw_name
    wait_for(lambda: daemon.call("Leases")["leases"][0]["user"] == name)
    daemon.call("Release", id=held)
    assert report(daemon, id=held)["user"] == name
    assert [row["user"] for row in daemon.call("Usage", by="job")["rows"]] == [name]


def test_a_step_of_the_clock_changes_no_length_of_time(start_stepped):
    daemon, step = start_stepped(machine(1), "WALL")
    held = lease(daemon, 0)
    for offset, seconds in (86400, 0.3), (-86400, 0.6), (0, 0.9):
        step(offset)
        ran_for(daemon, seconds, id=held)
    daemon.call("Release", id=held)
    found = report(daemon, id=held)
    row, = daemon.call("Usage", since_at=1, until_at=time.time() + 1e6)["rows"]
    assert found["ran_s"] < 30 and row["held_gpu_s"] == pytest.approx(found["ran_s"], abs=0.01)


def test_the_administrator_can_limit_users_to_their_own(start):
    daemon = start(machine(2), report_access="own")
    mine, theirs = lease(daemon, 0, 2001), lease(daemon, 1, 2002)
    assert report(daemon, 2001)["id"] == mine and report(daemon, id=theirs)["id"] == theirs
    with pytest.raises(CallError, match="PermissionDenied"):
        report(daemon, 2001, id=theirs)
    wait_for(lambda: len(daemon.call("Usage")["rows"]) == 2)
    assert [row["id"] for row in daemon.call("Usage", 2001, by="job")["rows"]] == [mine]
    period = report(daemon, 2001, since_s=60)
    assert [job["id"] for each in period["gpus"] for job in each["jobs"]] == [mine]
    assert "gpuctl_user_held_gpu_seconds_total{" not in daemon.call("Metrics")["text"]


def test_an_unknown_job_and_an_empty_period_say_so(start):
    daemon = start(machine(1))
    for arguments, said in [
            (["report"], "you have run no job"),
            (["report", "abcd"], "no report of a lease 'abcd'"),
            (["report", "ab"], "at least 4 characters"),
            (["report", "--pid", "7"], "no report of pid 7"),
            (["report", "abcd", "--since", "1h"], "one thing"),
            (["usage", "--by", "team"], "label")]:
        result = daemon.gpuctl(*arguments)
        assert result.returncode != 0 and said in result.stderr
    assert "Nothing was recorded" in daemon.gpuctl("report", "--since=3d", "--until=2d").stdout
    assert "No GPU was used" in daemon.gpuctl("usage").stdout
