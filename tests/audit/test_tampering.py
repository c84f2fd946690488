"""Each alteration is caught, beside the same store untouched."""

import shutil

import pytest

SCHEMA = "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = {} WHERE name = 'runs_by_id';"
INDEX = "'CREATE UNIQUE INDEX runs_by_id ON runs (id)'"


def edit_blob(column, seq):
    edited = f"CAST(substr({column}, 2) || 'x' AS BLOB)"
    return f"UPDATE records SET {column} = {edited} WHERE seq = {seq}"


ALTERATIONS = {
    "edited": (
        "UPDATE records SET entry = (SELECT entry FROM records WHERE seq = 1) WHERE seq = 2",
        "record 2 was moved",
    ),
    "garbled": (edit_blob("entry", 2), "record 2 is malformed"),
    "emptied": ("UPDATE records SET entry = NULL WHERE seq = 2", "record 2 was emptied"),
    "removed": ("DELETE FROM records WHERE seq = 2", "record 2 is missing"),
    "first removed": ("DELETE FROM records WHERE seq = 0", "record 0 is missing"),
    "tail removed": ("DELETE FROM records WHERE seq = 8", "from 8 on are missing"),
    "last run removed": (
        "DELETE FROM records WHERE seq >= 5; DELETE FROM runs WHERE first_seq = 5",
        "from 5 on are missing",
    ),
    "all removed": ("DELETE FROM records; DELETE FROM runs", "from 0 on are missing"),
    "reordered": (
        "UPDATE records SET seq = -seq WHERE seq IN (1, 2);"
        "UPDATE records SET seq = 3 + seq WHERE seq < 0",
        "record 1 was moved",
    ),
    "appended": (
        "INSERT INTO records SELECT 9, run, hashes, entry FROM records WHERE seq = 7",
        "record 9 was never signed",
    ),
    "prepended": (
        "INSERT INTO records SELECT -1, run, hashes, entry FROM records WHERE seq = 0",
        "out of place",
    ),
    "hash": (edit_blob("hashes", 3), "record 3 does not match"),
    "hidden from its run": ("UPDATE records SET run = 'x' WHERE seq = 2", "another run"),
    "hidden by type": ("UPDATE records SET run = CAST(run AS BLOB) WHERE seq = 2", "another run"),
    "hidden by a NUL": ("UPDATE records SET run = run || char(0) WHERE seq = 2", "another run"),
    "run removed": ("DELETE FROM runs WHERE first_seq = 0", "table of runs"),
    "run invented": ("INSERT INTO runs VALUES (99, 'abcdabcdabcdabcd', 99, 99, 1, 0, 0)", "no rec"),
    "run renamed": ("UPDATE runs SET id = 'abcdabcdabcdabcd' WHERE first_seq = 0", "table of runs"),
    **{
        f"{column} {change}": (
            f"UPDATE runs SET {column} = {column} {change} WHERE first_seq = 5",
            "table of runs",
        )
        for column in ["first_seq", "last_seq", "end_seq", "records", "written", "denied"]
        for change in ["+ 1", "- 1"]
    },
    "spool invented": ("INSERT INTO spools VALUES ('abcdabcdabcdabcd', 1)", "spools"),
    "trigger": ("CREATE TRIGGER t AFTER INSERT ON records BEGIN SELECT 1; END", "schema"),
    "view": ("ALTER TABLE records RENAME TO r; CREATE VIEW records AS SELECT * FROM r", "schema"),
    "index dropped": ("DROP INDEX runs_by_id", "schema"),
    "index lacks a run": (
        "DROP INDEX runs_by_id; CREATE UNIQUE INDEX runs_by_id ON runs (id) WHERE first_seq > 0;"
        + SCHEMA.format(INDEX),
        "runs_by_id",
    ),
    "no checkpoint": ("DELETE FROM checkpoint", "checkpoint is missing"),
    "two checkpoints": ("INSERT INTO checkpoint SELECT * FROM checkpoint", "more than one"),
    "checkpoint edited": (
        "UPDATE checkpoint SET note = replace(note, char(10, 57, 10), char(10, 56, 10))",
        "bad signature",
    ),
    "newer version": ("PRAGMA user_version = 2", "newer remit"),
}


@pytest.fixture
def filled(log):
    log.record("/a", "/secret", "/c")
    log.record("/d", "/e")
    assert log.verify() == 9
    return log


def refusal_to_start(log):
    run = log.spawn()
    assert not run.ready()
    status, errors = run.leave()
    assert status == 1
    return errors


@pytest.mark.parametrize("name", ALTERATIONS)
def test_alteration_is_caught(filled, name):
    script, message = ALTERATIONS[name]
    filled.sql(script)
    assert message in filled.failure("verify")
    assert filled.audit("verify", "--json").stdout == b'{"verified":false}\n'


def test_edit_of_the_file_is_caught_and_not_proved(filled):
    store = filled.home / "audit.db"
    store.write_bytes(store.read_bytes().replace(b"/secret", b"/public"))
    assert "record 2 does not match" in filled.failure("verify")
    assert "signed root" in filled.failure("prove", 2)
    filled.record("/later")
    assert "record 2 does not match" in filled.failure("verify")


def test_records_rehashed_without_the_key_are_caught(filled, tmp_path):
    note = filled.output("checkpoint").decode()
    shutil.move(filled.home, tmp_path / "original")
    filled.record("/a", "/public", "/c")
    filled.record("/d", "/e")
    shutil.copy(tmp_path / "original" / "audit.key", filled.home)
    filled.sql(f"UPDATE checkpoint SET note = '{note}'")
    assert "not the ones that were signed" in filled.failure("verify")


@pytest.mark.parametrize(
    "script",
    [ALTERATIONS[name][0] for name in ["tail removed", "appended", "no checkpoint"]]
    + [edit_blob("hashes", 7)],
)
def test_altered_tree_is_never_signed_over(filled, script):
    live = filled.start()
    filled.wait_for(10)
    filled.sql(script.replace("seq = 8", "seq = 9").replace("SELECT 9", "SELECT 10"))
    before = filled.rows("SELECT * FROM checkpoint")
    assert "damaged or altered" in refusal_to_start(filled)
    status, errors = live.leave()
    assert status == 1 and "damaged or altered" in errors
    assert "damaged or altered" in filled.failure("verify")
    assert filled.rows("SELECT * FROM checkpoint") == before
    assert live.id in filled.spools()


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("audit.db", lambda path: path.unlink(), "is missing, though its key"),
        ("audit.db", lambda path: path.write_bytes(b""), "damaged"),
        ("audit.db", lambda path: path.write_bytes(b"x" * 9000), "damaged"),
        ("audit.db", lambda path: path.write_bytes(path.read_bytes()[:8192]), "damaged"),
        ("audit.key", lambda path: path.unlink(), "audit.key is missing"),
        ("audit.key", lambda path: path.write_bytes(b""), "not a key"),
        ("audit.key", lambda path: path.chmod(0o644), "open to other users"),
        (
            "audit.key",
            lambda path: path.write_bytes(path.read_bytes()[:-8] + b"12345678"),
            "different key",
        ),
    ],
)
def test_lost_or_replaced_file(filled, name, change, message):
    change(filled.home / name)
    assert message in filled.failure("verify")
    assert message in refusal_to_start(filled)
    assert message in filled.failure("verify")


def test_since_catches_a_rollback_a_fork_and_a_new_log(filled, tmp_path):
    kept = tmp_path / "kept"
    shutil.copytree(filled.home, tmp_path / "backup")
    filled.record("/f")
    kept.write_bytes(filled.output("checkpoint"))
    assert filled.verify("--since", kept) == 12
    filled.record("/g")
    assert filled.verify("--since", kept) == 15

    shutil.rmtree(filled.home)
    assert "no audit log" in filled.failure("verify", "--since", kept)
    shutil.copytree(tmp_path / "backup", filled.home)
    assert filled.verify() == 9
    assert "rolled back from 12 records to 9" in filled.failure("verify", "--since", kept)
    for _ in range(2):
        filled.record("/other")
        assert "forked" in filled.failure("verify", "--since", kept)
        assert "forked" in filled.failure("prove", "--since", kept)

    shutil.rmtree(filled.home)
    filled.record()
    assert "different key" in filled.failure("verify", "--since", kept)
    kept.write_text("hello\n")
    assert "not a well-formed" in filled.failure("verify", "--since", kept)
