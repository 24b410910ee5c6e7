#!/usr/bin/env python3
"""Times whole runs of prefixsim in turn with its peers or an earlier build, and prints Markdown tables.

Run it on Linux, with a Python that has simpy, libcachesim and numpy. See docs/performance.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
STRESSES = ["agents", "hot-key", "many-keys", "many-machines", "uuid-month"]

Command = list[str | Path]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float
    stdout: str


def run(command: Command) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        stdout = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    # A plan that meets no target exits 1.
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout)


def in_turn(rounds: int, *commands: Command) -> list[Run]:
    """Each command's median run. They take turns, because a machine's speed drifts."""
    runs = zip(*([run(command) for command in commands] for _ in range(rounds)), strict=True)
    return [sorted(each)[rounds // 2] for each in runs]


def rate(ours: Run) -> float:
    """Simulated requests a second. Like SimPy's, they include the warm-up."""
    setups = ((cell["requests"], cell["setup"]) for cell in json.loads(ours.stdout)["cells"])
    return float(sum(count / (1 - s["warmup_s"] / s["duration_s"]) for count, s in setups) / ours.seconds)


def row(work: str, ours: Run, peer: str, ratio: float) -> None:
    print(f"| {work} | {ours.seconds:.2f} s, {ours.mib:.0f} MiB | {peer} | {ratio:.3g} times |", flush=True)


def simulate(binary: Path, scenario: str, threads: int, *sets: str) -> Command:
    flags = [f"--threads={threads}", *(f"--set={assignment}" for assignment in sets)]
    return [binary, "run", HERE / f"{scenario}.toml", "--json", "--no-files", *flags]


def peer(script: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / "peers" / script, *arguments]


def against_simpy(binary: Path, rounds: int) -> None:
    simpy, one, two, measured, *others = in_turn(
        rounds,
        peer("simpy_baseline.py", HERE / "sweep.toml", "5"),
        simulate(binary, "sweep", 1),
        simulate(binary, "sweep", 2),
        simulate(binary, "sweep", 1, "fleet.profile=measured"),
        *(simulate(binary, name, 1) for name in STRESSES),
    )
    baseline = json.loads(simpy.stdout)["requests_per_s"]
    row("sweep, one thread", one, f"SimPy: {baseline:,} requests/s", rate(one) / baseline)
    row("sweep, two threads", two, "one thread", one.seconds / two.seconds)
    row("sweep on `measured`", measured, "that SimPy rate", rate(measured) / baseline)
    for name, stress in zip(STRESSES, others, strict=True):
        row(f"`{name}.toml`, one thread", stress, "that SimPy rate", rate(stress) / baseline)


def repeated(trace: Path, times: int, folder: Path) -> Path:
    path = folder / f"{times}.jsonl"
    with path.open("w") as file:
        subprocess.run(peer("repeat_trace.py", trace, str(times)), stdout=file, check=True)
    return path


def against_libcachesim(binary: Path, rounds: int, trace: Path, folder: Path) -> None:
    hundred, converted = repeated(trace, 100, folder), folder / "100.bin"
    run(peer("libcachesim_baseline.py", "convert", hundred, converted))
    ours = simulate(binary, "trace", 2, f"workload.trace={hundred}")
    us, them = in_turn(rounds, ours, peer("libcachesim_baseline.py", "run", converted, "10000"))
    theirs = f"libCacheSim: {them.seconds:.2f} s, {them.mib:.0f} MiB"
    row("Mooncake, 100 times over", us, theirs, them.seconds / us.seconds)


def against_dynamo(binary: Path, trace: Path, folder: Path) -> None:
    ten = repeated(trace, 10, folder)
    dynamo: Command = [sys.executable, "-m", "dynamo.replay", ten, "--report-json", folder / "dynamo.json"]
    dynamo += ["--replay-mode=offline", "--num-workers=8", "--router-mode=kv_router"]
    dynamo += ["--extra-engine-args", json.dumps({"block_size": 512, "num_gpu_blocks": 1000})]
    us, them = in_turn(1, simulate(binary, "eight-machines", 2, f"workload.trace={ten}"), dynamo)
    theirs = f"Dynamo: {them.seconds:.1f} s, {them.mib:.0f} MiB"
    row("Mooncake, ten times over, 8 machines", us, theirs, them.seconds / us.seconds)


def million_row_log(binary: Path, folder: Path) -> Path:
    """A week of five-turn conversations at 100 RPM, as the simulator logs them."""
    log, scenario = folder / "million.csv", folder / "million.toml"
    scenario.write_text(
        'model = "gpt-5.2"\nretention = "in_memory"\nwarmup = 0\nduration = "10000m"\ntrials = 1\n'
        "workload = { rpm = 100, prefix_tokens = 6000, turns = 5, buckets = 10 }\n"
    )
    run([binary, "run", scenario, "--requests", log, "--no-files"])
    return log


def against_earlier(binary: Path, rounds: int, earlier: Path, folder: Path) -> None:
    log, model = million_row_log(binary, folder), "--model=gpt-5.2"
    jobs: dict[str, Command] = {
        "`run`, the default sweep": ["run"],
        "`plan` on `review.toml`": ["plan", HERE / "review.toml"],
        "`plan` at 100 RPM with 3 turns": ["plan", model, "--rpm=100", "--prefix-tokens=6000", "--turns=3"],
        "`plan` on a million rows": ["plan", log, model],
        "`replay` on a million rows": ["replay", log, model],
        "`fit` on a million rows": ["fit", log, model],
    }
    print("\n| work | seconds | of CPU | MiB | earlier build | of CPU | CPU ratio |\n" + "|---" * 7 + "|")
    for work, job in jobs.items():
        now, then = in_turn(rounds, *([build, *job, "--no-files"] for build in (binary, earlier)))
        figures = f"{now.seconds:.1f} | {now.cpu_seconds:.1f} | {now.mib:.0f}"
        figures += f" | {then.seconds:.1f} | {then.cpu_seconds:.1f}"
        print(f"| {work} | {figures} | {then.cpu_seconds / now.cpu_seconds:.2g} times |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/prefixsim")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trace", type=Path, help="Mooncake's conversation trace, to race libCacheSim")
    parser.add_argument("--dynamo", action="store_true", help="race ai-dynamo on that trace too")
    parser.add_argument("--earlier", type=Path, help="an earlier build, to race the commands")
    args = parser.parse_args()

    print("| work | prefixsim | peer | speed |\n|---|---|---|---|")
    against_simpy(args.binary, args.rounds)
    with tempfile.TemporaryDirectory() as folder:
        if args.trace:
            against_libcachesim(args.binary, args.rounds, args.trace, Path(folder))
        if args.trace and args.dynamo:
            against_dynamo(args.binary, args.trace, Path(folder))
        if args.earlier:
            against_earlier(args.binary, args.rounds, args.earlier, Path(folder))


if __name__ == "__main__":
    main()
