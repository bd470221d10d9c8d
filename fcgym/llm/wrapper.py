"""The module that env specs stored by release 0.2, as in Minari datasets, name."""

from fcgym.env.wrappers import TextWrapper

__all__ = ["TextWrapper"]
