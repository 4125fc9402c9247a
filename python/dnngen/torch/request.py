"""An eager call without its tensors, and its translation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .rules import RULES
from .translation import Call, translate

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .layout import Order
    from .trace import Trace
    from .translation import Translation


class Request(NamedTuple):
    """All that a call's kernel depends on."""

    operator: str
    constants: Sequence[Any]
    """The arguments, with None for each tensor."""
    call: Call
    orders: Sequence[Order]
    """Those of the first results."""
    has_one_result: bool

    def translate(self) -> Translation:
        """Trace the operator's rule."""
        return translate(self.operator.lstrip("_"), self._apply_rule, self.call)

    def _apply_rule(self, trace: Trace, inputs: dict[int, Any]) -> list[Any]:
        traced = [
            inputs[slot][0]
            if slot in inputs and isinstance(arg, int)
            else inputs.get(slot, arg)
            for slot, arg in enumerate(self.constants)
        ]
        results = RULES[self.operator](trace, *traced)
        results = [results] if self.has_one_result else results
        return list(zip(results, [*self.orders, *[None] * len(results)], strict=False))
