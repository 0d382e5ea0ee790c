"""Under msrun: in its fourth step, rank 1 stays in a loop that `sleeps` or `spins`."""

import sys
import time

import mindspore
from mindspore.communication import get_rank, init

mindspore.set_device("CPU")
init()
for step in range(6):
    if (step, get_rank()) == (3, 1):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            if sys.argv[1] == "sleeps":
                time.sleep(0.001)
    print(step, mindspore.ops.AllReduce()(mindspore.ops.ones(2)), flush=True)
