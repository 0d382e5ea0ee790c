"""ms-watch and ms-triage on real jobs: the project's example under torchrun, and one under msrun."""

import json
import socket
import subprocess
import time
from pathlib import Path

import ms_tools
import pytest
from launch import CHECKOUT, JOBS, run, torchrun

TRAIN = CHECKOUT / "crates/ms-watch/examples/train.py"
STOP = ["--stall", "8", "--on-stall", "stop"]


def watch(*words, status):
    printed = run("ms-watch", "--out", "out", *words, status=status)
    verdict = json.loads(Path("out/verdict.json").read_text())
    assert ms_tools.triage("out").to_dict()["culprit_ranks"] == verdict["culprit_ranks"]
    return verdict, printed


@pytest.mark.torch
def test_a_healthy_job_raises_no_alarm():
    verdict, _ = watch(*STOP, "--", *torchrun(2), TRAIN, "--steps", "20", status=0)
    assert verdict["verdict"] == "healthy"


@pytest.mark.torch
def test_a_stall_is_laid_on_the_data_loader():
    verdict, _ = watch(*STOP, "--", *torchrun(2), TRAIN, "hang", status=1)
    assert (verdict["verdict"], verdict["culprit_ranks"]) == ("hang", [1])
    assert "data loader" in verdict["summary"]


@pytest.mark.torch
def test_a_crash_is_explained_last():
    verdict, printed = watch("--", *torchrun(2), TRAIN, "crash", status=1)
    assert (verdict["cause"], verdict["culprit_ranks"]) == ("user_exception", [1])
    assert "Traceback" not in printed.stderr.rpartition(verdict["summary"])[2]


@pytest.mark.torch
def test_a_straggler_is_named():
    verdict, _ = watch("--", *torchrun(2), TRAIN, "slow", "--slowdown", "2", status=0)
    assert (verdict["verdict"], verdict["culprit_ranks"]) == ("slow", [1])


@pytest.mark.torch
def test_attach_names_the_sleeping_rank():
    with subprocess.Popen([*torchrun(3), TRAIN, "hang"], stderr=subprocess.PIPE, text=True) as job:
        try:
            assert any("step 11" in line for line in job.stderr)
            time.sleep(1)
            printed = run("ms-watch", "attach", job.pid, "--out", "out", status=1)
        finally:
            job.terminate()
    assert "hang: Rank 2 " in printed.stdout + printed.stderr


@pytest.mark.mindspore
@pytest.mark.parametrize(("ranks", "fault"), [(3, "sleeps"), (2, "spins")])
def test_a_mindspore_rank_that_stalls_is_named(ranks, fault):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    msrun = ["msrun", f"--worker_num={ranks}", f"--local_worker_num={ranks}", "--join=True"]
    job = [f"--master_port={port}", JOBS / "mindspore_stalls.py", fault]
    verdict, _ = watch(*STOP, "--", *msrun, *job, status=1)
    assert (verdict["verdict"], verdict["culprit_ranks"]) == ("hang", [1])
