"""The loaders that the soak reads. Those of one group run together, and share a daemon and a cache.

A group writes its data into a folder, and returns a function for each loader, by name. That function takes
`timeout` and `restarts`, and `alone`, which asks for the undisturbed run's one worker of its own. Run as a
program, this module prints the groups' names.
"""

import io

import numpy as np
import soak_datasets
from failing_server import start_server
from packing_support import documents, texts, train_tokenizer, write_lines
from PIL import Image
from remote_support import tar
from video_support import write_video

import stoker
from stoker import ops, sources

TRAINING = [ops.decode_image(), ops.random_resized_crop(32), ops.random_flip(), ops.normalize(0.5, 0.5)]


def loader_of(source, chains=None, **options):
    def make(alone, **settings):
        usual = {"batch_size": 8, "shuffle": True, "workers": 2, "capacity": 6, **options, **settings}
        if alone:
            usual.update(workers=1, share=None, share_count=1)
        return stoker.Loader(source, chains, **usual)

    make.is_shared = "share" in options
    return make


def jpegs(count):
    """They are large enough to get a seek index."""
    rng = np.random.default_rng(0)
    for index in range(count):
        file = io.BytesIO()
        pixels = rng.integers(0, 256, (120 + index % 23, 150 - index % 31, 3), np.uint8)
        Image.fromarray(pixels).save(file, "JPEG", quality=95)
        yield file.getvalue()


def photos(folder, count=400):
    for index, data in enumerate(jpegs(count)):
        path = folder / "photos" / str(index % 3) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return folder / "photos"


def python_datasets(folder):
    with_python_op = {"image": [*TRAINING[:2], ops.python(soak_datasets.add_noise)]}
    return {
        "fresh workers": loader_of(sources.python(soak_datasets.Draws()), {"tail": [ops.pad_sequence()]}),
        "forked workers": loader_of(
            sources.image_folder(photos(folder)), with_python_op, start_method="fork", cache="8MiB"
        ),
    }


def torch_loader(folder):
    import torch
    from torchvision import datasets, transforms

    import stoker.torch

    torch.set_num_threads(1)
    steps = [transforms.RandomResizedCrop(32), transforms.ColorJitter(0.4), transforms.ToTensor()]
    # Through a subset, Pillow's calls run in the workers. The folder alone would become a native source.
    dataset = torch.utils.data.Subset(
        datasets.ImageFolder(photos(folder), transforms.Compose(steps)), range(400)
    )

    def make(alone, **settings):
        generator = torch.Generator().manual_seed(0)
        return stoker.torch.DataLoader(dataset, 4, True, num_workers=2, generator=generator, **settings)

    return {"torch's DataLoader": make}


def iterables(_):
    stateful = sources.python(soak_datasets.CountingRows(), lanes=2)
    generator = sources.python(soak_datasets.lane_of_draws, lanes=2)
    return {
        "an iterable with a state": loader_of(stateful, shuffle=False),
        "a generator": loader_of(generator, shuffle=False, start_method="fork"),
    }


def sharing(folder):
    source = sources.image_folder(photos(folder))
    return {"a shared queue": loader_of(source, {"image": TRAINING}, share="soak", share_count=2)}


def http(_):
    samples = [{"bin": data, "cls": index} for index, data in enumerate(jpegs(320))]
    url = start_server({f"{shard}.tar": tar(samples[shard::8]) for shard in range(8)})
    shards = sources.webdataset(f"{url}/{{0..7}}.tar")
    stream = sources.stream(shards, lanes=2, buffer="1MiB")
    return {
        "a stream over HTTP": loader_of(stream, {"bin": TRAINING}, steps=100),
        "indexed shards over HTTP": loader_of(shards, {"bin": TRAINING}),
    }


def packing(folder):
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(
        pyarrow.table({"text": texts(600)}), folder / "texts.parquet", row_group_size=50
    )
    small = {"lanes": 2, "buffer": "128KiB"}
    prose = sources.stream(sources.parquet(folder / "texts.parquet"), **small)
    parts = {
        name: sources.stream(
            sources.jsonl(write_lines(folder, name, documents(400, seed, 400 * seed), 4)), **small
        )
        for seed, name in enumerate(["first", "second"])
    }
    packed = sources.pack(prose, 64, tokenizer=write_tokenizer(folder), eos=1)
    blended = sources.pack(
        sources.blend(parts, {"first": 2, "second": 1}), 64, field="tokens", overflow="best_fit"
    )
    return {"packed Parquet": loader_of(packed, steps=100), "a packed blend": loader_of(blended, steps=100)}


def write_tokenizer(folder):
    train_tokenizer(texts(100)).save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def video(folder):
    for index in range(40):
        write_video(folder / "videos" / str(index % 2) / f"{index}.mp4", 20 + index, size=(32, 48))
    source = sources.video_folder(folder / "videos")
    chain = [ops.decode_video(4, stride=2), ops.random_resized_crop(16)]
    return {"video clips": loader_of(source, {"video": chain}, batch_size=2)}


GROUPS = {
    group.__name__: group
    for group in [python_datasets, torch_loader, iterables, sharing, http, packing, video]
}

if __name__ == "__main__":
    print(*GROUPS)
