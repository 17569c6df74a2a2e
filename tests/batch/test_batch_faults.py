"""Kills, a full disk, and two batches at once."""

import errno
import os
import random
import signal
import subprocess
import sys

import pytest
from batch.archives import chats, contents, statuses

import vidchorus as vc
from vidchorus.batch import job

# Dies just before its nth change to a file in the output folder, or its first look at the file that is named.
KILLED = """
import os, signal, sys
from vidchorus.cli import main

archive, out, when = sys.argv[1:]
n_changes = 0

def watch(event, args):
    global n_changes
    is_change = event in ("os.rename", "os.remove", "os.mkdir") or event == "open" and args[2] & 3
    n_changes += bool(is_change) and str(args[0]).startswith(out)
    if is_change and str(n_changes) == when or event == "open" and str(args[0]) == when:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
main(["batch", archive, "-o", out])
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return chats(tmp_path_factory.mktemp("archive"), 10)


@pytest.fixture(scope="module")
def whole(archive, tmp_path_factory):
    return contents(vc.run_batch(archive, tmp_path_factory.mktemp("whole")).index.parent)


def kill(archive, out, when):
    run = subprocess.run([sys.executable, "-c", KILLED, archive, out, str(when)], capture_output=True, text=True)
    assert run.returncode == -signal.SIGKILL, run.stderr


def finished(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob(f"*/{job.RECEIPT}")}


def test_kills_at_random_points_lose_nothing_and_leave_nothing(archive, whole, tmp_path):
    before, leftovers = {}, []
    for when in random.Random(0).sample(range(4, 36), 6):
        kill(archive, tmp_path, when)
        assert before.items() <= finished(tmp_path).items()
        before = finished(tmp_path)
        leftovers += tmp_path.rglob(".partial-*")
        for path in tmp_path.glob("*/moments.json"):
            assert path.read_bytes() == whole[f"{path.parent.name}/moments.json"]
    assert leftovers
    assert 0 < len(before) < 10
    batch = vc.run_batch(archive, tmp_path)
    assert {name for name, status in statuses(batch).items() if status == "unchanged"} == before.keys()
    assert contents(tmp_path) == whole


def test_a_file_that_kills_the_process_does_not_hold_up_the_rest(archive, tmp_path):
    for expected in ("0", "023456789"):
        kill(archive, tmp_path, archive / "1.csv")
        assert sorted(finished(tmp_path)) == list(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_full_disk_stops_it_and_loses_nothing(cli, archive, whole, tmp_path, monkeypatch, seed):
    room = iter(range(random.Random(seed).randrange(5, 15), 0, -1))

    def fsync(descriptor):
        if not next(room, 0):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = cli("batch", archive, "-o", tmp_path)
    assert result.status == 2
    assert "make room" in result.err.splitlines()[-1]
    assert "failed" not in result.err
    n_finished = result.err.count("/10, ")
    assert list(statuses(vc.run_batch(archive, tmp_path)).values()).count("unchanged") == n_finished > 0
    assert contents(tmp_path) == whole


def test_a_second_batch_on_one_folder_is_turned_away(archive, whole, tmp_path, monkeypatch):
    second = []

    def analyze(*args, real=job.analyze, **options):
        if not second:
            command = [sys.executable, "-m", "vidchorus", "batch", archive, "-o", tmp_path, "--top", "1"]
            second.append(subprocess.run(command, capture_output=True, text=True))
        return real(*args, **options)

    monkeypatch.setattr(job, "analyze", analyze)
    vc.run_batch(archive, tmp_path)
    assert second[0].returncode == 2
    assert "another batch" in second[0].stderr
    assert contents(tmp_path) == whole
