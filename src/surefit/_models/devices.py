"""Where the networks train: the CPU, or a CUDA device."""

import os
from ctypes import CDLL, byref, c_int
from functools import cache
from importlib.util import find_spec

from surefit._utils.errors import SurefitError, install_hint


def resolve_device(device: str) -> str:
    """The option `device` as "cpu" or "cuda". PyTorch is imported only where there is a GPU."""
    if device == "cpu":
        return device
    obstacle = _cuda_obstacle()
    if obstacle and device == "cuda":
        raise SurefitError(f'device="cuda" cannot be used (device="auto" can): {obstacle}')
    return "cpu" if obstacle else "cuda"


def _cuda_obstacle() -> str | None:
    if not _driver_sees_gpu():
        return "no NVIDIA GPU was found. Check that nvidia-smi lists one, and CUDA_VISIBLE_DEVICES"
    if find_spec("torch") is None:
        if _xgboost_has_cuda():
            return None
        return f"PyTorch is not installed. {install_hint('neural')}"
    import torch

    if not torch.cuda.is_available() and not _xgboost_has_cuda():
        return (
            f"this build of PyTorch ({torch.__version__}) cannot use the GPU. "
            "Install the build that pytorch.org lists for your CUDA driver"
        )
    return None


@cache
def _driver_sees_gpu() -> bool:
    try:
        driver = CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    count = c_int(0)
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(byref(count)) == 0 and count.value > 0


def _xgboost_has_cuda() -> bool:
    if find_spec("xgboost") is None:
        return False
    import xgboost

    return bool(xgboost.build_info().get("USE_CUDA"))
