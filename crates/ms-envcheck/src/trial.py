"""Multiply two vectors on a device and print what came out. The caller compares it."""

from __future__ import annotations

import importlib
import json
import sys
from typing import Any


def with_mindspore(device: str, a: list[float], b: list[float]) -> tuple[Any, str]:
    mindspore = importlib.import_module("mindspore")
    target = "Ascend" if device == "ascend" else device.upper()
    if hasattr(mindspore, "set_device"):
        mindspore.set_device(target)
    else:
        mindspore.set_context(device_target=target)
    product = mindspore.Tensor(a, mindspore.float32) * mindspore.Tensor(
        b, mindspore.float32
    )
    return product.asnumpy().tolist(), mindspore.get_context("device_target").lower()


def with_torch(device: str, a: list[float], b: list[float]) -> tuple[Any, str]:
    torch = importlib.import_module("torch")
    if device == "ascend":
        importlib.import_module("torch_npu")
    names = {"ascend": "npu", "gpu": "cuda", "cpu": "cpu"}
    product = torch.tensor(a, device=names[device]) * torch.tensor(
        b, device=names[device]
    )
    devices = {name: device for device, name in names.items()}
    return product.cpu().tolist(), devices.get(product.device.type, product.device.type)


def main() -> None:
    framework, device, vectors = sys.argv[1:]
    multiply = with_mindspore if framework == "mindspore" else with_torch
    product, used = multiply(device, *json.loads(vectors))
    print(
        "\nms-envcheck result: " + json.dumps({"product": product, "device": used}),
        flush=True,
    )


if __name__ == "__main__":
    main()
