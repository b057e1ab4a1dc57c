"""One page that shows where the cycles go. Internal: users call `accel.save_report`.

The page of `accel explore` shares its templates and its charts.
"""

from accel.report._chart import Chart, Dot, Frame, Scale, spread
from accel.report._page import save_report
from accel.report._templates import template, with_prefix

__all__ = ["Chart", "Dot", "Frame", "Scale", "save_report", "spread", "template", "with_prefix"]
