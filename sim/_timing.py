"""The timing model: when each instruction of a Program starts and ends."""

import numpy as np

from isa import AluOp, Error, Extension, Memory, Module, Opcode, Program, ProgramError, Timing
from isa.internal import MAX_TOKENS, QUEUES, Queue, as_records
from sim import _contract as contract
from sim._remember import remembered
from sim._work import Work, measure

# What the event loop is told of an instruction's neighbours, and what it finds out. -1 is none.
_LINKS = ("prev_pusher", "next_pusher", "follower", "makes_room")
_FOUND = ("arrived", "dealt", "start", "end")
_WAITS = ("fetch_wait", "prev_wait", "next_wait", "memory_wait")


class DeadlockError(Error):
    """A program whose modules wait for tokens that never come."""


@remembered
def timing(program: Program) -> Timing:
    """The program's cycles, which do not depend on its data. Computed once for each Program."""
    tasks = scheduled(program)
    if np.any(tasks["end"] < 0):
        raise DeadlockError(_describe_deadlock(program, tasks))
    _check_token_counters(program, tasks)
    start, end, waits = tasks["start"], tasks["end"], [tasks[name] for name in _WAITS]
    return timing_from(int(end.max()), tasks["module"], start, end, waits)


def timing_from(
    cycles: int, module: np.ndarray, start: np.ndarray, end: np.ndarray, waits: list[np.ndarray]
) -> Timing:
    """`waits` are for fetch, the previous module, the next module and memory."""
    fetch, prev, following, memory = waits
    by_token = {
        source.name.lower(): prev * (module - 1 == source) + following * (module + 1 == source)
        for source in Module
    }
    causes = {"fetch": fetch.copy(), **by_token, "memory": memory.copy()}
    arrays = start.copy(), end.copy(), module.copy()
    for array in (*arrays, *causes.values()):
        array.flags.writeable = False
    return Timing(cycles, *arrays, causes)


def scheduled(program: Program) -> np.ndarray:
    """A record for each instruction. Those behind a deadlock have -1 for `start` and `end`."""
    from sim._events import schedule  # Numba is slow to import

    count, work = len(program.insns), measure(program)
    tasks = as_records(
        dict.fromkeys(_FOUND, np.full(count, -1))
        | dict.fromkeys(_WAITS, np.zeros(count, np.int64))
        | _costs(program, work)
        | _links(program, work.module)
    )
    schedule(tasks, program.config)
    return tasks


def _costs(program: Program, work: Work) -> dict[str, np.ndarray]:
    """All but the reads from DRAM takes a time that no other instruction affects."""
    config, insns = program.config, program.columns
    pipeline, is_store = contract.pipeline_of(config), work.module == Module.STORE
    piece_bytes = np.minimum(work.element_bytes, config.bus_bytes)
    groups = work.rows * insns["x_size"]
    gather = np.where(insns["memory_type"] == Memory.PLANES, config.inp_width, 1)
    send = work.row_bytes // piece_bytes // np.maximum(insns["x_size"], 1)
    sending = gather + (groups - 1) * np.maximum(gather, send) + send
    stores = is_store & (groups > 0)

    is_alu, alu_op = insns["opcode"] == Opcode.ALU, insns["alu_opcode"]
    is_requant = is_alu & (alu_op == AluOp.REQUANT)
    is_slow = is_alu & np.isin(alu_op, (AluOp.MUL, AluOp.SHR))
    overhead = np.select(
        [is_requant, is_alu],
        [pipeline.requant_overhead, pipeline.alu_overhead],
        pipeline.product_overhead,
    )
    duration = np.select(
        [work.steps > 0, stores, work.elements > 0],
        [
            overhead + work.steps * np.where(is_slow, pipeline.slow_step, 1),
            pipeline.store_overhead + sending + config.write_latency,
            pipeline.load_overhead + work.elements,
        ],
        pipeline.shortest,
    )
    if config.has(Extension.NESTS):
        duration = _with_nests(program, work, duration, is_requant & (work.steps > 0))
    reads_two_rows = is_alu & ~is_requant & (insns["use_imm"] == 0)
    return {
        "module": work.module,
        "duration": duration,
        "memory_wait": stores * (config.write_latency - 1),
        "needs_copy": (is_store | reads_two_rows) * int(config.pipelined),
        "address": insns["dram_base"] * work.element_bytes,
        "rows": work.rows * ~is_store,
        "row_bytes": work.row_bytes,
        "stride": insns["x_stride"] * work.element_bytes,
        "border": work.elements - groups,
        "piece_bytes": piece_bytes,
        "beat_bytes": np.maximum(piece_bytes, config.bus_bytes * config.full_width_bursts),
    }


def _with_nests(
    program: Program, work: Work, duration: np.ndarray, requantises: np.ndarray
) -> np.ndarray:
    """The durations in a config whose finish stage ends every nest, and also does REQUANT."""
    config, pipeline = program.config, contract.pipeline_of(program.config)
    is_vector = program.columns["opcode"] == Opcode.VECTOR
    overhead = np.where(is_vector, pipeline.vector_overhead, pipeline.dot_overhead)
    return np.select(
        [work.is_setter, work.is_nest, requantises],
        [
            contract.SETTER_CYCLES,
            overhead + work.steps + work.lag,
            pipeline.finished_requant_overhead + work.steps * config.row_cycles,
        ],
        duration,
    )


def token_users(program: Program, module: np.ndarray, queue: Queue) -> tuple[np.ndarray, ...]:
    """The instructions that push to a token queue, and those that pop from it."""
    insns = program.columns
    pushes = np.flatnonzero((module == queue.source) & (insns[queue.push_flag] > 0))
    return pushes, np.flatnonzero((module == queue.target) & (insns[queue.pop_flag] > 0))


def _links(program: Program, modules: np.ndarray) -> dict[str, np.ndarray]:
    """The n-th pop of a queue meets its n-th push. One with no push links past the end."""
    depth = program.config.queue_depth
    links = {name: np.full(len(modules), -1) for name in _LINKS}
    for module in Module:
        own = np.flatnonzero(modules == module)
        links["follower"][own[:-1]] = own[1:]
        links["makes_room"][own[depth:]] = own[:-depth]
    for queue in QUEUES:
        pushes, pops = token_users(program, modules, queue)
        pusher = links["prev_pusher" if queue.source < queue.target else "next_pusher"]
        pusher[pops] = len(modules)
        pusher[pops[: len(pushes)]] = pushes[: len(pops)]
    return links


def _check_token_counters(program: Program, tasks: np.ndarray) -> None:
    for queue in QUEUES if len(tasks) > MAX_TOKENS else ():
        pushes, pops = token_users(program, tasks["module"], queue)
        popped = np.searchsorted(tasks["start"][pops], tasks["end"][pushes])
        overflows = np.arange(len(pushes)) - popped >= MAX_TOKENS
        if overflows.any():
            raise ProgramError(
                f"{program.describe(pushes[overflows.argmax()])} pushes a token to {queue}, "
                f"which is full with {MAX_TOKENS:,}"
            )


def _describe_deadlock(program: Program, tasks: np.ndarray) -> str:
    lines = ["deadlock:"]
    for module in Module:
        left = np.flatnonzero((tasks["module"] == module) & (tasks["end"] < 0))
        state = _describe_wait(program, tasks, left[0]) if len(left) else "has nothing left to run"
        lines.append(f"  {module.name.lower()} {state}")
    undealt = np.flatnonzero(tasks["dealt"] < 0)
    if len(undealt):
        queue = Module(tasks["module"][undealt[0]]).name.lower()
        lines.append(f"  fetch waits for room in the {queue} queue for instruction {undealt[0]}")
    return "\n".join(lines)


def _describe_wait(program: Program, tasks: np.ndarray, index: int) -> str:
    task = tasks[index]
    if task["dealt"] < 0:
        return f"waits for fetch to deliver {program.describe(index)}"
    tokens = []
    for step, pusher in ((-1, task["prev_pusher"]), (1, task["next_pusher"])):
        if pusher == len(tasks) or (pusher >= 0 and tasks["end"][pusher] < 0):
            giver = "no instruction" if pusher == len(tasks) else program.describe(pusher)
            source = Module(task["module"] + step).name.lower()
            tokens.append(f"a token from {source}, which {giver} pushes")
    return f"waits at {program.describe(index)} for {', and '.join(tokens)}"
