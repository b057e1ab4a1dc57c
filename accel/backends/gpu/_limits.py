"""Refusing a launch that a GPU cannot carry out."""

import math
from collections.abc import Sequence
from typing import NoReturn

from accel import ir
from accel.backends.gpu._launches import Launch
from accel.errors import ScheduleError
from accel.registry import GPUS, Limits
from accel.target import Target

ALIGNMENT = 16  # of shared arrays, so that a thread can load four words at once

_MOST_THREAD_BYTES = 512 << 10
_UNKNOWN = Limits(2**31, (2**31,) * 3, 2**31, 2**62)


def _with_options(limits: Limits, target: Target) -> Limits:
    threads = int(target.options.get("max_num_threads", limits.threads))
    shared = int(target.options.get("max_shared_memory_per_block", limits.shared_bytes))
    if not GPUS[target.kind].may_exceed_limits:
        threads, shared = min(threads, limits.threads), min(shared, limits.shared_bytes)
    return limits._replace(threads=threads, shared_bytes=shared)


def target_limits(target: Target) -> Limits:
    """What is known with no device. Where devices differ, their own come at the launch."""
    gpu = GPUS[target.kind]
    return _with_options(_UNKNOWN if gpu.may_exceed_limits else gpu.limits, target)


def planning_limits(target: Target) -> Limits:
    """What a schedule should keep within, to run on every device of the target."""
    return _with_options(GPUS[target.kind].limits, target)


def _refuse(launch: Launch, problem: str, most: int, owner: str, remedy: str) -> NoReturn:
    raise ScheduleError(f"stage {launch.stage}: {problem}, but {owner} allows {most:,}; {remedy}")


def _bytes(buffer: ir.Buffer) -> int:
    if ir.is_symbolic(*buffer.shape):
        raise ScheduleError(
            f"stage {buffer.name}: it needs {list(buffer.shape)} values of {buffer.scope} memory, "
            "whose size is fixed; split its reader's loops, and compute_at an outer one"
        )
    return buffer.size * ir.dtypes.container(buffer.dtype).itemsize


def check_block(launch: Launch, limits: Limits, owner: str) -> None:
    threads, smaller = math.prod(launch.block), "split by a smaller factor"
    bound = {tag: f"{launch.axes[tag]} on {tag}" for tag in ir.THREADS if tag in launch.axes}
    if threads > limits.threads:
        parts = " × ".join(f"{launch.sizes[tag]:,} of {text}" for tag, text in bound.items())
        _refuse(
            launch, f"a block has {threads:,} threads ({parts})", limits.threads, owner, smaller
        )
    for tag, size, most in zip(ir.THREADS, launch.block, limits.block, strict=True):
        if size > most:
            _refuse(launch, f"{bound[tag]} has {size:,} threads", most, owner, smaller)
    if (arrays := len(launch.buffers("global"))) > limits.arrays:
        _refuse(launch, f"it uses {arrays} arrays", limits.arrays, owner, "compute it in parts")
    local = min(limits.local_bytes // threads, _MOST_THREAD_BYTES)
    for memory, user, most in (
        ("shared", "block", limits.shared_bytes),
        ("local", "thread", local),
    ):
        sizes = {b.name: _bytes(b) for b in launch.buffers(memory)}
        total = sum(
            size + (-size % ALIGNMENT if memory == "shared" else 0) for size in sizes.values()
        )
        if total > most:
            parts = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
            problem = f"a {user} needs {total:,} bytes of {memory} memory ({parts})"
            _refuse(launch, problem, most, owner, "use smaller tiles, or compute_at an inner loop")


def check_grid(launch: Launch, grid: Sequence[ir.Size], limits: Limits, owner: str) -> None:
    for tag, size, most in zip(ir.BLOCKS, grid, limits.grid, strict=True):
        if not ir.is_symbolic(size) and size > most:
            problem = f"{launch.axes[tag]} on {tag} has {size:,} blocks"
            _refuse(launch, problem, most, owner, "bind it to blockIdx.x, or split it")
