"""Each record reaches the store exactly once, whatever else happens."""

import errno
import os
import random
import resource
import shutil
import signal
import sqlite3
import time

import pytest


def ops(records):
    return [record["op"] for record in records]


def assert_flood(records, threads, count):
    for thread in range(threads):
        prefix = f"/flood/{thread}/"
        paths = [record["path"] for record in records if record["path"].startswith(prefix)]
        assert paths == [f"{prefix}{i}" for i in range(count)]


def test_state_is_private_and_no_spool_stays(log):
    run = log.start()
    files = [log.home, *log.home.rglob("*")]
    assert {"audit.key", "audit.db", run.id} <= {path.name for path in files}
    for path in files:
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path
    run.end()
    assert log.spools() == []
    assert not any("recovered" in record for record in log.json("show"))


def test_live_run_is_folded_but_not_sealed(log):
    run = log.start()
    log.wait_for(1)
    run.event("create", path="/a")
    log.wait_for(2)
    assert log.json("list")[0]["status"] == "running"
    assert log.verify() == 2
    run.end(3)
    assert log.json("list")[0]["status"] == "3"


def test_missing_end_is_added(log):
    assert log.start().leave() == (0, "")
    end = log.json("show")[-1]
    assert (end["op"], end["status"], "recovered" in end) == ("end", "unknown", False)


@pytest.mark.parametrize("by", ["a command", "the next run"])
def test_crash_is_recovered(log, by):
    run = log.start(recorder=False)
    run.event("create", path="/a")
    assert log.json("list") == []
    run.kill()
    if by == "the next run":
        log.record()
        assert log.spools() == []
    records = log.json("show", run.id)
    assert ops(records) == ["start", "create", "end"]
    assert all(record["recovered"] for record in records)
    assert b"\0recovered=1\0" in log.output("prove", 1, "--record")


def test_only_unfolded_records_are_marked(log):
    run = log.start()
    log.wait_for(1)
    os.kill(run.recorder, signal.SIGKILL)
    run.event("end", status=0)
    run.leave()
    marks = [(record["op"], "recovered" in record) for record in log.json("show")]
    assert marks == [("start", False), ("end", True)]


def test_spool_that_outlives_its_seal_is_not_folded_again(log, tmp_path):
    run = log.start()
    os.link(log.home / "spool" / run.id, tmp_path / "kept")
    run.end()
    os.link(tmp_path / "kept", log.home / "spool" / run.id)
    assert log.verify() == 2
    assert log.spools() == []


def test_lost_spool_ends_its_run(log):
    run = log.start()
    log.wait_for(1)
    run.kill()
    (log.home / "spool" / run.id).unlink()
    assert "spool was lost" in log.json("show")[-1]["detail"]
    assert log.verify() == 2


def test_unreadable_spool_is_kept_and_empty_one_removed(log):
    log.record()
    (log.home / "spool" / ("a" * 16)).write_bytes(b"remit-spool-v9\n" + b"x" * 100)
    (log.home / "spool" / ("b" * 16)).touch()
    assert "newer remit" in log.failure("verify", status=0)
    assert log.spools() == ["a" * 16]


def test_killing_the_recorder_loses_and_repeats_nothing(log):
    generator = random.Random(1)
    for _ in range(8):
        run = log.start()
        run.flood(2, 20000)
        if generator.random() < 0.5:
            run.process.stdin.close()
            run.process.stdin = None
        time.sleep(generator.uniform(0, 0.3))
        run.kill()
        records = log.json("show", run.id)
        assert_flood(records, 2, 20000)
        assert len(records) == 40002
    assert log.verify() == 8 * 40002


def test_killing_first_use_leaves_a_usable_store(log):
    generator = random.Random(2)
    for _ in range(40):
        run = log.spawn()
        time.sleep(generator.uniform(0, 0.015))
        run.kill()
        log.record("/a")
        assert log.verify() == 3
        shutil.rmtree(log.home)


def test_fifty_first_runs_at_once(log):
    runs = [log.spawn() for _ in range(50)]
    for run in runs:
        assert run.ready(), run.leave()
        run.send("flood 2 500")
    sizes = [log.verify() for _ in range(3)]
    for run in runs:
        run.process.stdin.close()
        run.process.stdin = None
    sizes += [log.verify() for _ in range(3)]
    assert [run.leave() for run in runs] == [(0, "")] * 50
    assert sizes == sorted(sizes)
    assert log.verify() == 50 * 1001
    for run in runs:
        records = log.json("show", run.id)
        assert_flood(records, 2, 500)
        assert not any("recovered" in record for record in records)


def test_folded_space_is_given_back(log):
    run = log.start()
    run.flood(1, 50000)
    log.wait_for(50001)
    run.event("create", path="/a")
    log.wait_for(50002)
    status = (log.home / "spool" / run.id).stat()
    assert status.st_size > 8 << 20 and status.st_blocks * 512 < 2 << 20
    run.kill()
    assert log.verify() == 50003


def test_write_ahead_log_stays_short(log):
    for _ in range(80):
        log.record()
        assert (log.home / "audit.db-wal").stat().st_size < 600_000


def limit_file_size(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_short_write_is_refused_and_harms_no_other_record(log):
    run = log.start()
    limit_file_size(run.process.pid, (log.home / "spool" / run.id).stat().st_size + 40)
    assert run.try_event("create", path="/refused") == -errno.ENOSPC
    limit_file_size(run.process.pid, resource.RLIM_INFINITY)
    run.event("create", path="/accepted")
    run.end()
    records = log.json("show")
    assert ops(records) == ["start", "gap", "create", "end"]
    assert records[2]["path"] == "/accepted"


def test_store_that_cannot_grow_keeps_the_spool(log):
    run = log.start()
    limit_file_size(run.recorder, 50_000)
    run.flood(1, 2000)
    status, errors = run.leave()
    assert status == 1 and "audit.db" in errors and "are kept" in errors
    assert log.spools() == [run.id]
    assert_flood(log.json("show"), 1, 2000)


def test_recorder_waits_for_another_writer(log):
    run = log.start()
    other = sqlite3.connect(log.home / "audit.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    run.event("create", path="/a")
    time.sleep(0.4)
    other.close()
    run.end()
    assert log.verify() == 3


def test_huge_argv_is_cut_and_says_so(log):
    log.start(argv=["cc", "x" * 200_000, "tail"]).end()
    start = log.json("show")[0]
    assert start["argv"][0] == "cc" and 130_000 < len(start["argv"][1]) < 131_072
    assert len(start["argv"][1]) + start["argv_omitted"] == 200_000 + len("tail\0")
