"""Measures ms-watch on examples/train.py, with a Python that has torch.

usage: python real_jobs.py MS_WATCH overhead|straggler|healthy RUNS
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

TRAIN = Path(__file__).parents[1] / "examples/train.py"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=c10d"]
LOOPBACK = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
RANKS, FIRST_BAD_STEP = 3, 12


def job(watcher: str | None, *arguments: str) -> Iterator[tuple[int, int, str]]:
    """Each line of a run, with the id of its first process and the last step that has ended."""
    with tempfile.TemporaryDirectory() as folder:
        watch = [watcher, "--stall", "5", "--out", folder, "--"] if watcher else []
        command = [*watch, *TORCHRUN, *LOOPBACK, f"--nproc-per-node={RANKS}", str(TRAIN)]
        with subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True) as process:
            step, output = 0, ""
            for line in process.stderr or ():
                output += line
                if ended := re.search(r" step (\d+) loss", line):
                    step = int(ended[1])
                yield process.pid, step, line
        if process.returncode:
            sys.exit(f"{output}{command} gave {process.returncode}")


def processor_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def overhead(watcher: str) -> None:
    for program in (None, watcher):
        marks: dict[int, tuple[float, float]] = {}
        for pid, step, _ in job(program, "--steps", "225"):
            if step in (20, 220):
                marks.setdefault(step, (time.perf_counter(), processor_seconds(pid)))
        wall, used = (end - start for start, end in zip(marks[20], marks[220]))
        cost = f", and the watcher {100 * used / wall / RANKS:.2f}% of a core for each rank"
        print(f"a step takes {1000 * wall / 200:.2f} ms{cost if program else ' unwatched'}")


def straggler(watcher: str) -> None:
    lines = job(watcher, "slow", "--slowdown", "1.1", "--steps", "70")
    steps = [step for _, step, line in lines if f"slow: Rank {RANKS - 1} " in line]
    print(f"named after {steps[0] - FIRST_BAD_STEP + 1} slow steps" if steps else "not named")


def healthy(watcher: str) -> None:
    alarm = re.compile(r"^(ms-watch: )?(slow|hang|mismatch|failed|inconclusive):|no rank has made")
    alarms = [line for _, _, line in job(watcher, "--steps", "50") if alarm.search(line)]
    print(alarms[0].strip() if alarms else "no alarm", f"(load {os.getloadavg()[0]:.1f})")


if __name__ == "__main__":
    program, measure, runs = sys.argv[1:]
    for _ in range(int(runs)):
        {"overhead": overhead, "straggler": straggler, "healthy": healthy}[measure](program)
