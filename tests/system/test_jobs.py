"""submit, logs, wait and retry, when all goes well and when the input is bad."""

import json
import os
import signal
import stat
import time
from pathlib import Path

import pytest
from harness import machine, uuid, wait_for
from jobs import HELD
from leasing import USER1, hold, leases, needs_root


@pytest.fixture
def user(login):
    return login()


def test_a_job_keeps_its_directory_environment_and_arguments_and_its_report_follows(user):
    (user.home / "work").mkdir()
    odd = os.fsdecode(b"two words \xff\n")
    script = 'pwd; umask; echo "$SECRET $GPUCTL_UUIDS $GPUCTL_LEASE" >&2; printf %s "$0"; cat'
    job = user.says("submit", "sh", "-c", script, odd, cwd=user.home / "work",
                    env={"SECRET": "s3"}, umask=0o027).strip()
    assert user.says("wait", job[:4].upper()) == ""
    output = f"{user.home}/work\n0027\ns3 {uuid(0)} {job}\ntwo words \ufffd\n"
    log = user.says("logs", job[:5])
    assert log.startswith(output) and job in log[len(output):]
    lease = user.lease(job)
    assert (lease["exit_status"], lease["succeeded"], lease["label"]) == (0, True, "sh")


def test_a_crash_and_a_kill_are_told_from_success(user):
    good, crash, kill = user.submit_lines(["true", "exit 3", "kill -9 $$"])
    done = user.gpuctl("wait", "--json", f"{good},{crash}\r\n", kill)
    assert done.returncode == 7 and good not in done.stderr and crash in done.stderr
    assert [(each["exit_status"], each["exit_signal"]) for each in json.loads(done.stdout)["leases"]
            ] == [(0, None), (3, None), (None, 9)]
    assert "exited with status 3" in user.says("logs", crash)
    assert "killed by signal 9" in user.says("logs", kill)


def test_a_job_has_no_part_in_the_callers_session_signals_or_descriptors(user):
    holder = hold(user.daemon)
    reader, writer = os.pipe()
    job = user.submit("grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd; kill 0",
                      prefix=["nohup"], pass_fds=[writer])
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read() == ""
    supervisor = user.lease(job)["pid"]
    assert os.getsid(supervisor) == supervisor
    assert b"grep" not in Path(f"/proc/{supervisor}/cmdline").read_bytes()
    os.kill(supervisor, signal.SIGHUP)
    user.daemon.call("Release", id=holder["id"])
    assert user.ended(job)["exit_signal"] == signal.SIGTERM
    assert user.says("logs", job).split()[:8] == [
        "SigBlk:", "0" * 16, "SigIgn:", "0" * 16, "0", "1", "2", "gpuctl:"]


def test_logs_follows_a_job_from_before_its_start_to_its_end(user):
    holder = hold(user.daemon)
    job = user.submit(f"echo first; {HELD}; echo last")
    with user.start("logs", "--follow", job) as follower:
        user.daemon.call("Release", id=holder["id"])
        assert follower.stdout.readline() == "first\n"
        user.go()
        assert follower.stdout.read() == user.says("logs", job).removeprefix("first\n")
    assert follower.returncode == 0


def test_a_named_log_is_added_to_and_is_read_with_no_daemon(user):
    (user.home / "out").write_text("earlier\n")
    job = user.submit("echo later", "--log", "out")
    user.says("wait", job)
    user.daemon.stop()
    assert user.says("logs", job, cwd="/").startswith("earlier\nlater\n")
    assert json.loads(user.says("logs", job, "--json"))["path"] == str(user.home / "out")


def test_a_file_as_people_save_it_gives_the_same_jobs_in_order(user):
    (user.home / "sweep").write_bytes(
        b"\xef\xbb\xbf# a sweep \\\r\n\r\n  echo 1 >> order \r\n\t# again\r\n"
        b"TOKEN=s3 /bin/echo \\\r\n  2 >> order\rfor n in 3; do echo $n >> order; done")
    jobs = user.says("submit", "--from", "sweep").split()
    user.says("wait", *jobs)
    assert user.read("order") == "1\n2\n3\n"
    assert [user.lease(job)["label"] for job in jobs] == ["echo", "echo", "for"]


@pytest.mark.parametrize("arguments, text, status, words", [
    (["-n", 2, "true"], "", 3, "2 GPUs"),
    (["--min-memory", "200G", "--from", "-"], "true\ntrue", 3, "200 GiB"),
    (["no-such-program"], "", 127, "no-such-program"),
    (["/etc/passwd"], "", 126, "Permission denied"),
    (["--log", "absent/log", "true"], "", 6, "absent/log"),
    (["--from", "-"], "true\n\nA=1 pyhton x.py", 2, "line 3: /bin/sh cannot run 'pyhton'"),
    (["--from", "-"], "# nothing\n", 2, "no command"),
    (["--from", "-"], "t\0r\0u\0e\0", 2, "UTF-16"),
    (["--from", "-"], "echo " + "x" * 200000, 2, "line 1: a command has at most"),
    (["--from", "/dev/zero"], "", 2, "larger than 16 MiB"),
    (["--from", "absent"], "", 2, "cannot read absent"),
    (["--from", "-", "true"], "", 2, "either a command or --from"),
    (["--time-limit", "soon", "true"], "", 2, "--time-limit"),
    (["--after", "zzzzzz", "true"], "", 2, "--after: there is no lease zzzzzz"),
    (["--retry"], "", 2, "needs IDs, or a filter"),
    (["--retry", "--mine", "-n", 1], "", 2, "as it was first given"),
    (["--failed", "true"], "", 2, "--retry"),
    (["--simulate", "demo", "true"], "", 2, "shared"),
], ids=lambda value: str(value)[:30])
def test_what_cannot_work_fails_at_once_and_leaves_nothing(user, arguments, text, status, words):
    done = user.gpuctl("submit", *arguments, input=text)
    assert (done.returncode, done.stdout) == (status, "") and words in done.stderr, done.stderr
    assert leases(user.daemon) == user.processes() == list(user.state.glob("*.job")) == []


def test_when_a_later_job_is_refused_the_earlier_ones_never_start(user):
    done = user.gpuctl("submit", "--wait", 0, "--from", "-", input="touch ran\ntouch ran")
    assert done.returncode == 3 and "no job was queued" in done.stderr
    assert leases(user.daemon) == user.processes() == list(user.state.glob("*.job")) == []
    assert not (user.home / "ran").exists()


def test_jobs_whose_ids_reach_nobody_are_taken_back(user):
    with open("/dev/full", "w") as full:
        assert user.gpuctl("submit", "touch", "ran", stdout=full).returncode == 6
    assert leases(user.daemon) == [] and not (user.home / "ran").exists()


@needs_root
def test_past_max_waiters_nothing_is_queued_and_a_full_queue_can_be_cancelled(login):
    user = login(login(max_waiters=40, max_connections=40).daemon, USER1)
    hold(user.daemon)
    done = user.gpuctl("submit", "--from", "-", input="true\n" * 41)
    assert done.returncode == 5 and "max_waiters is 40" in done.stderr
    assert leases(user.daemon, "waiting") == []
    queued = 0
    while user.gpuctl("submit", "true").returncode == 0:
        queued += 1
    assert user.says("cancel", "--mine").startswith(f"Cancelled {queued} jobs") and queued >= 20
    assert leases(user.daemon, "waiting") == user.processes() == []


def test_a_successor_waits_for_success_and_after_a_failure_says_why_it_did_not_run(
        start, login):
    user = login(start(machine(3)))
    first = user.submit(HELD)
    second = user.submit("[ -e go ] && exit 4", "--after", first[:6])
    third = user.submit("touch ran", "--after", f"{first},{second}")
    user.go()
    assert user.gpuctl("wait", third).returncode == 7
    assert user.lease(second)["exit_status"] == 4
    assert f"job {third} did not run" in (log := user.says("logs", third)) and second in log

    late = user.gpuctl("submit", "--after", second, "touch", "ran")
    assert "will not run" in late.stderr and user.gpuctl("wait", late.stdout).returncode == 7
    assert not (user.home / "ran").exists()
    user.says("wait", user.submit("true", "--after", first))


def test_retry_runs_only_the_failures_once_as_they_were_given_and_in_their_order(user):
    (user.home / "work").mkdir()
    given = {"cwd": user.home / "work", "env": {"WORD": "kept"}}
    holder = hold(user.daemon)
    options = "--label", "sweep", "--time-limit", "1h"
    user.submit("echo good >> ran", *options, **given)
    bad = user.submit("echo bad $WORD >> ran; [ -e mended ]", *options, **given)
    user.submit("echo next >> ran", *options, "--after", bad, **given)
    cancelled = user.submit("echo cancelled >> ran", *options, **given)
    user.says("cancel", cancelled)
    user.daemon.call("Release", id=holder["id"])
    assert user.gpuctl("wait", "--label", "sweep").returncode == 7

    (user.home / "work/mended").touch()
    again = user.says("submit", "--retry", "--label", "sweep", env={"WORD": "new"}).split()
    user.says("wait", *again)
    assert user.read("work/ran") == "good\nbad kept\nbad kept\nnext\n"
    assert [user.lease(job)["time_limit_s"] for job in again] == [3600, 3600]
    assert user.says("submit", "--retry", "--label", "sweep") == ""
    assert f"retried already, as {again[0]}" in user.gpuctl("submit", "--retry", bad).stderr

    user.says("submit", "--retry", cancelled, "--json")
    user.says("wait", "--label", "sweep")
    assert user.read("work/ran").endswith("next\ncancelled\n")


def test_a_job_from_inside_a_lease_stays_in_it_and_is_retried_outside_it(start, login):
    user = login(start(machine(3)))
    parent = hold(user.daemon, uuids=[uuid(1), uuid(2)])["id"]
    assert user.says("run", "--lease", parent[:4], "printenv", "CUDA_VISIBLE_DEVICES",
                     env={"CUDA_VISIBLE_DEVICES": "0"}) == "1,2\n"
    job = user.submit("false", "--lease", parent, "-n", 1)
    assert user.gpuctl("wait", job).returncode == 7 and user.lease(job)["parent"] == parent
    user.says("release", parent)
    assert "not held" in user.gpuctl("run", "--lease", parent, "true").stderr
    assert user.ended(user.says("submit", "--retry", job).strip())["parent"] is None


def test_wait_does_not_take_a_mistyped_label_or_an_unknown_status_for_success(user):
    assert user.gpuctl("wait", "--label", "swep").returncode == 3
    plain = user.says("run", "--label", "plain", "printenv", "GPUCTL_LEASE").strip()
    assert "no submitted or supervised job has" in user.gpuctl("wait", "--label", "plain").stderr
    done = user.gpuctl("wait", plain)
    assert done.returncode == 7 and "not known" in done.stderr
    assert "no log" in user.gpuctl("logs", plain).stderr
    for arguments, words in [(["abc"], "first 4"), ([""], "empty"), ([plain, "--mine"], "not both"),
                             (["../../x"], "not a lease's ID")]:
        done = user.gpuctl("wait", *arguments)
        assert done.returncode == 2 and words in done.stderr


def test_the_state_is_private_and_a_secret_is_kept_only_for_a_retry(user):
    user.state.mkdir(parents=True, mode=0o777)
    good, bad = (user.submit(script, env={"TOKEN": "s3cret"}, umask=0)
                 for script in ("true", "false"))
    user.gpuctl("wait", good, bad)
    assert stat.S_IMODE(user.state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(each.stat().st_mode) for each in user.state.iterdir()} == {0o600}
    assert [each.name for each in user.state.iterdir() if b"s3cret" in each.read_bytes()
            ] == [f"{bad}.job"]
    assert "s3cret" not in json.dumps(user.daemon.call("Leases", since_s=600))


def test_old_jobs_are_pruned_but_none_that_waits_here_or_may_run_on_another_node(user):
    old, recent = user.submit_lines(["true", "true"])
    user.says("wait", old, recent)
    hold(user.daemon)
    waiting, elsewhere = user.submit_lines(["true", "true"])
    os.kill(user.lease(elsewhere)["pid"], signal.SIGKILL)
    record = user.state / f"{elsewhere}.job"
    host = f'"host":"{os.uname().nodename}'.encode()
    record.write_bytes(record.read_bytes().replace(host, host[:-1] + b"?"))
    wait_for(lambda: user.lease(elsewhere)["state"] == "ended")
    assert "retry it there" in user.gpuctl("submit", "--retry", elsewhere).stderr

    for name in f"{old}.job", f"{waiting}.job", f"{elsewhere}.job", "last.pruned":
        os.utime(user.state / name, (time.time() - 31 * 86400,) * 2)
    new = user.submit("true")
    assert {each.stem for each in user.state.iterdir()} == {recent, waiting, elsewhere, new, "last"}


@needs_root
def test_a_job_is_told_of_the_limits_that_could_end_it(login):
    user = login(login(max_lease_time="8h", reclaim_after="30m").daemon, USER1)
    done = user.gpuctl("submit", "true")
    assert "30m (reclaim_after)" in done.stderr and "8h (max_lease_time)" in done.stderr
    user.says("wait", done.stdout)
    assert "max_lease_time" in user.says("logs", done.stdout.strip())
    assert "max_lease_time" in user.gpuctl("run", "true").stderr
    assert "reclaim_after" in user.gpuctl("reserve", "--for", "1h").stderr


@needs_root
@pytest.mark.parametrize("group, answer, words", [
    ("session-4.scope", 'b true\nas 0\nas 1 "other"', "KillUserProcesses"),
    ("session-4.scope", 'b false\nas 1 "root"\nas 1 "other"', "KillUserProcesses"),
    ("session-4.scope", "b true\nas 0\nas 0", None),
    ("session-4.scope", 'b false\nas 0\nas 1 "other"', None),
    ("user@0.service/app.slice/tmux.scope", "", "last login"),
    ("cron.service", 'b true\nas 0\nas 1 "other"', None)])
def test_submit_warns_where_logging_out_would_kill_the_job(user, group, answer, words):
    (user.home / "cgroup").write_text(f"0::/user.slice/{group}\n")
    (user.home / "busctl").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (user.home / "busctl").chmod(0o755)
    disguise = ["unshare", "--mount", "sh", "-c",
                'mount --bind cgroup /proc/$$/cgroup || exit 99; exec "$@"', "sh"]
    done = user.gpuctl("submit", "true", prefix=disguise,
                       env={"PATH": f"{user.home}:{os.environ['PATH']}"})
    if done.returncode == 99 or "unshare:" in done.stderr:
        pytest.skip("no mount namespace")
    assert done.returncode == 0
    assert words in done.stderr if words else "warning" not in done.stderr
