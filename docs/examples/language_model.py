"""A chat model from the Hugging Face hub plays FreeCell-Mini-v0. It needs transformers.

    python docs/examples/language_model.py --deals 32001-32008 --out talk

The prompts and replies are in the `transcript` of each line of talk/games.jsonl.
"""

import argparse

from transformers import pipeline

from fcgym.evaluation import evaluate


class ChatModel:
    observation = "text"

    def __init__(self, model: str, max_tokens: int) -> None:
        self.version = f"{model}, {max_tokens} tokens"
        self._max_tokens = max_tokens
        # Most CPUs are many times slower in a model's own 16 bits.
        self._generate = pipeline("text-generation", model, dtype="float32")

    def act(self, texts: list[str]) -> list[str]:
        chats = [[{"role": "user", "content": text}] for text in texts]
        answers = self._generate(chats, max_new_tokens=self._max_tokens, do_sample=False)
        return [answer[0]["generated_text"][-1]["content"] for answer in answers]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=48)
    parser.add_argument("--deals", default="32001-32008")
    parser.add_argument("--out")
    flags = parser.parse_args()
    agent = ChatModel(flags.model, flags.max_tokens)
    print(evaluate({flags.model: agent}, flags.deals, env="FreeCell-Mini-v0", out=flags.out))  # type: ignore[dict-item]
