"""What the compiler and the runtime refuse, by kind, and warn of. Each error is an `isa.Error`."""

from isa import Error

__all__ = [
    "AccuracyWarning",
    "DeviceError",
    "ExpressionError",
    "ModelError",
    "PluginError",
    "ScheduleError",
    "UnsupportedError",
    "UpstreamWarning",
]


class ExpressionError(Error):
    """A tensor expression or an operator's arguments that mean nothing."""


class ScheduleError(Error):
    """A schedule that is illegal, or that its target cannot carry out."""


class UnsupportedError(Error):
    """An operator that a target has no way to run."""


class DeviceError(Error):
    """A device or target that is unknown or missing, or arguments that a kernel cannot take."""


class ModelError(Error):
    """A model that cannot be read or compiled."""


class PluginError(Error):
    """An operator or a target, added by another package, that does not work as it must."""


class UpstreamWarning(UserWarning):
    """Something that runs here, but would not run alike on all of upstream VTA's designs."""


class AccuracyWarning(UserWarning):
    """A quantised model whose outputs are far from those of the float model."""
