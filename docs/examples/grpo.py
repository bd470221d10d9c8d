"""Train a small language model on puzzles with TRL's GRPO.

    pip install trl
    python docs/examples/grpo.py [STEPS] [MODEL]

The sizes are small enough for a CPU. They show that the parts fit, and teach the model little.
"""

import sys
import tempfile

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from fcgym.llm import puzzles, reward

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 3
model = sys.argv[2] if len(sys.argv) > 2 else "HuggingFaceTB/SmolLM2-135M-Instruct"

with tempfile.TemporaryDirectory() as folder:
    config = GRPOConfig(
        output_dir=folder,
        max_steps=steps,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=16,
        learning_rate=1e-5,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
    )
    # At the first levels, a rule of thumb beats chance.
    dataset = Dataset.from_list(puzzles("verdict", level=5, count=200))
    trainer = GRPOTrainer(model=model, reward_funcs=reward, args=config, train_dataset=dataset)
    trainer.train()

for entry in trainer.state.log_history:
    if "reward" in entry:
        print(f"step {entry['step']}: mean reward {entry['reward']:.2f}")
