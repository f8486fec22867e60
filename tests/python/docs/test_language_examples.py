import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from columnar_support import pa, write
from packing_support import EOS, texts, train_tokenizer
from trainer_support import offline  # noqa: F401

torch = pytest.importorskip("torch")

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


def losses_in(output):
    return [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]


def test_pretraining_under_torchrun_learns_and_resumes_on_other_ranks(tmp_path):
    corpus = texts(600)
    train_tokenizer(corpus).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "corpus").mkdir()
    for number in range(3):
        write(tmp_path / "corpus", "parquet", {"text": corpus[number::3]}, rows=50, name=number)

    def train(ranks, steps, checkpoint):
        words = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        words += [
            "--master-addr=127.0.0.1",
            f"--master-port={os.environ['MASTER_PORT']}",
            EXAMPLES / "pretrain_gpt.py",
        ]
        words += ["corpus", "tokenizer.json", checkpoint, "--vocabulary=300", f"--eos={EOS}", "--length=32"]
        run = subprocess.run(
            [*words, "--save-every=10", f"--steps={steps}"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert run.returncode == 0, run.stderr
        return losses_in(run.stdout)

    first = train(2, 20, "checkpoint.pt")
    assert [state["rank"] for state in torch.load(tmp_path / "checkpoint.pt")["loader"]] == [0, 1]
    resumed = train(1, 40, "checkpoint.pt")
    assert len(first) == len(resumed) == 2
    assert resumed[-1] < first[0] < np.log(300)
    [state] = torch.load(tmp_path / "checkpoint.pt")["loader"]
    assert (state["epoch"], state["first_epoch"]) == (4, 0)


def test_packed_fine_tuning_has_the_loss_of_the_single_examples_and_lowers_it(tmp_path, capsys):
    transformers = pytest.importorskip("transformers")
    lines = [
        {"question": f"{a} + {b} =", "answer": f" the sum is {a + b}"} for a in range(8) for b in range(a, 12)
    ]
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, lines)))
    trained = train_tokenizer([text for line in lines for text in line.values()])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=trained, eos_token="<end>")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=300, initializer_range=0.5, **sizes)
    )
    for part in model, tokenizer:
        part.save_pretrained(tmp_path / "model")

    example = runpy.run_path(str(EXAMPLES / "finetune_packed.py"))
    with example["load"](tmp_path / "sums.jsonl", tokenizer, 64, 1000) as loader, torch.no_grad():
        [batch] = loader
        losses = []
        for line in lines:
            question, answer = tokenizer.encode(line["question"]), [*tokenizer.encode(line["answer"]), EOS]
            logits = model(torch.tensor([question + answer])).logits[0, len(question) - 1 : -1]
            losses.append(torch.nn.functional.cross_entropy(logits, torch.tensor(answer), reduction="none"))
        assert example["loss_of"](model, batch).item() == pytest.approx(
            torch.cat(losses).mean().item(), rel=1e-4
        )

    example["main"](str(tmp_path / "model"), str(tmp_path / "sums.jsonl"), 64, 2, 4, 0.02)
    losses = losses_in(capsys.readouterr().out)
    assert losses[-1] < losses[0] / 2


def test_the_table_example_learns_what_only_exact_ids_and_the_categories_show(tmp_path, capsys):
    rng = np.random.default_rng(0)
    # float64 would round all of these ids to one.
    users = 2**62 + rng.integers(0, 200, 20_000)
    countries = rng.choice(["BR", "DE", "US", None], len(users))
    table = {
        "user": users,
        "country": pa.array(countries).dictionary_encode(),
        "price": pa.array(rng.random(len(users)), mask=rng.random(len(users)) < 0.1),
        "day": rng.integers(0, 10, len(users), np.int8),
        "clicked": (users % 2 == 1) & (countries != "DE"),
    }
    runpy.run_path(str(EXAMPLES / "train_table.py"))["main"](
        str(write(tmp_path, "parquet", table, rows=3000))
    )
    accuracy, rows = re.search(r"accuracy ([\d.]+) on (\d+) rows", capsys.readouterr().out).groups()
    assert float(accuracy) > 0.98
    assert int(rows) == (table["day"] >= 8).sum()
