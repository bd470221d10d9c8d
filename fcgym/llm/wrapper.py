"""An alias of TextWrapper, for env specs that release 0.2 stored, as in Minari datasets."""

from fcgym.env.wrappers import TextWrapper

__all__ = ["TextWrapper"]
