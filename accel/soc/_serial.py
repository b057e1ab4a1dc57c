"""Talking to the SoC's boot ROM and firmware, through the serial port of a board or a simulator."""

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from accel.soc._firmware import Firmware
from accel.soc._hardware import BAUD
from sim.rtl import RtlError
from sim.rtl.internal import ERRORS

_BOOT_SECONDS, _PASS_SECONDS = 5, 600
_TOO_LONG = 0xFFFFFFFF  # for any memory, so the boot ROM only answers it
_CORE_ERROR, _TRAPPED = 5, 256
_PROBLEMS = {  # by `enum accel_model_status`
    1: "the arena is out of the core's reach",
    2: "the core has another config than the model's",
    3: "the core is running another job",
    4: "the core did not finish in time",
}


class Link(NamedTuple):
    """`receive(count, seconds)` gives fewer bytes if the other end has stopped."""

    send: Callable[[bytes], object]
    receive: Callable[[int, float], bytes]


class Answer(NamedTuple):
    """The cycles of one pass, and the bytes of its outputs."""

    host: int
    accelerator: int
    core: int
    steps: list[int]
    outputs: bytes


@contextlib.contextmanager
def board_at(port: str) -> Iterator[Link]:
    import serial

    def receive(count: int, seconds: float) -> bytes:
        device.timeout = seconds
        return device.read(count)

    try:
        with serial.Serial(port, BAUD, exclusive=True) as device:
            yield Link(device.write, receive)
    except serial.SerialException as error:
        raise RtlError(f"cannot use the serial port {port}: {error}") from None


def boot(link: Link, firmware: Firmware, *, is_preloaded: bool) -> None:
    """Start the firmware, once it is known to fit."""
    link.send(struct.pack("<I", _TOO_LONG))
    [room] = _unpack(link, "<I", _BOOT_SECONDS)
    if firmware.memory_bytes > room:
        raise RtlError(
            f"the model needs {firmware.memory_bytes:,} bytes as firmware, and the SoC has {room:,}"
        )
    image = b"" if is_preloaded else firmware.image
    link.send(struct.pack("<I", len(image)) + image)
    _unpack(link, "<I", _BOOT_SECONDS)
    _check_status(link)


def run_pass(link: Link, firmware: Firmware, inputs: bytes, output_bytes: int) -> Answer:
    link.send(b"\1" + inputs)
    _check_status(link)
    host, accelerator, core, *ends = _unpack(link, f"<{4 + len(firmware.steps)}Q", _PASS_SECONDS)
    steps = [end - start for start, end in itertools.pairwise(ends)]
    return Answer(host, accelerator, core, steps, _receive(link, output_bytes, _PASS_SECONDS))


def return_to_rom(link: Link) -> None:
    link.send(b"\0")


def _check_status(link: Link) -> None:
    code, detail = _unpack(link, "<II", _PASS_SECONDS)
    if code in range(_TRAPPED, 2 * _TRAPPED):
        raise RtlError(f"the processor trapped at {detail:#x}, with mcause {code - _TRAPPED}")
    if code == _CORE_ERROR and detail < len(ERRORS):
        raise RtlError(f"the core stopped: {list(ERRORS.values())[detail]}")
    if code:
        raise RtlError(_PROBLEMS.get(code, "the SoC's answer makes no sense; reset the board"))


def _unpack(link: Link, form: str, seconds: float) -> tuple[int, ...]:
    return struct.unpack(form, _receive(link, struct.calcsize(form), seconds))


def _receive(link: Link, count: int, seconds: float) -> bytes:
    if len(data := link.receive(count, seconds)) < count:
        raise RtlError("the SoC does not answer; on a board, load its bitstream or reset it")
    return data
