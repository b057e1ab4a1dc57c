"""What the accelerator's strategies share: feeding a workload's inputs, and storing its output."""

import dataclasses

import topi_accel as topi
from accel import te
from accel.errors import UnsupportedError
from accel.strategy import Feed, Implementation, Layout, Window, Workload
from accel.target import Target
from isa import Config, Extension, IntType
from isa.internal import upstream
from topi_accel.nn.internal import packed, pad_image
from topi_accel.schedules.vta import _layouts as layouts
from topi_accel.schedules.vta._space import BufferTiling

NO_PADDING = (0, 0, 0, 0)


def fits(values: IntType, word: IntType) -> bool:
    return word.min <= values.min and values.max <= word.max


def require(config: Config, extension: Extension) -> None:
    if not config.has(extension):
        raise UnsupportedError(f"the config lacks the {extension} extension")


class Definition:
    """One workload's tensor expressions in the making, from its feeds to its stored output."""

    def __init__(self, workload: Workload, target: Target, wanted: Layout | None) -> None:
        self.workload, self._target, self.config = workload, target, target.config
        if any(tensor.is_float for tensor in (*workload.inputs, workload.output)):
            raise UnsupportedError("its values are floats")
        self._feeds: list[Feed] = []
        config, output = self.config, workload.output
        self.word = IntType.parse(f"int{config.inp_width}")
        self._layout: Layout
        if isinstance(wanted, layouts.Planes) and config.has(Extension.PACKED_STORE):
            self._layout = wanted
        elif fits(output.values, self.word):
            self._layout = layouts.Blocked(output, config, str(self.word))
        elif wanted == layouts.Blocked(output, config, "int16"):  # for the vector unit to read
            self._layout = wanted
        elif config.has(Extension.WIDE_STORE):
            self._layout = layouts.Blocked(output, config, "int32")
        else:
            self._layout = layouts.Digits(output, config)

    def feed(self, operand: str, layout: Layout, name: str = "") -> te.Tensor:
        """A placeholder for the workload's input of the name `operand`."""
        source = self.workload.positions[operand]
        self._feeds.append(Feed(layout.placeholder(name or operand), source, layout))
        return self._feeds[-1].tensor

    def image(
        self, layout: layouts.Blocked, window: Window, pad_value: int
    ) -> tuple[te.Tensor, Window]:
        """The data, and the window that slides over it. A border of zeros is left out."""
        stored = pad_value - layout.offset
        if not (stored and any(window.padding)):
            return self.feed("data", layout), window
        if self.config.has(Extension.PAD_VALUE) and -128 <= stored <= 127:
            data = pad_image(self.feed("data", layout), window.padding, stored, 1)
        else:
            bordered = dataclasses.replace(layout, border=window.padding, pad_value=pad_value)
            data = self.feed("data", bordered)
        return data, dataclasses.replace(window, padding=NO_PADDING)

    def accumulator_layout(self, operand: str) -> layouts.Blocked:
        tensor = self.workload.input(operand)
        # Upstream's hardware cannot widen bytes as it loads them.
        as_bytes = fits(tensor.values, IntType.parse("int8")) and not upstream.is_upstream(
            self.config
        )
        word = "int8" if as_bytes else "int32"
        return layouts.Blocked(tensor, self.config, word)

    def accumulators(self, operand: str) -> te.Tensor:
        return topi.cast(self.feed(operand, self.accumulator_layout(operand)), "int32")

    def requantized(self, acc: te.Tensor, operand: str = "records") -> te.Tensor:
        """By the records in `operand`. For a bipolar result, this gives its bit."""
        require(self.config, Extension.REQUANTIZE)
        records = layouts.Records(self.workload.input(operand), self.config.block)
        return packed.requantize_packed(acc, self.feed(operand, records))

    def finish(self, acc: te.Tensor, records: str = "records") -> Implementation:
        """Requantise if the workload has those records, then store."""
        if records in self.workload.positions:
            return self.store(self.requantized(acc, records), as_bits=True)
        return self.store(acc)

    def store(self, acc: te.Tensor, as_bits: bool = False) -> Implementation:
        """`as_bits` says that bipolar values come as 0 and 1."""
        values, word = self.workload.output.values, str(self.word)
        if isinstance(self._layout, layouts.Planes):
            acc = topi.nn.relu(acc) if values.bipolar and not as_bits else acc
            if spare := -acc.shape[3] % self.word.bits:
                acc = topi.nn.pad(acc, [0] * 6, [0, 0, 0, spare, 0, 0])
            out = packed.planes_packed(acc, values.bits, word)
        else:
            acc = topi.subtract(topi.multiply(acc, 2), 1) if values.bipolar and as_bits else acc
            if isinstance(self._layout, layouts.Digits):
                acc = packed.digits_packed(acc, self.word.bits)
            out = topi.cast(acc, self._layout.packed.dtype)
        return Implementation(self._feeds, out, self._layout, BufferTiling([out], self._target))
