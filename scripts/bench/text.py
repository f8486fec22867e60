"""Measures text on its way from Parquet to packed rows.

"tokenizers" and "gigatoken" time whole passes with that library, beside the tokenizer alone and beside
Hugging Face's streaming under torch's loader. Each is timed from its first result. The tokenizer alone runs
in as many processes as there are workers, on documents in memory. "resuming" times resumes at several depths.

The documents are pieces of about 4 KB of the folder's text files. They are repeated, in a new order each
time, until a pass takes the tokenizer about as long as --seconds says.
"""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_loaders import WORKERS, private_daemon
from remote import spread

import stoker
from stoker import sources

LENGTH, BATCH, EOS = 1024, 16, 0
FILES = 64
Encode = Callable[[list[str]], list[Any]]


def read_documents(folder: Path) -> list[str]:
    documents = []
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".txt", ".rst", ".md", ".pod") and path.is_file():
            text = path.read_text(errors="replace")
            documents += [text[start : start + 4096] for start in range(0, len(text), 4096)]
    random.Random(0).shuffle(documents)
    return documents


def write_corpus(folder: Path, documents: list[str], count: int) -> list[str]:
    """Writes that many documents in row groups of 1,000, as FineWeb has them."""
    rng = random.Random(0)
    endless = itertools.chain.from_iterable(rng.sample(documents, len(documents)) for _ in itertools.count())
    paths = [str(folder / f"{number:02}.parquet") for number in range(FILES)]
    for path in paths:
        table = pa.table({"text": list(itertools.islice(endless, count // FILES))})
        pq.write_table(table, path, row_group_size=1000, use_dictionary=False)
    subprocess.run(["sync", "--file-system", folder], check=True)
    return paths


def load_tokenizer(library: str, file: str) -> tuple[Any, Encode]:
    """Returns the tokenizer, and its fastest way to encode many texts on one core."""
    if library == "gigatoken":
        import gigatoken

        fast = gigatoken.Tokenizer(file)
        return fast, lambda texts: [fast.encode(text) for text in texts]
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(file)
    return tokenizer, lambda texts: [each.ids for each in tokenizer.encode_batch_fast(texts)]


def tokenize_alone(library: str, file: str, seconds: float, documents: list[str]) -> tuple[float, float]:
    """Returns the tokens and the documents a second."""
    encode = load_tokenizer(library, file)[1]
    tokens = count = 0
    start = time.perf_counter()
    for first in itertools.cycle(range(0, len(documents), 64)):
        results = encode(documents[first : first + 64])
        tokens, count = tokens + sum(map(len, results)), count + len(results)
        if (elapsed := time.perf_counter() - start) >= seconds:
            break
    return tokens / elapsed, count / elapsed


def own_rates(library: str, file: str, seconds: float, documents: list[str]) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        run = functools.partial(tokenize_alone, library, file, seconds)
        tokens, counts = zip(*pool.map(run, [documents, documents[::-1]], 1), strict=True)
    return sum(tokens), sum(counts)


def packed_loader(paths: list[str], tokenizer: Any, repeat: bool) -> stoker.Loader:
    source = sources.stream(
        sources.pack(sources.parquet(paths), LENGTH, tokenizer=tokenizer, eos=EOS), repeat=repeat
    )
    return stoker.Loader(source, batch_size=BATCH, shuffle=True, workers=WORKERS, framework="torch")


def stoker_rates(paths: list[str], tokenizer: Any) -> dict[str, float]:
    with private_daemon():
        start = time.perf_counter()
        with packed_loader(paths, tokenizer, repeat=False) as loader:
            batches = iter(loader)
            next(batches)
            first = time.perf_counter()
            tokens = sum(batch["tokens"].numel() for batch in batches)
            end = time.perf_counter()
    return {"Stoker": tokens / (end - first), "Stoker, with its start": tokens / (end - start)}


def hugging_face_rate(paths: list[str], encode: Encode, seconds: float) -> float:
    """Counts from its first batch. It makes only the tokens, and drops the last few of each 1,000 texts."""
    import datasets
    import torch

    def pack(batch: dict[str, list[str]]) -> dict[str, Any]:
        tokens = np.concatenate([part for ids in encode(batch["text"]) for part in (ids, [EOS])]).astype(
            np.int64
        )
        return {"tokens": list(tokens[: len(tokens) // LENGTH * LENGTH].reshape(-1, LENGTH))}

    streamed = datasets.load_dataset("parquet", data_files=paths, split="train", streaming=True)
    rows = streamed.shuffle(seed=0, buffer_size=10_000).map(pack, batched=True, remove_columns=["text"])
    batches: Iterator[Any] = iter(torch.utils.data.DataLoader(rows, batch_size=BATCH, num_workers=WORKERS))
    next(batches)
    start, tokens = time.perf_counter(), 0
    for batch in batches:
        tokens += batch["tokens"].numel()
        if time.perf_counter() - start >= seconds:
            break
    return tokens / (time.perf_counter() - start)


def rates(folder: Path, documents: list[str], library: str, arguments: argparse.Namespace) -> None:
    measure_own = functools.partial(own_rates, library, arguments.tokenizer, arguments.seconds / 2, documents)
    paths = write_corpus(folder, documents, int(measure_own()[1] * arguments.seconds))
    tokenizer, encode = load_tokenizer(library, arguments.tokenizer)
    turns: list[Callable[[], dict[str, float]]] = [
        lambda: stoker_rates(paths, tokenizer),
        lambda: {"the tokenizer alone": measure_own()[0]},
        lambda: {"Hugging Face streaming": hugging_face_rate(paths, encode, arguments.seconds)},
    ]
    found: dict[str, list[float]] = collections.defaultdict(list)
    for round in range(arguments.rounds):
        for turn in turns[:: -1 if round % 2 else 1]:
            for name, rate in turn().items():
                found[name].append(rate / 1e6)
    size = sum(os.path.getsize(path) for path in paths)
    print(f"{library}, {size / 1e6:,.0f} MB of Parquet\n  {'':24}{'million tokens/s':28}Stoker, against it")
    for name, values in found.items():
        ratios = [ours / theirs for ours, theirs in zip(found["Stoker"], values, strict=True)]
        print(f"  {name:24}{spread(values, '.2f'):28}{spread(ratios, '.2f')}", flush=True)


def seconds_to_resume(paths: list[str], tokenizer: Any, state: dict[str, Any]) -> float:
    with private_daemon():
        start = time.perf_counter()
        with packed_loader(paths, tokenizer, repeat=True) as loader:
            loader.load_state_dict(state)
            next(iter(loader))
            return time.perf_counter() - start


def resuming(folder: Path, documents: list[str], arguments: argparse.Namespace) -> None:
    """The files are large enough for every lane to have full windows."""
    paths = write_corpus(folder, documents, 800_000)
    tokenizer = load_tokenizer("gigatoken", arguments.tokenizer)[0]
    states = {}
    with private_daemon(), packed_loader(paths, tokenizer, repeat=True) as loader:
        batches = iter(loader)
        for earlier, step in itertools.pairwise([0, 100, 10_000, 40_000, 100_000]):
            collections.deque(itertools.islice(batches, step - earlier), 0)
            states[step] = loader.state_dict()
    print(f"resuming\n  {'tokens before':>14}   seconds from the open to a batch")
    for step, state in states.items():
        seconds = [seconds_to_resume(paths, tokenizer, state) for _ in range(arguments.rounds)]
        print(f"  {step * BATCH * LENGTH:14,}   {spread(seconds, '.2f')}", flush=True)


def main() -> None:
    cases = ["tokenizers", "gigatoken", "resuming"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of .txt, .rst, .md or .pod files")
    parser.add_argument("tokenizer", help="a tokenizer.json, such as GPT-2's")
    parser.add_argument("--seconds", type=float, default=15, help="for a pass (default: 15)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each figure (default: 3)")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    arguments = parser.parse_args()
    documents = read_documents(arguments.folder)
    if not documents or arguments.rounds < 1:
        parser.error("it needs some text, and a round")

    print(f"Median (range) of {arguments.rounds} rounds, with {WORKERS} workers.")
    for case in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HF_HOME=scratch, HF_HUB_OFFLINE="1", TOKENIZERS_PARALLELISM="false")
            if case == "resuming":
                resuming(Path(scratch), documents, arguments)
            else:
                rates(Path(scratch), documents, case, arguments)


if __name__ == "__main__":
    main()
