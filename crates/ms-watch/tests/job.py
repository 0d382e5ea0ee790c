"""A launcher and its ranks, with no framework: python3 job.py FAULT CULPRIT [FIRST_RANK RANKS_HERE WORLD].

The ranks meet at each step through files in the current folder.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def meet(step, rank, world):
    Path(f"arrived-{step}-{rank}").touch()
    while not all(Path(f"arrived-{step}-{other}").exists() for other in range(world)):
        time.sleep(0.001)


def go_wrong(fault):
    if fault == "sleep":
        time.sleep(60)
    if fault == "pause":
        while not Path("go-on").exists():
            time.sleep(0.01)
    if fault == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)
    if fault == "leave":
        os._exit(0)
    if fault == "raise":
        print(f"[rank{os.environ['RANK']}]: KeyError: 'label'", file=sys.stderr)
        sys.exit(1)


def work():
    while not Path("go-on").exists():
        compute()
        rest()


def compute():
    sum(range(500_000))


def rest():
    time.sleep(0.02)


def train(fault, culprit, rank, world):
    signal.alarm(90)
    for step in range(6):
        time.sleep(0.7 if fault == "leave" else 0)
        if (step, rank) == (3, culprit):
            go_wrong(fault)
        if fault == "work":
            work()
        if fault == "leave" and step == 3:
            time.sleep(1)
            sys.exit(f"[rank{rank}]: RuntimeError: Connection closed by peer [192.0.2.9]:4100")
        meet(step, rank, world)
        print(f"step {step} loss 1.0", flush=True)


def launch(first=0, count=3, world=3):
    variables = [{**os.environ, "RANK": str(first + nth), "WORLD_SIZE": str(world)} for nth in range(count)]
    ranks = [subprocess.Popen([sys.executable, *sys.argv[:3]], env=env, start_new_session=True) for env in variables]
    Path(f"pids-{first}").write_text(" ".join(str(rank.pid) for rank in ranks))
    for _ in ranks:
        if os.wait()[1]:
            for rank in ranks:
                rank.kill()
            sys.exit(7)


if "RANK" in os.environ:
    train(sys.argv[1], int(sys.argv[2]), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
else:
    launch(*map(int, sys.argv[3:]))
