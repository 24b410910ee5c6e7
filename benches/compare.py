#!/usr/bin/env python3
"""Times whole runs of prefixsim in turn with its peers, and prints a Markdown table.

Run it on Linux, with a Python that has simpy, libcachesim, numpy and ai-dynamo. See docs/performance.md.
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
    mib: float
    stdout: str


def run(command: Command) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        stdout = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, stdout)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder of the peers' scripts and scenarios")
    parser.add_argument("trace", type=Path, help="Mooncake's conversation trace")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/prefixsim")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def ours(scenario: Path, threads: int, *sets: str) -> Command:
        flags = [f"--threads={threads}", *(f"--set={assignment}" for assignment in sets)]
        return [args.binary, "run", scenario, "--json", "--no-files", *flags]

    def peer(script: str, *arguments: str | Path) -> Command:
        return [sys.executable, args.peers / script, *arguments]

    print("| work | prefixsim | peer | speed |\n|---|---|---|---|")
    sweep = args.peers / "sweep.toml"
    stresses = [ours(HERE / f"{name}.toml", 1) for name in STRESSES]
    simpy, one, two, *others = in_turn(
        args.rounds, peer("simpy_baseline.py", sweep, "5"), ours(sweep, 1), ours(sweep, 2), *stresses
    )
    baseline = json.loads(simpy.stdout)["requests_per_s"]
    row("sweep, one thread", one, f"SimPy: {baseline:,} requests/s", rate(one) / baseline)
    row("sweep, two threads", two, "one thread", one.seconds / two.seconds)
    for name, stress in zip(STRESSES, others, strict=True):
        row(f"`{name}.toml`, one thread", stress, "that SimPy rate", rate(stress) / baseline)

    with tempfile.TemporaryDirectory() as folder:
        ten, hundred, binary, report = (Path(folder, name) for name in ["10", "100", "100.bin", "out.json"])
        for path in ten, hundred:
            with path.open("w") as file:
                subprocess.run(peer("repeat_trace.py", args.trace, path.name), stdout=file, check=True)
        run(peer("libcachesim_baseline.py", "convert", hundred, binary))
        played = ours(args.peers / "trace.toml", 2, f"workload.trace={hundred}")
        us, them = in_turn(args.rounds, played, peer("libcachesim_baseline.py", "run", binary, "10000"))
        theirs = f"libCacheSim: {them.seconds:.2f} s, {them.mib:.0f} MiB"
        row("Mooncake, 100 times over", us, theirs, them.seconds / us.seconds)

        played = ours(HERE / "eight-machines.toml", 2, f"workload.trace={ten}")
        dynamo: Command = [sys.executable, "-m", "dynamo.replay", ten, "--report-json", report]
        dynamo += ["--replay-mode=offline", "--num-workers=8", "--router-mode=kv_router"]
        dynamo += ["--extra-engine-args", json.dumps({"block_size": 512, "num_gpu_blocks": 1000})]
        us, them = in_turn(1, played, dynamo)
        theirs = f"Dynamo: {them.seconds:.1f} s, {them.mib:.0f} MiB"
        row("Mooncake, ten times over, 8 machines", us, theirs, them.seconds / us.seconds)


if __name__ == "__main__":
    main()
