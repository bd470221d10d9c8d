"""A way for commands to know that the kernels are being compiled."""

from fcgym.kernels.jit import on_compile

__all__ = ["on_compile"]
