"""The thread pool behind `parallel`.

Python's threads wake too slowly for layers of a tenth of a millisecond. So the workers wait in
native code for as long as loops keep coming, and only then go back to Python to sleep. An
exported library has the same native code, with `templates/pool.c.j2` in the place of Python.
"""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Iterator

from accel import target
from accel.backends.llvm._machine import load
from accel.backends.llvm._processor import processor
from accel.errors import DeviceError

# Each thread has a share of a loop's steps, so that it finds in its own cache what it made in the
# layer before. Then it helps with the others' shares, so none waits for one that has not begun.
SOURCE = """
; launch, threads, task, slots, extent, is open, active workers, status
; Then come the counts of the steps that are taken from each share, on cache lines of their own.
; A pointer has eight bytes here on any processor.
%Pool = type { i64, i64, i64, i64, i64, i64, i64, i64, [0 x [16 x i64]] }
declare i32 @sched_yield()

define internal void @drain(ptr %pool, i64 %own) {
entry:
  %threads.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %task.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %slots.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %extent.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %open = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %status = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %threads = load i64, ptr %threads.at
  %task = load ptr, ptr %task.at
  %slots = load ptr, ptr %slots.at
  %extent = load i64, ptr %extent.at
  %pieces = mul i64 %threads, 8  ; several in each share, in case its thread is held up
  %piece = sdiv i64 %extent, %pieces
  %grain = call i64 @llvm.smax.i64(i64 %piece, i64 1)
  br label %choose
choose:
  %share = phi i64 [ %own, %entry ], [ %following, %move ]
  %taken = getelementptr %Pool, ptr %pool, i32 0, i32 8, i64 %share, i32 8
  %before = mul i64 %extent, %share
  %after = add i64 %before, %extent
  %first = sdiv i64 %before, %threads
  %last = sdiv i64 %after, %threads
  br label %take
take:
  %done = atomicrmw add ptr %taken, i64 %grain seq_cst
  %begin = add i64 %first, %done
  %some = icmp slt i64 %begin, %last
  br i1 %some, label %run, label %move
run:
  %beyond = add i64 %begin, %grain
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %last)
  %result = call i64 %task(ptr %slots, i64 %begin, i64 %end)
  %failed = icmp ne i64 %result, 0
  br i1 %failed, label %report, label %take
report:
  atomicrmw or ptr %status, i64 %result seq_cst
  br label %take
move:
  %up = add i64 %share, 1
  %following = urem i64 %up, %threads
  %more = icmp ne i64 %following, %own
  br i1 %more, label %choose, label %close
close:
  store atomic i64 0, ptr %open seq_cst, align 8
  ret void
}

define i64 @accelrt_launch(ptr %pool, ptr %task, ptr %slots, i64 %extent) {
entry:
  %threads.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %task.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %slots.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %extent.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %open = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %active = getelementptr %Pool, ptr %pool, i32 0, i32 6
  %status = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %threads = load i64, ptr %threads.at
  br label %clear
clear:
  %share = phi i64 [ 0, %entry ], [ %following, %clear ]
  %taken = getelementptr %Pool, ptr %pool, i32 0, i32 8, i64 %share, i32 8
  store i64 0, ptr %taken
  %following = add i64 %share, 1
  %more = icmp slt i64 %following, %threads
  br i1 %more, label %clear, label %begin
begin:
  store ptr %task, ptr %task.at
  store ptr %slots, ptr %slots.at
  store i64 %extent, ptr %extent.at
  store i64 0, ptr %status
  store atomic i64 1, ptr %open seq_cst, align 8
  call void @drain(ptr %pool, i64 0)
  br label %wait
wait:
  %workers = load atomic i64, ptr %active seq_cst, align 8
  %busy = icmp ne i64 %workers, 0
  br i1 %busy, label %pause, label %done
pause:
  call void @linger(ptr %active, i64 %workers)
  br label %wait
done:
  %result = load i64, ptr %status
  ret i64 %result
}

; Watch a number for a microsecond or so. If it stays, let any other thread have the core.
define internal void @linger(ptr %at, i64 %old) {
entry:
  br label %look
look:
  %left = phi i64 [ 4000, %entry ], [ %fewer, %count ]
  %seen = load atomic i64, ptr %at monotonic, align 8
  %same = icmp eq i64 %seen, %old
  br i1 %same, label %count, label %done
count:
  %fewer = sub i64 %left, 1
  %patient = icmp sgt i64 %fewer, 0
  br i1 %patient, label %look, label %yield
yield:
  call i32 @sched_yield()
  br label %done
done:
  ret void
}

; Workers have numbers from 1 on.
define void @accelrt_work(ptr %pool, i64 %number, i64 %patience) {
entry:
  %open = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %active = getelementptr %Pool, ptr %pool, i32 0, i32 6
  br label %look
look:
  %left = phi i64 [ %patience, %entry ], [ %patience, %leave ], [ %fewer, %pause ]
  %seen = load atomic i64, ptr %open seq_cst, align 8
  %found = icmp ne i64 %seen, 0
  br i1 %found, label %join, label %pause
join:  ; once counted, look again: the loop may have ended, and the next be half written
  atomicrmw add ptr %active, i64 1 seq_cst
  %again = load atomic i64, ptr %open seq_cst, align 8
  %still = icmp ne i64 %again, 0
  br i1 %still, label %help, label %leave
help:
  call void @drain(ptr %pool, i64 %number)
  br label %leave
leave:
  atomicrmw sub ptr %active, i64 1 seq_cst
  br label %look
pause:
  call void @linger(ptr %open, i64 0)
  %fewer = sub i64 %left, 1
  %patient = icmp sgt i64 %fewer, 0
  br i1 %patient, label %look, label %sleep
sleep:
  ret void
}
"""
FIELDS, FIELDS_OF_A_THREAD = 8, 16
PATIENCE = 700  # looks for work before a worker sleeps: about a millisecond


def thread_count() -> int:
    """The cores that this process may use, capped by `ACCEL_NUM_THREADS`."""
    return _capped_cores(os.environ.get("ACCEL_NUM_THREADS", ""))


@functools.cache
def _capped_cores(text: str) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = text.strip()
    if cap and not (cap.isdecimal() and int(cap)):
        raise DeviceError(f"ACCEL_NUM_THREADS is {cap!r}; give a whole number of 1 or more")
    return min(int(cap), cores or 1) if cap else cores or 1


class _Pool:
    def __init__(self, threads: int) -> None:
        self._engine = load(SOURCE, processor(target.create("llvm")))
        self._state = (ctypes.c_uint64 * (FIELDS + FIELDS_OF_A_THREAD * threads))()
        self._state[0] = self._engine.get_function_address("accelrt_launch")
        self._state[1] = threads
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        self._wait_for_work = signature(self._engine.get_function_address("accelrt_work"))
        self._engine.detach()  # never freed, as workers may be inside it when Python exits
        self._alarms = [threading.Event() for _ in range(threads - 1)]
        self._in_use = threading.Lock()
        for worker in enumerate(self._alarms, 1):
            threading.Thread(target=self._work, args=worker, name="accel", daemon=True).start()

    def _work(self, number: int, alarm: threading.Event) -> None:
        while alarm.wait():
            self._wait_for_work(self._state, number, PATIENCE)
            alarm.clear()

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[object]:
        if not self._in_use.acquire(blocking=False):
            yield None
            return
        try:
            for alarm in self._alarms:
                if not alarm.is_set():
                    alarm.set()
            yield self._state
        finally:
            self._in_use.release()


_pool_of = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_pool_of.cache_clear)  # threads do not survive a fork


def borrow_pool() -> contextlib.AbstractContextManager[object]:
    """The pool for a kernel to use. It is None for one thread, or while another kernel has it."""
    threads = thread_count()
    return _pool_of(threads).borrowed() if threads > 1 else contextlib.nullcontext()
