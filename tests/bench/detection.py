#!/usr/bin/env python3
"""Shows, on one idle Hopper GPU, what the check reaches, what it finds, and that it finds nothing
on a sound card. Exits 1 if a target is missed."""

import argparse
import collections
import csv
import json
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BUILD  # noqa: E402
from worker import SWEEPS, WORKER, Worker  # noqa: E402

DEFECTIVE_WORKER = BUILD / "tests/gpu/detection/defective-worker"
RARITIES = (16, 24, 30)
UNITS = list(dict.fromkeys(SWEEPS.values()))
IN_RELEASE_1 = {"integer", "fp32", "fp64", "shared-memory", "tf32 tensor", "fp16 tensor",
                "bf16 tensor", "fp8 tensor", "int8 tensor"}
EVERY_SM = 0xffff
# Hopper counts fp16 and bf16 arithmetic under tensor_op_hmma.
PIPES = ("alu", "fma", "fp64", "xu", "lsu", "adu", "tex", "tma", "tensor_op_hmma",
         "tensor_op_imma", "tensor_op_dmma", "tensor_op_gmma")


def compute(worker, **members):
    return worker.run(["compute_integrity"], **members)["compute_integrity"]


def is_found(worker, file, unit, rarity, sweeps):
    """One trial. A defect of the L2 cache is no SM's, so any SM may meet it."""
    shared = unit == "L2-cache"
    sm = EVERY_SM if shared else random.randrange(worker.devices[0]["set"]["sm_count"])
    file.write_text(json.dumps({"unit": unit, "sm": sm, "rarity": rarity, "sweeps": sweeps,
                                "bit": random.randrange(64), "key": random.getrandbits(32)}))
    result = compute(worker, seed=random.getrandbits(32))
    if result["outcome"] == "ok":
        return False
    reason = result["reason"]
    if not (reason.startswith(f"wrong {unit} result") if shared
            else reason == f"wrong {unit} result on SM {sm}"):
        sys.exit(f"a defect of {unit} on SM {sm} gave: {reason}")
    return True


def rates(options, folder):
    """How often the right unit and SM are named, where one bit is wrong on one operand pattern in
    2^16, 2^24 or 2^30. Each trial has a new seed, SM, bit and set of patterns. Build
    tests/gpu/detection/defective-worker first."""
    file = folder / "defect.json"
    met = True
    with Worker(command=[DEFECTIVE_WORKER], resident=True, DEFECT=file) as worker:
        print(f"{worker.enumerate().devices[0]['set']['name']}; {options.trials} trials")
        print(f"{'one in':<18}", *(f"{f'2^{rarity}':>7}" for rarity in RARITIES), " release 1")
        for unit in options.units:
            found = [100 * sum(is_found(worker, file, unit, rarity, sweeps)
                               for _ in range(count)) / count
                     for sweeps in ([True, False] if unit in IN_RELEASE_1 else [True])
                     for rarity, count in zip(RARITIES, options.trials)]
            print(f"{unit:<18}", *(f"{rate:6.1f}%" for rate in found), flush=True)
            met &= found[1] >= 99
    return met


def pipes(options, folder):
    """Nsight Compute's count of warp instructions on each pipe, in compute_integrity. It leaves
    out the thousands of launches of the constant sweep, which would take too long to profile."""
    metrics = [f"sm__inst_executed_pipe_{pipe}.sum" for pipe in PIPES]
    with Worker(command=["ncu", "--clock-control", "none", "--csv", "--log-file", folder / "log",
                         "--kernel-name", "regex:^(?!constant_memory)",
                         "--metrics", ",".join(metrics), WORKER]) as worker:
        worker.socket.settimeout(300)
        result = compute(worker.enumerate())
    counts = collections.defaultdict(collections.Counter)
    log = (folder / "log").read_text()
    for row in csv.DictReader(line for line in log.splitlines() if line.startswith('"')):
        kernel = re.sub(r".*::|\(launch\)", "", row["Kernel Name"]) + row["Block Size"]
        count = row["Metric Value"].replace(",", "")
        counts[row["Metric Name"]][kernel] += int(count) if count.isdigit() else 0
    for pipe, metric in zip(PIPES, metrics):
        print(f"{pipe:<16}{sum(counts[metric].values()):>15,}  mostly",
              *(f"{kernel} {count:,}" for kernel, count in counts[metric].most_common(3) if count))
    return result["outcome"] == "ok" and all(sum(counts[metric].values()) for metric in metrics)


def rounds(options, folder):
    """Rounds of compute_integrity alone. Several workers share the GPU, so that it need not wait
    while the host works out references, and they preempt one another's kernels."""
    def take(count):
        with Worker(resident=True) as worker:
            worker.enumerate()
            return [compute(worker) for _ in range(count)]

    with ThreadPoolExecutor(options.workers) as pool:
        shares = [len(range(i, options.count, options.workers)) for i in range(options.workers)]
        results = [result for share in pool.map(take, shares) for result in share]
    alarms = [result for result in results if result["outcome"] != "ok"]
    print(*alarms, f"{len(alarms)} alarms in {len(results)} rounds", sep="\n")
    return not alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    parsers = {}
    for function in (rates, pipes, rounds):
        parsers[function] = commands.add_parser(function.__name__, help=function.__doc__)
        parsers[function].set_defaults(function=function)
    parsers[rates].add_argument("--trials", type=int, nargs=3, default=[5, 150, 20], metavar="N")
    parsers[rates].add_argument("--units", nargs="+", choices=UNITS, default=UNITS, metavar="UNIT")
    parsers[rounds].add_argument("--count", type=int, default=2000)
    parsers[rounds].add_argument("--workers", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not options.function(options, Path(folder)))


if __name__ == "__main__":
    main()
