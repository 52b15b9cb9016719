"""Finding out whether CUDA is there, without importing torch where it is not."""

import ctypes
import sys
from functools import cache

from hdrkit.errors import HdrkitError

DEVICES = ("auto", "cpu", "cuda")


@cache
def _has_driver() -> bool:
    """Loading NVIDIA's driver starts no GPU, so forking afterwards stays safe."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _torch_sees_a_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def pick_device(name: str) -> str:
    """The device that one of `DEVICES` means here."""
    if name not in DEVICES:
        raise HdrkitError(f"the device is auto, cpu or cuda, not {name}")
    if name != "cpu" and _has_driver() and _torch_sees_a_gpu():
        return "cuda"
    if name == "cuda":
        raise HdrkitError("--device cuda: there is no CUDA GPU that torch can use")
    return "cpu"
