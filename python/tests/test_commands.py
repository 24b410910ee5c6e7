"""Each function against the command of its name."""

import json
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pandas
import pytest

import prefixsim

SCENARIO = {"model": "gpt-5.2", "retention": "24h", "workload": {"rpm": 30, "prefix_tokens": 6600}}


def test_run_takes_a_name_a_path_or_a_dict(as_json):
    result = prefixsim.run("uuid-key", trials=2, seed=7, set={"workload.rpm": 9}).to_dict()
    assert result == as_json("run", "uuid-key", "--trials", "2", "--seed", "7", "--set", "workload.rpm=9")
    assert prefixsim.run(result).to_dict() == result

    scenario = {**SCENARIO, "trials": 2, "duration": "1800s", "sweep": {"workload.buckets": [1, 2]}}
    Path("scenario.json").write_text(json.dumps(scenario))
    expected = as_json("run", "scenario.json")
    assert prefixsim.run(Path("scenario.json")).to_dict() == expected
    scenario.update(duration=timedelta(minutes=30), sweep={"workload.buckets": numpy.arange(1, 3)})
    assert prefixsim.run(scenario).to_dict() == expected


def test_a_result_has_the_commands_text_files_and_table(command):
    result = prefixsim.run("uuid-key", trials=2)
    assert str(result) == command("run", "uuid-key", "--trials", "2", "--out", "theirs").stdout
    ours = {file.name: file.read_bytes() for file in result.write()}
    assert ours == {file.name: file.read_bytes() for file in Path("theirs").glob("[!.]*")}
    table = pandas.read_csv("output/uuid-key/results.csv")
    columns = ["case", "hit_ratio", "ttft_s.p95", "ttft_s.p95.high", "tokens.input"]
    pandas.testing.assert_frame_equal(result.to_pandas()[columns], table[columns])


def test_a_notebook_gets_the_table_and_charts_with_text_as_text():
    result = prefixsim.run("uuid-key", trials=2, set={"name": "<script>alert(1)</script>"})
    shown = result._repr_html_()
    # Each chart has a wide and a narrow layout.
    assert "<table" in shown and shown.count("<svg") == 2 * len(result.charts) > 0
    assert not any(text in shown for text in ["<script", "<body", "</html", "\nbody", ":root"])
    for chart in result.charts.values():
        assert ElementTree.fromstring(chart._repr_svg_()).tag.endswith("svg")


def test_plan(as_json):
    ours = prefixsim.plan(model="gpt-4o", rpm=20, prefix_tokens=6000, p95=5, trials=4)
    flags = ["--model", "gpt-4o", "--rpm", "20", "--prefix-tokens", "6000", "--p95", "5s", "--trials", "4"]
    assert ours.to_dict() == as_json("plan", *flags)
    assert len(ours.to_pandas()) == len(ours.to_dict()["cells"])
    assert prefixsim.plan(SCENARIO, p95="1ms", trials=4).to_dict()["recommendation"] is None


def test_check(as_json):
    assert prefixsim.check(key="support:v3")
    assert prefixsim.check("uuid-key").to_dict() == as_json("check", "uuid-key")
    assert prefixsim.check(SCENARIO, cache_residency="zone").to_pandas().code[0] == "retention_residency"

    body = {"model": "prod", "user": None, "instructions": " rule" * 1100, "input": "Why?"}
    Path("requests").write_text(f"{json.dumps(body)}\n" * 2)
    result = prefixsim.check([body, body], model={"prod": "gpt-5.2"})
    assert not result
    assert result.to_dict() == as_json("check", "requests", "--model", "prod=gpt-5.2")
    assert prefixsim.check(body, model="gpt-5.5").passed


def test_replay_takes_a_path_a_frame_or_rows(as_json, log):
    expected = as_json("replay", "log.csv", "--model", "gpt-5.2", "--fleet", "busy", "--trials", "2")
    frame = pandas.read_csv(log, dtype={"key": str})
    rows = frame.to_dict("records")
    for source in [log, frame, rows, {"data": rows}]:
        assert prefixsim.replay(source, model="gpt-5.2", fleet="busy", trials=2).to_dict() == expected


def test_fit_and_plan_take_a_frame(as_json, log):
    frame = pandas.read_csv(log, dtype={"key": str})
    fitted = prefixsim.fit(frame, model="gpt-5.2", trials=2)
    expected = as_json("fit", "log.csv", "--model", "gpt-5.2", "--trials", "2")
    expected["fleet_file"] = expected["fleet_file"].replace("log.csv", "log")
    assert fitted.to_dict() == expected
    assert list(fitted.to_pandas().field) == list(fitted.to_dict()["fleet"])
    assert prefixsim.replay(frame, fleet=fitted.save_fleet("fleet.toml"), trials=2).to_dict()["cells"]

    ours = prefixsim.plan(frame, model="gpt-5.2", growth=1.5, trials=2).to_dict()
    theirs = as_json("plan", "log.csv", "--model", "gpt-5.2", "--growth", "1.5", "--trials", "2")
    assert [cell["hit_ratio"] for cell in ours["cells"]] == [cell["hit_ratio"] for cell in theirs["cells"]]


def test_a_frame_keeps_its_index_zone_and_durations():
    times = pandas.date_range("2026-10-05 09:00:01", periods=4, freq="10s", tz="Asia/Seoul")
    latencies = pandas.to_timedelta([1.5, 1.5, None, 1.5], unit="s")
    frame = pandas.DataFrame({"input_tokens": 5000, "latency": latencies, "user": "u"}, index=times)
    result = prefixsim.replay(frame, since=times[1], by="user", observed_only=True)
    observed = result.to_dict()["observed"]
    assert (observed["requests"], observed["start_s"]) == (3, times[1].timestamp())
    assert observed["total_s"]["p50"] == 1.5
    assert len(result.to_pandas("groups")) == 1


def test_several_logs_are_one_and_a_report_spares_them(log):
    Path("copy").mkdir()
    Path("copy/results.csv").write_bytes(log.read_bytes())
    result = prefixsim.replay([log, "copy"], trials=2)
    assert result.to_dict()["observed"]["requests"] == len(pandas.read_csv(log))
    with pytest.raises(prefixsim.PrefixsimError, match="input"):
        result.write("copy")
    assert Path("copy/results.csv").read_bytes() == log.read_bytes()


def test_the_example_makes_a_chart(log):
    pandas.read_csv(log, dtype=str).assign(model="gpt-5.2").to_csv(log, index=False)
    subprocess.run([sys.executable, Path(__file__).parents[1] / "examples/review.py", log], check=True)
    assert Path("review.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["run", "plan", "check", "replay", "fit"])
def test_errors_have_the_commands_message(command, name):
    Path("bad.toml").write_text("model = 'gpt-5.2'\n[[workload]]\nrmp = 3\n")
    with pytest.raises(prefixsim.PrefixsimError) as error:
        getattr(prefixsim, name)("bad.toml")
    assert f"error: {error.value}\n" == command(name, "bad.toml").stderr


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: prefixsim.run(set={"workload.rpm": float("nan")}), "workload.rpm: nan"),
        (lambda: prefixsim.run({**SCENARIO, "seed": None}), "seed: is None"),
        (lambda: prefixsim.run(threads=0), "threads: 0"),
        (lambda: prefixsim.run(executor="localhost"), "executor"),
        (lambda: prefixsim.plan(SCENARIO, turns=-1), "turns"),
        (lambda: prefixsim.plan(SCENARIO, p96=1), "p96"),
        (lambda: prefixsim.replay("log.csv", sinse="1d"), "sinse"),
        (lambda: prefixsim.check(SCENARIO, provider="azur"), "provider: .* `azure`"),
    ],
)
def test_a_bad_argument_is_named(call, words):
    with pytest.raises(prefixsim.PrefixsimError, match=words):
        call()


def test_other_threads_run_and_ctrl_c_stops_the_work():
    # A shell starts background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer needs the GIL to fire, and the run would take hours.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        prefixsim.run("uuid-key", trials=5_000_000)
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.1)
        if time.process_time() - before < 0.001:
            return
    pytest.fail("the simulation went on after Ctrl-C")
