"""The base class of TTL's ops."""

from abc import ABCMeta

from xdsl.irdl import IRDLOperation


class _PlainInstances(ABCMeta):
    # Passes ask what class an op is more than anything else, and ABCMeta's answer costs five times type's.
    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]


class TTLOp(IRDLOperation, metaclass=_PlainInstances):
    pass
