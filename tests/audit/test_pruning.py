"""Pruning gives space back, excuses no other loss, and survives being killed."""

import signal
import subprocess

import pytest

EMPTY = "UPDATE records SET entry = NULL WHERE seq = {}"
RELABEL = "UPDATE records SET run = (SELECT run FROM records WHERE seq = {}) WHERE seq = {};"

# Records 0 to 4 are pruned, 5 to 8 are another run's, and 9 is the tombstone.
ALTERATIONS = {
    "another run's record emptied": (EMPTY.format(6), "record 6 was emptied, but not pruned"),
    "and passed off as pruned": (
        RELABEL.format(0, 6)
        + "UPDATE runs SET records = records + 1 - 2 * (first_seq > 0);"
        + EMPTY.format(6),
        "other records than the ones that were pruned",
    ),
    "tombstone emptied": (EMPTY.format(9), "record 0 was emptied, but not pruned"),
    "tombstone skipped": ("UPDATE runs SET last_seq = 4 WHERE first_seq = 0", "not pruned"),
    "row removed": ("DELETE FROM records WHERE seq = 2", "record 2 is missing"),
    "hash changed": ("UPDATE records SET hashes = zeroblob(32) WHERE seq = 2", "does not match"),
    "hash removed": ("UPDATE records SET hashes = x'' WHERE seq = 2", "record 2 was edited"),
    "label garbled": ("UPDATE records SET run = 'x' WHERE seq = 2", "record 2 was edited"),
    **{
        column: (f"UPDATE runs SET {column} = {column} + 1 WHERE first_seq = 0", "table of runs")
        for column in ["end_seq", "last_seq", "records", "written", "denied"]
    },
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_alteration_beside_a_pruned_run_is_caught(log, name):
    old = log.record("/a", "/b", "/c")
    log.record("/d", "/e")
    log.output("prune", old)
    assert log.verify() == 10
    script, message = ALTERATIONS[name]
    log.sql(script)
    assert message in log.failure("verify")


def test_an_alteration_is_neither_buried_nor_sealed(log):
    run = log.record("/a", "/b")
    log.sql("UPDATE records SET run = 'x' WHERE seq = 1")
    before = log.rows("SELECT * FROM records")
    assert "damaged or altered" in log.failure("prune", run)
    assert "damaged or altered" in log.failure("export", run)
    assert log.rows("SELECT * FROM records") == before


def test_readers_tell_an_emptied_record_from_a_pruned_one(log):
    log.record("/a")
    log.sql(EMPTY.format(1))
    assert "emptied, but not pruned" in log.failure("show")
    assert "emptied, but not pruned" in log.failure("prove", 1)


def test_a_writer_cannot_forge_a_tombstone(log):
    run = log.start()
    run.event("prune", leaves="0" * 64)
    run.end()
    assert [record["op"] for record in log.json("show")] == ["start", "gap", "end"]


def test_a_run_is_live_until_it_is_sealed(log):
    run = log.start()
    run.event("end", status=0)
    log.wait_for(2)
    assert "is live" in log.failure("prune", run.id)
    assert run.leave() == (0, "")
    assert log.json("prune", run.id)[0]["records"] == 2


def test_a_killed_prune_is_finished_by_the_next(log):
    run = log.start()
    run.flood(1, 40_000)
    run.end()
    log.record("/kept")
    assert log.verify() == 40_005
    store = log.home / "audit.db"
    size = store.stat().st_size

    def emptied():
        return log.rows("SELECT entry IS NULL FROM records WHERE seq = 40001")[0][0]

    with subprocess.Popen(log.command("prune", run.id), env=log.env) as prune:
        while prune.poll() is None and not emptied():
            pass
        prune.send_signal(signal.SIGKILL)
    assert log.verify() == 40_006
    assert "was pruned on" in log.failure("show", run.id)

    log.output("prune", "--older-than", "1d")
    assert log.rows("SELECT count(entry) FROM records") == [(4,)]
    assert store.stat().st_size < size / 2
    assert log.verify() == 40_006
    assert log.json("show")[1]["path"] == "/kept"


def test_a_prune_stopped_before_its_first_drop_is_finished(log):
    run = log.record("/a")
    entries = log.rows("SELECT seq, quote(entry) FROM records")
    log.output("prune", run)
    log.sql("".join(f"UPDATE records SET entry = {e} WHERE seq = {seq};" for seq, e in entries))
    assert log.verify() == 4
    assert "was pruned on" in log.failure("show")
    assert [pruned["run"] for pruned in log.json("prune", "--older-than", "1d")] == [run]
    assert log.rows("SELECT seq FROM records WHERE entry NOT NULL") == [(3,)]
