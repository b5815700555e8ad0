"""What differs between the CPU and a GPU: precision, graphs, and running out of memory."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import torch

from surefit.errors import warn

T = TypeVar("T")
LEAST_BATCH = 32
WARM_UP_STEPS = 3


@cache
def working_type(device: str) -> torch.dtype:
    """bfloat16 where the hardware multiplies it; elsewhere it is slower than single precision."""
    if device == "cuda":
        is_native = torch.cuda.get_device_capability()[0] >= 8
    else:
        is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def full_precision(device: str) -> AbstractContextManager[object]:
    """cuDNN would round convolutions to ten bits, and the NumPy predictor would then differ."""
    return torch.backends.cudnn.flags(enabled=False) if device == "cuda" else nullcontext()


def within_memory(train: Callable[[str, int], T], device: str, batch: int) -> T:
    """`train(device, batch)`. If the GPU runs out of memory: smaller batches, then the CPU."""
    size = batch
    while device == "cuda" and torch.cuda.is_available():
        try:
            result = train(device, size)
        except torch.cuda.OutOfMemoryError:
            pass
        else:
            if size < batch:
                warn(f"The GPU ran out of memory, so batches were cut from {batch} rows to {size}.")
            return result
        # Only outside the `except` block are the failed attempt's tensors free.
        torch.cuda.empty_cache()
        size //= 4
        if size < LEAST_BATCH:
            warn("The GPU ran out of memory, so a network was trained on the CPU, which is slower.")
            break
    return train("cpu", batch)


class CudaGraphStep:
    """A step that is recorded once as a CUDA graph, and then costs a single launch.

    It must read its inputs from tensors that stay in place, and never wait for the device.
    """

    def __init__(self, step: Callable[[], None]) -> None:
        self.step = step
        self.calls = 0
        self.stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            # Libraries choose kernels and take workspace on first use, which cannot be recorded.
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step()
        self.graph.replay()
