"""A packed stream goes on without losing or repeating a token."""

import itertools
import json
import os
import random

import pytest
from columnar_support import helpers_of
from packing_support import documents, open_packed, texts, tokens_of, train_tokenizer, write_lines
from support import kill, start_script

import stoker
from stoker import sources

each_overflow = pytest.mark.parametrize("overflow", ["split", "best_fit"])
STREAM = {"lanes": 8, "buffer": "64KiB", "repeat": False}


@pytest.fixture
def parts(tmp_path, seed):
    """Two sources of documents, and all their tokens."""
    web, code = documents(900, seed), documents(500, seed + 1, first=900)
    web_source = sources.jsonl(write_lines(tmp_path, "web", web, files=3))
    # A subset is streamed through its index.
    code_source = sources.subset(sources.jsonl(write_lines(tmp_path, "code", code)), range(500))
    return {"web": web_source, "code": code_source}, sorted(itertools.chain(*web, *code))


def packed_blend(parts, nesting, overflow, length=64, weights=(2, 1)):
    if nesting == "pack of a blend":
        return sources.stream(
            sources.pack(sources.blend(parts, weights), length, overflow=overflow), **STREAM
        )
    packs = {name: sources.pack(part, length, overflow=overflow) for name, part in parts.items()}
    return sources.stream(sources.blend(packs, weights), **STREAM)


each_nesting = pytest.mark.parametrize("nesting", ["blend of packs", "pack of a blend"])


@each_nesting
@each_overflow
def test_on_the_same_ranks_any_step_resumes_with_the_same_batches(parts, nesting, overflow, seed):
    source = packed_blend(parts[0], nesting, overflow)
    with open_packed(source, seed=seed, shard=(1, 2)) as loader:
        steps = [(batch["tokens"].tolist(), loader.state_dict()) for batch in loader]
    with open_packed(source, seed=seed, shard=(1, 2), workers=2) as loader:
        for step in [*random.Random(seed).sample(range(len(steps) - 1), 6), len(steps) - 1]:
            loader.load_state_dict(json.loads(json.dumps(steps[step][1])))
            assert [(batch["tokens"].tolist(), loader.state_dict()) for batch in loader] == steps[step + 1 :]


@each_nesting
@each_overflow
def test_no_token_is_lost_or_repeated_as_ranks_weights_and_length_change(parts, nesting, overflow, seed):
    rng = random.Random(seed)
    seen, states = [], None
    # These steps take at most 33,120 of about 43,000 tokens, so only the last run can end the epoch.
    for ranks, steps in (2, 15), (4, 1), (1, 2), (8, rng.randint(1, 5)), (2, rng.randint(1, 8)), (4, None):
        source = packed_blend(parts[0], nesting, overflow, rng.randint(60, 90), [rng.randint(1, 5), 1])
        saved = []
        for rank in range(ranks):
            with open_packed(source, seed=seed, shard=(rank, ranks)) as loader:
                if states:
                    loader.load_state_dict(states)
                seen += tokens_of(itertools.islice(loader, steps))
                saved.append(loader.state_dict())
        states = saved
    assert sorted(seen) == parts[1]


def test_a_packed_blend_of_text_that_is_killed_on_two_ranks_goes_on_on_four(tmp_path, seed):
    given = documents(600, seed)
    for name, share in {"web": given[:400], "code": given[400:]}.items():
        write_lines(tmp_path, name, [" ".join(map(str, ids)) for ids in share], files=2, key="text")
    script = """
        import json, sys, stoker
        from stoker import sources
        folder, seed, rank, ranks, states = sys.argv[1], *map(json.loads, sys.argv[2:])
        tokenizer = lambda text: [int(word) for word in text.split() if word.isdigit()]
        parts = {
            name: sources.pack(sources.jsonl(f"{folder}/{name}-*.jsonl"), 48, tokenizer=tokenizer)
            for name in ("web", "code")
        }
        source = sources.stream(sources.blend(parts, [2, 1]), lanes=4, buffer="64KiB", repeat=False)
        loader = stoker.Loader(source, batch_size=3, shuffle=True, seed=seed, shard=(rank, ranks), workers=1)
        if states:
            loader.load_state_dict(states)
        for batch in loader:
            tokens = batch["tokens"][batch["segment_ids"] > 0].tolist()
            print(json.dumps([tokens, loader.state_dict()]), flush=True)
    """
    seen, states = [], []
    for rank in range(2):
        with start_script(script, tmp_path, seed, rank, 2, "null") as trainer:
            steps = [json.loads(trainer.stdout.readline()) for _ in range(11)]
            trainer.kill()
        seen += [token for tokens, _ in steps for token in tokens]
        states.append(steps[-1][1])
    for rank in range(4):
        with start_script(script, tmp_path, seed, rank, 4, json.dumps(states)) as trainer:
            seen += [token for line in trainer.stdout for token in json.loads(line)[0]]
            assert trainer.wait() == 0, trainer.stderr.read()
    assert sorted(seen) == sorted(itertools.chain(*given))


@each_overflow
def test_the_batches_are_the_same_after_the_reader_or_a_tokenizer_has_died(tmp_path, overflow, seed):
    lines = sources.jsonl(write_lines(tmp_path, "text", texts(300), key="text"))
    source = sources.pack(lines, 4096, tokenizer=str.encode, overflow=overflow)
    options = {"seed": seed, "steps": 150, "capacity": 3}
    with open_packed(source, **options) as loader:
        expected = [batch["tokens"].tobytes() for batch in loader]
    found = []
    with open_packed(source, workers=2, restarts=1, **options) as loader:
        for batch in loader:
            found.append(batch["tokens"].tobytes())
            if batch.step == 5:
                kill(loader.stats()["readers"][0]["pid"])
            if batch.step == 30:
                kill(max(helpers_of(os.environ["STOKER_SOCKET"], "tokenizer")))
    assert found == expected


def test_another_tokenizer_or_eos_is_refused_but_another_form_of_the_same_is_not(tmp_path):
    corpus = texts(50)
    lines = sources.jsonl(write_lines(tmp_path, "text", corpus, key="text"))
    tokenizer, extended = train_tokenizer(corpus), train_tokenizer(corpus)
    extended.add_tokens(["unused"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    with open_packed(sources.pack(lines, 32, tokenizer=tokenizer)) as loader:
        batches = iter(loader)
        next(batches)
        state, expected = loader.state_dict(), next(batches)["tokens"].tolist()
    with open_packed(sources.pack(lines, 32, tokenizer=tmp_path / "tokenizer.json")) as loader:
        loader.load_state_dict(state)
        assert next(iter(loader))["tokens"].tolist() == expected
    for options in {"tokenizer": extended}, {"tokenizer": str.encode}, {"tokenizer": tokenizer, "eos": 0}:
        with (
            open_packed(sources.pack(lines, 32, **options)) as loader,
            pytest.raises(stoker.SpecError, match="another tokenizer"),
        ):
            loader.load_state_dict(state)


def test_a_function_that_differs_only_on_the_data_is_found_out_in_a_split_document(tmp_path):
    lines = sources.jsonl(write_lines(tmp_path, "text", ["~" * 100] * 3, key="text"))
    with open_packed(sources.pack(lines, 8, tokenizer=lambda text: text.encode())) as loader:
        next(iter(loader))
        state = loader.state_dict()
    with open_packed(
        sources.pack(lines, 8, tokenizer=lambda text: text.replace("~", "!").encode())
    ) as loader:
        loader.load_state_dict(state)
        with pytest.raises(stoker.QueueKilled, match="other documents or tokens"):
            next(iter(loader))


def test_a_filter_that_has_changed_among_the_used_documents_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"tokens": [{n}], "n": {n}}}\n' for n in range(20)))

    def packed(unwanted):
        kept = sources.filter(sources.jsonl(tmp_path / "a.jsonl"), [("n", "!=", unwanted)])
        return open_packed(sources.stream(sources.pack(kept, 2), lanes=1), shuffle=False)

    with packed(3) as loader:
        next(iter(loader))
        state = loader.state_dict()
    with packed(15) as loader, pytest.raises(stoker.QueueKilled, match="other documents or tokens"):
        loader.load_state_dict(state)
        next(iter(loader))
