"""A torch.compile back end that runs a model's heavy operators on our kernels."""

from .backend import Backend, Placement, default_backend

__all__ = ["Backend", "Placement", "default_backend"]
