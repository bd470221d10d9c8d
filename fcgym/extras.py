"""Optional dependencies: a missing one is reported with the extra that brings it."""

import importlib.util

_MODULES = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "pydantic"),
    "viz": ("pygame", "PIL", "matplotlib"),
    "pandas": ("pandas",),
    "jax": ("jax",),
    "llm": ("openai",),
    "ray": ("ray",),
    "minari": ("minari", "h5py", "PIL"),
}


class MissingExtraError(ImportError):
    """A feature needs packages that are not installed."""


def require(extra: str, purpose: str, *more: str) -> None:
    missing = [name for name in (*_MODULES[extra], *more) if importlib.util.find_spec(name) is None]
    if missing:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({missing[0]} is not installed): "
            f'in a clone of fcgym, run pip install ".[{extra}]"'
        )
