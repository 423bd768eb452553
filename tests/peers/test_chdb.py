"""The grants that docs/clickhouse.md lists are enough on today's engine."""

import time

import pytest
from harness import wait_for
from harness.fleet import Agent
from harness.fleet.answers import SECOND, ask
from harness.fleet.clickhouse import backdate_migration, roll_up
from harness.fleet.todays_engine import TodaysEngine, manual_grants

DAY = 86400
FOR_BACKDATING = [f"GRANT DROP TABLE ON kprof.{view}"
                  for view in ("schema_2", "backdated", "dated")]


@pytest.mark.parametrize("parameters, left_out", [("", "system."), ("&cluster=fleet", "nothing")])
def test_the_manuals_grants_are_enough(kprof, spawn, store, tmp_path, parameters, left_out):
    """One server needs no grant on the system's tables."""
    engine = TodaysEngine(spawn, tmp_path / "chdb")
    url = engine.url("kprof", f"?retention=5d{parameters}")

    def start_with(grants):
        engine.grant([grant for grant in grants if left_out not in grant])
        engine.start()

    start_with(manual_grants("kprof_writer") + FOR_BACKDATING)
    with pytest.raises(AssertionError, match="Not enough privileges"):
        engine.sql("CREATE DATABASE other")
    for days, leaf in (9, "expired"), (2, "kept"):
        store.add([({"process": "shop"}, [leaf], 3)], time.time() - days * DAY)
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--max-age", "36500d", "-v",
                  "--interval", "1h", "--push", url)
    wait_for(lambda: "beyond its retention" in agent.stderr or "cannot" in agent.stderr)
    backdate_migration(engine, "kprof")
    wait_for(lambda: engine.number(f"SELECT count() FROM kprof.rolled WHERE span = {DAY}"))
    wait_for(lambda: engine.sql("SELECT name FROM kprof.frames") == [["kept"]])
    with pytest.raises(AssertionError, match="Code: 359"):  # too large, but for kprof's setting
        engine.sql(f"ALTER TABLE kprof.samples{'_local' * bool(parameters)} DROP PARTITION "
                   f"{engine.number('SELECT toYYYYMMDD(day) FROM kprof.samples')}")
    log = agent.kill().stderr
    assert "cannot" not in log and "no rollups" not in log

    engine.kill()
    start_with(manual_grants("kprof_reader"))
    with pytest.raises(AssertionError, match="Not enough privileges"):
        engine.sql("TRUNCATE TABLE kprof.stacks")
    for options in (), ("--label", "process=shop"), ("--label", "host=here"):
        report = kprof("report", url, "-v", *options)
        assert report.folded.stacks == {("shop", "kept"): 3} and "no rollups" not in report.stderr
    today = int(time.time()) // DAY * DAY * SECOND
    series = ask(url, "series", function="kept", max=1, since=today - 9 * DAY * SECOND,
                 until=today, step=DAY * SECOND)
    assert series[1][1] == "3" and ask(url, "hosts")[0][0] == "here"


def test_a_writer_with_rights_on_schema_1_alone_goes_on(kprof, spawn, store, tmp_path):
    engine = TodaysEngine(spawn, tmp_path / "chdb")
    url = engine.url("kprof")
    narrow = [f"GRANT SELECT, INSERT ON kprof.{table}"
              for table in ("samples", "intervals", "stacks", "frames", "schema_version")]
    start = time.time() - 2 * DAY
    for grants in ["GRANT ALL ON kprof.*"], narrow:
        engine.grant(grants)
        engine.start()
        store.add([({"process": "shop"}, ["main"], 3)], start)
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--interval=1h", "--push", url)
        agent.wait_until_pushed()
        if grants is narrow:
            wait_for(lambda: "gets no rollups for now" in agent.stderr)
        agent.kill()
        if grants is not narrow:
            assert roll_up(kprof, url, "kprof", [engine]) == 4
        engine.kill()
    engine.grant(manual_grants("kprof_reader"))
    engine.start()
    assert kprof("report", url).folded.total == 6
