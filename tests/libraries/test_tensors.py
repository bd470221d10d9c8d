import gymnasium as gym
import pytest

import fcgym  # noqa: F401

pytestmark = pytest.mark.libraries


def test_torchrls_usual_constructor_makes_the_env():
    from torchrl.envs import GymEnv

    assert GymEnv("FreeCell-v0", categorical_action_encoding=True).rollout(5).shape == (5,)


@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
def test_gymnasiums_tensor_wrapper_takes_each_vector_env(kind):
    envs = gym.wrappers.vector.NumpyToTorch(gym.make_vec("FreeCell-v0", 2, kind))
    _, info = envs.reset(seed=0)
    info = envs.step(info["action_mask"].argmax(dim=1))[4]
    assert info["end_reason"].tolist() == [0, 0]
