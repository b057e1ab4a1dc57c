"""A sentence for each layer: what bounds it, and which change of hardware would help."""

from collections.abc import Sequence

from accel.graph import Layer
from accel.report._rows import Row, is_absorbed
from accel.report._what_if import NEGLIGIBLE, Outcome, Trials

_WASTEFUL = 0.6  # of the array's multiplications are the layer's own, or fewer

_BOUNDS = {
    "array": "The array bounds it, multiplying for {share:.0%} of its cycles",
    "alu": "Passes over the accumulators bound it, taking {share:.0%} of its cycles",
    "overhead": "The fixed cost of short instructions bounds it, taking {share:.0%} of its cycles",
    "reads": "Reading DRAM bounds it, holding up compute for {share:.0%} of its cycles",
    "writes": "Writing DRAM bounds it, holding up compute for {share:.0%} of its cycles",
}
_OVERLAP = "overlapping more tiles (cthread, accel tune) may"
_UNTRIED = {
    "array": "a larger array (LOG_BLOCK) may, if it has the channels to fill one",
    "alu": "more lanes (LOG_BLOCK) may, if it has the channels to fill them",
    "overhead": "larger tiles, with room for them (LOG_ACC_BUFF_SIZE), may",
    "reads": _OVERLAP,
    "writes": _OVERLAP,
}

Group = tuple[str, ...]  # the names of a layer and of those that are fused into it


class Advisor:
    """It advises a change for a layer only if the whole model gains by it too."""

    def __init__(self, trials: Trials, is_program: bool) -> None:
        self._trials, self._is_program = trials, is_program
        self._groups = {group[0]: group for group in _cycles_by_group(trials.now.layers)}
        self._others = [(each, _cycles_by_group(each.layers)) for each in trials.outcomes]

    def __call__(self, row: Row) -> str:
        layer, activity = row.layer, row.activity
        if head := row.head:
            return (
                f"It is fused into layer {head.number} ({head.short}), whose row counts for both."
            )
        if layer.op == "layout":
            return f"The host changes this layout ({layer.reason})."
        if layer.reason:
            return f"It runs on the host, outside the accelerator's cycles: {layer.reason}."
        if activity is None:
            return f"It runs on {layer.device}, which counts no cycles."
        if not activity.cycles:
            return "It ends while an earlier layer still runs, so it costs no cycles."
        cause = _BOUNDS[row.bound].format(share=activity.spent[row.bound] / activity.cycles)
        if row.bound == "array" and layer.macs < _WASTEFUL * activity.issued_macs:
            padding = 1 - layer.macs / activity.issued_macs
            cause += f", though {padding:.0%} of its products are padding"
        return f"{cause}; {self._remedy(row)}."

    def _remedy(self, row: Row) -> str:
        group = self._groups[row.layer.name]
        savings = [
            (saving, outcome)
            for outcome, cycles in self._others
            if group in cycles and outcome.config != self._trials.now.config
            if (saving := 1 - cycles[group] / row.layer.cycles) >= NEGLIGIBLE
        ]
        if not savings and self._is_program:
            return f"no change that was tried would help, but {_UNTRIED[row.bound]}"
        if not savings:
            unlike = (each for each, cycles in self._others if group not in cycles)
            if other := next(filter(self._trials.helps, unlike), None):
                return f"{other.change} fuses it differently, so only the whole can be compared"
            return "no change that was tried would help"
        saving, outcome = max(savings, key=lambda each: (self._trials.helps(each[1]), each[0]))
        remedy = f"{outcome.change} would save {saving:.0%}"
        return (
            remedy if self._trials.helps(outcome) else f"{remedy} here, but {self._harm(outcome)}"
        )

    def _harm(self, outcome: Outcome) -> str:
        if outcome.host_work > self._trials.now.host_work:
            return "leave more to the host"
        return f"add {abs(self._trials.saving(outcome)):.0%} to the cycles of the whole"


def _cycles_by_group(layers: Sequence[Layer]) -> dict[Group, int]:
    """A layer's cycles can be compared only where the same layers are fused into it."""
    groups: list[list[Layer]] = []
    for layer in layers:
        if is_absorbed(layer):
            groups[-1].append(layer)
        else:
            groups.append([layer])
    return {tuple(each.name for each in own): own[0].cycles for own in groups if own[0].cycles}
