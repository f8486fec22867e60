"""Loads images from Parquet files, as the Hugging Face Hub has them.  Usage: parquet_images.py FILE...

The column "image" holds encoded files, alone or as the member "bytes" of a struct, and "label" integers.
"""

import sys
from collections import Counter
from collections.abc import Sequence

import stoker
from stoker import ops, sources


def load(paths: Sequence[str]) -> stoker.Loader:
    return stoker.Loader(
        sources.parquet(paths, fields=["image", "label"]),
        ops={"image": [ops.decode_image(), ops.resize(256), ops.center_crop(224), ops.layout("CHW")]},
        batch_size=64,
        shuffle=True,
    )


def main(paths: Sequence[str]) -> None:
    labels: Counter[int] = Counter()
    with load(paths) as loader:
        for batch in loader:
            labels.update(batch["label"].tolist())
            print(f"step {batch.step}: images {batch['image'].shape}")
    print(f"labels: {dict(sorted(labels.items()))}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
