#!/usr/bin/env python3
"""The bucket sweep as an engineer would script it in SimPy: a speed baseline and a cross-check.

Covers one single-turn Poisson workload with bucket keys, in_memory retention, and no limit on
memory or waiting.

    pip install simpy
    python3 simpy_baseline.py sweep.toml [TRIALS]

Prints one JSON object: each cell's figures, and simulated requests per second on one core.
"""

import json
import math
import random
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from typing import Any

import simpy
import tomllib

SECONDS = {"s": 1, "m": 60, "h": 3600}

# A prefix and a bucket.
Combo = tuple[int, int]
# Input tokens, cached tokens, whether it overflowed, and TTFT.
Record = tuple[int, int, bool, float]


def number(value: str | float) -> float:
    return float(value[:-1]) * SECONDS[value[-1]] if isinstance(value, str) else value


def sampler(spec: Any, rng: random.Random) -> Callable[[], float]:
    if not isinstance(spec, dict):
        constant = number(spec)
        return lambda: constant
    spec = {name: number(value) for name, value in spec.items()}
    if "min" in spec:
        return lambda: rng.uniform(spec["min"], spec["max"])
    if "mean" in spec:
        return lambda: rng.expovariate(1 / spec["mean"])
    mu, sigma = math.log(spec["median"]), math.log(spec["p95"] / spec["median"]) / 1.644854
    return lambda: rng.lognormvariate(mu, sigma)


def trial(scenario: dict[str, Any], buckets: int, rng: random.Random, records: list[Record]) -> int:
    """Runs one trial, appends its records, and returns the number of requests."""
    load, fleet, cache = scenario["workload"][0], scenario["fleet"], scenario["cache"]
    warmup, duration, cap = (number(v) for v in (scenario["warmup"], scenario["duration"], cache["idle_cap"]))
    output, overhead, idle = (
        sampler(s, rng) for s in (load["output_tokens"], fleet["overhead"], cache["idle"])
    )
    tokens = load["prefix_tokens"] + load["suffix_tokens"]
    env = simpy.Environment()
    machines: dict[int, simpy.Resource] = defaultdict(lambda: simpy.Resource(env, fleet["slots"]))
    orders: dict[Combo, list[tuple[int, deque[float]]]] = defaultdict(list)
    entries: dict[tuple[int, Combo], tuple[float, float]] = {}
    count = 0

    def route(combo: Combo) -> tuple[int, bool]:
        if rng.random() < fleet["stray"]:
            return rng.randrange(fleet["machines"]), False
        order = orders[combo]
        for rank, (machine, window) in enumerate(order):
            while window and window[0] <= env.now - 60:
                window.popleft()
            if len(window) < fleet["overflow_rpm"]:
                window.append(env.now)
                return machine, rank > 0
        taken = {machine for machine, _ in order}
        if len(taken) == fleet["machines"]:
            sys.exit("one combo fills the whole fleet, which this baseline does not cover")
        while (machine := rng.randrange(fleet["machines"])) in taken:
            pass
        order.append((machine, deque([env.now])))
        return machine, len(order) > 1

    def request() -> Generator[simpy.Event, Any, None]:
        arrival, prefix = env.now, rng.randrange(load["prefixes"])
        combo = (prefix, rng.randrange(buckets))
        machine, overflowed = route(combo)
        with machines[machine].request() as slot:
            yield slot
            readable, expiry = entries.get((machine, combo), (0, 0))
            cached = load["prefix_tokens"] // 128 * 128 if readable <= env.now < expiry else 0
            prefill = (tokens - cached) / fleet["prefill_tps"] + cached / fleet["cached_tps"]
            life = idle()
            if rng.random() < cache["linger"]:
                life = rng.uniform(life, cap)
            entries[machine, combo] = (readable if env.now < expiry else env.now + prefill, env.now + life)
            if arrival >= warmup:
                records.append((tokens, cached, overflowed, overhead() + env.now - arrival + prefill))
            yield env.timeout(prefill + output() / fleet["decode_tps"])

    def arrivals() -> Generator[simpy.Event, Any, None]:
        nonlocal count
        while True:
            yield env.timeout(rng.expovariate(load["rpm"] / 60))
            if env.now >= duration:
                return
            count += 1
            env.process(request())

    env.process(arrivals())
    env.run()
    return count


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        scenario = tomllib.load(file)
    trials = int(sys.argv[2]) if len(sys.argv) > 2 else scenario["trials"]
    rng, cells, simulated, start = random.Random(scenario["seed"]), [], 0, time.perf_counter()
    for buckets in scenario["sweep"]["workload.buckets"]:
        records: list[Record] = []
        simulated += sum(trial(scenario, buckets, rng, records) for _ in range(trials))
        tokens, cached, overflowed, latencies = zip(*records, strict=True)
        ttft = sorted(latencies)
        cells.append(
            {
                "buckets": buckets,
                "hit_ratio": round(sum(cached) / sum(tokens), 4),
                "overflow_share": round(sum(overflowed) / len(records), 4),
                **{f"ttft_p{p}_s": round(ttft[len(ttft) * p // 100], 3) for p in (50, 95, 99)},
            }
        )
    print(json.dumps({"cells": cells, "requests_per_s": round(simulated / (time.perf_counter() - start))}))


if __name__ == "__main__":
    main()
