"""Helpers for the tests of pack and tokenize."""

import json
import random

import numpy as np
import pytest

import stoker

EOS = 1
WORDS = ["the", "loader", "feeds", "tokens", "to", "a", "model", "naïve", "数据", "1234", "\n", "<end>"]


def documents(count, seed, first=0, longest=60):
    """Returns documents of token ids. Each token is unique, and says which document it is of and where."""
    rng = random.Random(seed)
    return [
        [1000 * (id + 1) + at for at in range(rng.randint(1, longest))] for id in range(first, first + count)
    ]


def texts(count, seed=0):
    rng = random.Random(seed)
    return [f"{id} " + " ".join(rng.choices(WORDS, k=rng.randint(0, 80))) for id in range(count)]


def write_lines(folder, name, values, files=1, key="tokens"):
    paths = [folder / f"{name}-{number}.jsonl" for number in range(files)]
    for number, path in enumerate(paths):
        path.write_text("".join(json.dumps({key: value}) + "\n" for value in values[number::files]))
    return paths


def train_tokenizer(corpus, size=300):
    """Returns a byte-level BPE of tokenizers, in which "<end>" has the id EOS."""
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<start>", "<end>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer


def open_packed(source, **options):
    return stoker.Loader(source, **{"batch_size": 4, "workers": 1, "shuffle": True, **options})


def segments_of(batches):
    """Checks each row's positions, segments and padding, and returns the tokens of each segment in turn."""
    found = []
    for batch in batches:
        for tokens, positions, segments in zip(
            batch["tokens"], batch["position_ids"], batch["segment_ids"], strict=True
        ):
            sizes = np.bincount(segments)[1:]
            padding = [0] * (len(tokens) - sizes.sum())
            assert len(sizes) > 0
            assert sizes.all()
            assert segments.tolist() == [n + 1 for n, size in enumerate(sizes) for _ in range(size)] + padding
            assert positions.tolist() == [at for size in sizes for at in range(size)] + padding
            found += [tokens[segments == n + 1].tolist() for n in range(len(sizes))]
    return found


def tokens_of(batches):
    return [token for segment in segments_of(batches) for token in segment]
