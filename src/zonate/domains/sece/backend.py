"""PyTorch's device, threads and optimiser. Random numbers all come from a NumPy generator."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from zonate.arrays import Float32, Floats
from zonate.domains.sece.dropout import dropout_scales
from zonate.errors import InputError, Option
from zonate.runtime.parallel import thread_count

T = TypeVar("T")

CPU = torch.device("cpu")


def pick_device(name: str | None) -> torch.device:
    """The named device, or by default a CUDA GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    n_gpus = torch.cuda.device_count()
    usable = ["cpu", *["cuda"] * (n_gpus > 0), *(f"cuda:{i}" for i in range(n_gpus))]
    if str(name) not in usable:
        raise InputError(
            Option("device", bare=True),
            f" is {name!r}, which PyTorch cannot use here; choose from {usable}.",
        )
    return torch.device(name)


def product_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a processor that multiplies it natively. Others emulate it, slowly."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    fast = device.type == "cpu" and native() and torch.backends.mkldnn.is_available()
    return torch.bfloat16 if fast else torch.float32


@contextmanager
def torch_session() -> Iterator[None]:
    """Gradients on, and one thread for each operation. The caller's settings return afterwards.

    SECE's operations are too short to gain from being split, and sums that are not split give
    the same result on any number of cores.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def pinned(items: Sequence[T]) -> Iterator[Callable[[Callable[[T], Any]], list[Any]]]:
    """A function that maps over `items` in order, always with the same thread for an item."""
    n = min(thread_count(), len(items))
    runs = [items[i * len(items) // n : (i + 1) * len(items) // n] for i in range(n)]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(ThreadPoolExecutor(1, "zonate", torch.set_num_threads, (1,)))
            for _ in runs[1:]
        ]

        def each(func: Callable[[T], Any]) -> list[Any]:
            def apply(run: Sequence[T]) -> list[Any]:
                return [func(item) for item in run]

            futures = [w.submit(apply, run) for w, run in zip(workers, runs[1:], strict=True)]
            return apply(runs[0]) + [result for future in futures for result in future.result()]

        yield each


def to_tensor(array: Floats, device: torch.device) -> Tensor:
    """A float32 tensor, which may share the array's memory."""
    return torch.from_numpy(np.require(array, np.float32, ["C", "W"])).to(device)


def to_array(tensor: Tensor) -> Float32:
    return tensor.detach().cpu().numpy()


def uniform(
    shape: tuple[int, ...], bound: float, rng: np.random.Generator, device: torch.device
) -> Tensor:
    return to_tensor(rng.uniform(-bound, bound, shape), device)


def dropout(x: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
    return x * to_tensor(dropout_scales(x.shape, rate, rng), x.device)


class Adam:
    """PyTorch's fused Adam step. Its optimiser class takes a second to import a compiler."""

    def __init__(self, parameters: Sequence[Tensor], rate: float, eps: float = 1e-8) -> None:
        self.parameters = [p.detach() for p in parameters]
        self.rate, self.eps = rate, eps
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def step(self, gradients: Sequence[Tensor]) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=self.eps,
            maximize=False,
        )
