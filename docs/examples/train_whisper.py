"""Fine-tunes Whisper on English speech.  Usage: train_whisper.py MANIFEST MODEL EPOCHS [LEARNING_RATE]

Each line of MANIFEST is like {"audio": "clips/1.flac", "duration": 3.2, "text": "Good morning."}, with a path
that starts from the manifest's folder. MODEL is a folder, or a name such as openai/whisper-tiny.
"""

import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, WhisperForConditionalGeneration

import stoker
from stoker import ops, sources

IGNORED = -100
"""The loss leaves out labels of this value."""


def load(manifest: Path, tokenizer: Any, n_mels: int) -> stoker.Loader:
    clips = sources.jsonl(manifest, fields=["audio", "duration", "text"])
    return stoker.Loader(
        # Whisper hears only 30 s, so the transcript of a longer clip would teach it to make words up.
        sources.filter(clips, [("duration", "<=", 30)]),
        ops={
            "audio": [
                ops.read_file(root=manifest.parent),
                ops.decode_audio(rate=16_000, mono=True),
                ops.log_mel(n_mels=n_mels, preset="whisper"),
            ],
            "text": [ops.tokenize(tokenizer), ops.pad_sequence(value=IGNORED)],
        },
        # A short clip costs the encoder as much as a long one, so the rows have a limit too.
        batch_by={"length": "duration", "max_total": 240, "max_rows": 16},
        shuffle=True,
        framework="torch",
        device="cuda" if torch.cuda.is_available() else "cpu",
    )


def main(manifest: Path, name: str, epochs: int, learning_rate: float = 1e-5) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name, language="en", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(name)
    model.to("cuda" if torch.cuda.is_available() else "cpu").train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)

    with load(manifest, tokenizer, model.config.num_mel_bins) as loader:
        for epoch in range(epochs):
            losses = []
            for batch in loader:
                # The model puts the first token, which starts every transcript, before the labels itself.
                loss = model(input_features=batch["audio"], labels=batch["text"][:, 1:].contiguous()).loss
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
            print(f"epoch {epoch}: loss {torch.stack(losses).mean():.3f}")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), *map(float, sys.argv[4:]))
