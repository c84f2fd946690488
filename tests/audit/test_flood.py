"""A flood of denials becomes counts, and nothing else does."""

REPEATS = 32
KINDS = 2048


def total(records):
    return sum(int(record.get("count", 1)) for record in records)


def spooled(log, events):
    """Folds EVENTS in one transaction, as recovery does."""
    run = log.start(recorder=False)
    for fields in events:
        run.event(**fields)
    run.end()
    return log.json("show")


def test_repeats_are_counted(log):
    denial = dict(op="read", verdict="deny", path="/a", rule="r", pid=7)
    allowed = {**denial, "op": "modify", "verdict": "allow"}
    records = spooled(log, [denial, allowed] * 100 + [{**denial, "path": "/b"}])

    *listed, counted = [record for record in records if record["op"] == "read"]
    assert [record["path"] for record in listed] == ["/a"] * REPEATS + ["/b"]
    assert {**denial, "count": str(100 - REPEATS)}.items() <= counted.items()
    assert sum(record["op"] == "modify" for record in records) == 100
    assert records[-1]["op"] == "end"
    assert log.json("list")[0]["denied"] == 101
    assert log.verify() == len(records)


def test_too_many_different_ones_are_counted_by_rule(log):
    events = [
        dict(op="read", verdict="deny", path=f"/{n}", rule=f"r{n % 2}") for n in range(KINDS + 100)
    ]
    denials = [record for record in spooled(log, events) if record["verdict"] == "deny"]

    assert [record["path"] for record in denials[:KINDS]] == [f"/{n}" for n in range(KINDS)]
    assert {(each["rule"], each["count"]) for each in denials[KINDS:]} == {
        ("r0", "50"),
        ("r1", "50"),
    }
    assert total(denials) == len(events)


def test_the_report_counts_every_denial(log):
    denial = dict(op="connect", verdict="deny", path="a.test:443", rule="net")
    others = [dict(op="read", verdict="deny", path=f"/{n}", rule="r") for n in range(KINDS + 99)]
    spooled(log, [denial] * 100 + others)
    (report,) = log.json("report")

    assert report["denied"] == sum(report["timeline"]["lanes"]["denials"]) == KINDS + 199
    assert {row["name"]: row["denied"] for row in report["denials"]} == {
        "net": 100,
        "r": KINDS + 99,
    }
    assert [(row["name"], row["denied"]) for row in report["hosts"]] == [("a.test:443", 100)]
