"""`kprof serve` and the JSON API. The page itself is in test_explorer.py."""

import contextlib
import gzip
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Kprof, build_workload, run, wait_for
from harness.fleet import Agent, Store, rfc3339
from harness.fleet.protobuf import Pprof
from harness.fleet.served import serve

START = 1772323200  # 2026-03-01
MINUTE = {"since": f"@{START}", "until": f"@{START + 60}"}
SAMPLE_NS = 10_000_000
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def fill(store):
    """A minute of web-1, in which version 2 comes at half time. web-2 stops after 10 s."""
    store.add([({"service_name": "shop"}, ["main"], 1)], START - 3600, host="web-0")
    store.add([({"service_name": "bank"}, ["main", "TLS_read"], 50)], START, host="web-2")
    for offset in range(0, 60, 10):
        shop = {"service_name": "shop", "version": str(1 + offset // 30)}
        store.add([(shop, ["main", "tls_write", "tls_seal"], 100),
                   (shop, ["main", "price"], 400 if offset >= 30 else 100),
                   ({"service_name": "bank"}, ["main", "audit"], 100)], START + offset,
                  host="web-1")
    store.add([({"service_name": "shop"}, ["main", "sleep"], 7)], START + 1, "wall", "web-1")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with contextlib.closing(Kprof(tmp_path_factory.mktemp("served"))) as kprof:
        store = Store(kprof.folder / "store")
        fill(store)
        server = serve(kprof, store)
        yield server
        server.stop()


def counts(answer):
    return {each.get("value"): [weight // SAMPLE_NS for weight in each["points"]]
            for each in answer["series"]}


def test_range_is_fixed_and_fits_what_was_recorded(served):
    everything = served.api("range")
    assert (everything["since"], everything["until"]) == (START - 3600, START + 60)
    assert (everything["step"], everything["interval"]) == (60, 10)
    exact = served.api("range", since=f"@{START + 3}", until=f"@{START + 47}")
    assert (exact["since"], exact["until"], exact["step"]) == (START + 3, START + 47, 10)
    lately = served.api("range", since="3m")
    assert lately["until"] == pytest.approx(time.time(), abs=30) and lately["first"] == 0
    assert 180 <= lately["until"] - lately["since"] <= 183
    # The last step would else have a recording of 10 s in 1 s.
    typed = served.api("range", since=rfc3339(START), until=rfc3339(START + 41))
    assert typed["until"] == START + 50


def test_series_are_split_cut_and_typed(served):
    answer = served.api("series", **MINUTE, step=30, split_by="service_name")
    assert (answer["type"], answer["unit"], answer["why"]) == ("cpu", "nanoseconds", "")
    assert counts(answer) == {"shop": [600, 1500], "bank": [350, 300]}
    assert counts(served.api("series", **MINUTE, step=60, split_by="version", max=1)) == \
        {"2": [1500], None: [1250]}
    assert counts(served.api("series", **MINUTE, label="profile_type=wall")) == \
        {"": [7, 0, 0, 0, 0, 0]}


def test_cost_of_code_counts_each_sample_once(served):
    def cost(**code):
        return served.api("series", **MINUTE, step=60, split_by="service_name", **code)

    assert counts(cost(word="tls")) == {"shop": [600], "bank": [50]}
    assert counts(cost(word=["seal", "audit"])) == {"shop": [600], "bank": [600]}
    assert counts(cost(function="price")) == {"shop": [1500]}
    assert cost(function="pric")["why"] == "no stack has a function named 'pric'"


def test_labels_come_from_the_range_and_can_be_searched(served):
    def labels(**parameters):
        return {label["key"]: [value["value"] for value in label["values"]]
                + ["..."] * label["has_more"]
                for label in served.api("labels", **{**MINUTE, **parameters})["labels"]}

    assert labels()["version"] == ["2", "1"]
    assert labels(until=f"@{START + 30}")["version"] == ["1"]
    assert labels(max=1)["host"] == ["web-1", "..."]
    assert labels(max=1, match="B-2", key="host") == {"host": ["web-2"]}


def test_hosts_that_stopped_in_the_range_or_the_day_before_are_quiet(served):
    hosts = {host["name"]: (host["is_quiet"], host["last"], host["samples"])
             for host in served.api("hosts", **MINUTE)["hosts"]}
    assert hosts == {"web-0": (True, START - 3590, 0), "web-1": (False, START + 60, 2707),
                     "web-2": (True, START + 10, 50)}


def test_profile_is_a_ranking_or_a_file_and_has_the_health_of_the_choice(served):
    shop = {**MINUTE, "label": "service_name=shop"}
    answer = served.api("profile", **shop, max=2)
    assert (answer["samples"], answer["total"]) == (2100, 2100 * SAMPLE_NS)
    assert [(each["name"], round(2100 * each["self"])) for each in answer["functions"]] == \
        [("price", 1500), ("tls_seal", 600)]
    assert served.api("profile", **shop, format="folded") == \
        b"main;price 1500\nmain;tls_write;tls_seal 600\n"
    assert len(Pprof(gzip.decompress(served.api("profile", **shop, format="pprof"))).samples) == 2


def test_diff_ranks_real_changes_by_share_or_by_time(served):
    def real(**parameters):
        answer = served.api("diff", **MINUTE, **parameters)
        return {each["name"]: round(each["self"]["after"] - each["self"]["before"], 2)
                for each in answer["functions"] if not each["self"]["is_noise"]}

    versions = {"before_label": "version=1", "after_label": "version=2"}
    halves = {"before_until": f"@{START + 30}", "after_since": f"@{START + 30}"}
    assert real(**versions) == real(**halves, label="service_name=shop") == \
        {"price": 0.3, "tls_seal": -0.3}
    assert real(**versions, by="time") == {"price": 1.5}
    assert real(before_label="version=1", after_label="version=1") == {}


@pytest.mark.parametrize("route, parameters, status, told", [
    ("range", {"since": "1h", "until": "2h"}, 400, "since must be earlier than until"),
    ("range", {"points": 0}, 400, "points must be a whole number from 1 to 4095"),
    ("series", {"step": "1ms"}, 400, "at most 4096 steps"),
    ("series", {"step": "soon"}, 400, "step must be a duration"),
    ("series", {"word": ["a"] * 17}, 400, "word can be given 16 times at most"),
    ("labels", {"max": 1001}, 400, "max must be"),
    ("profile", {"format": "png"}, 400, "format must be one of json, folded,"),
    ("profile", {"label": "service_name=shopp"}, 404, "the nearest is 'shop'"),
    ("diff", {"format": "pprof"}, 400, "format must be"),
    ("diff", {"by": "size"}, 400, "by must be share or time"),
    ("diff", {"after_label": "version=3"}, 404, "to compare after: no sample has version=3"),
])
def test_refusal_names_its_cause(served, route, parameters, status, told):
    assert told in served.api(route, status, **{**MINUTE, **parameters})


def test_queries_beyond_two_wait_for_their_turn(served):
    with ThreadPoolExecutor(12) as pool:
        pages = list(pool.map(lambda _: served.api("profile", **MINUTE, format="html"), range(48)))
    assert len(set(pages)) == 1


def test_folder_of_recordings_and_copied_stores(kprof, tmp_path):
    folder = tmp_path / "profiles"
    Store(folder / "hosts/web-1").add([({"service_name": "shop"}, ["main", "price"], 5)], START)
    recorded = kprof.record("-o", folder / "a b.pb.zst", "--", build_workload("hot.c"), 0.1)
    (folder / "notes.txt").write_text("main;not_a_recording 1\n")
    (folder / "broken.pb.gz").write_bytes(b"\37\213")
    (folder / "link.pb.zst").symlink_to("a b.pb.zst")
    server = serve(kprof, folder)
    totals = {each["value"]: each["samples"] for each in
              server.api("series", since=f"@{START}", step="9999d", split_by="file")["series"]}
    assert totals == {"a b.pb.zst": recorded.stats["samples"], "": 5}
    assert server.api("profile", label="file=a b.pb.zst")["functions"][0]["name"] == "hot"
    assert "skipped a damaged recording" in server.stop().stderr
    kprof("report", folder, status=1)


def test_no_step_of_a_folder_is_shorter_than_its_longest_profile(kprof, tmp_path):
    (tmp_path / "profiles").mkdir()
    for name in "ab":
        kprof.record("-o", f"profiles/{name}.pb.zst", "--", build_workload("hot.c"), 0.02)
    ten_seconds = Store(tmp_path / "store").add([({}, ["main"], 1000)], time.time() - 30)
    ten_seconds.rename(tmp_path / "profiles/long.pb.zst")
    assert serve(kprof, "profiles").api("range")["step"] == 10


def test_empty_folder_says_so_and_a_wrong_source_is_refused_at_the_start(kprof, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "one.pb.zst").touch()
    assert serve(kprof, "empty").api("series")["why"] == "there are no recordings yet"
    assert "cannot open nothing" in kprof("serve", "nothing", status=1).stderr
    assert "a folder of recordings" in kprof("serve", "one.pb.zst", status=2).stderr
    assert "only for --push" in kprof("serve", "pyroscope://127.0.0.1:1", status=1).stderr


def test_no_root_is_needed_and_other_users_are_kept_out(kprof, public_dir):
    def status_for(user):
        return run("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "curl", "-so",
                   "/dev/null", "--noproxy", "*", "-w", "%{http_code}",
                   server.url + "api/profile").stdout

    Store(public_dir / "store").add([({}, ["main"], 1)])
    shutil.copytree(public_dir / "store", public_dir / "folder",
                    ignore=shutil.ignore_patterns("kprof-store"))
    # A store's owner may read its recordings. A folder's owner need not be able to.
    for source, for_owner in ("store", "200"), ("folder", "403"):
        shutil.chown(public_dir / source, 1234)
        server = serve(kprof, public_dir / source, "--no-cache", prefix=AS_NOBODY)
        assert [status_for(user) for user in (65534, 0, 1234, 4321)] == \
            ["200", "200", for_owner, "403"]


def test_agent_summarises_its_store_and_the_answers_stay(kprof, spawn, store):
    def answers():
        day = {"since": f"@{START}", "until": f"@{START + 86400}"}
        return [server.api("series", **day, split_by="service_name"), server.api("labels", **day),
                server.api("hosts", **day), server.api("profile", **day),
                server.api("profile", **day, label="profile_type=resident"),
                server.api("profile", **day, label="version=1", format="html"),
                server.api("diff", **day, before_label="version=1", after_label="version=2",
                           by="time")]

    for offset in 0, *range(300, 380, 10), 600:
        labels = {"service_name": f"s{offset % 20}", "version": str(1 + (offset > 310))}
        store.add([(labels, ["main", f"f{offset}"], 5)] * (offset != 350), START + offset)
        store.add([(labels, ["grow"], 1)] * (offset == 330), START + offset, "resident",
                  unit="bytes")
    server = serve(kprof, store)
    before = answers()
    Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--interval", "1h", "--max-age", "36500d")
    wait_for(lambda: list(store.path.glob("summaries/*.totals")), "a summary")
    store.files[2].write_bytes(b"only its summary has it now")
    assert answers() == before
