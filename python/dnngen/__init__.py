"""Launch the entries of dnn-gen's bundles on DLPack tensors and NumPy arrays."""

from ._library import Error
from .bundle import Bundle, Entry
from .device import Buffer, Device
from .operand import Operand

__all__ = ["Buffer", "Bundle", "Device", "Entry", "Error", "Operand"]
