"""How a loader's stream and saved state are pinned to a release, and the loaders of the first release.

`release/goldens` has the later loaders, and the program that records them. A case that has been recorded is
never changed.
"""

import functools
import hashlib
import io
import random
import struct
import tarfile
from collections.abc import Mapping

import numpy as np
import pytest

import stoker
from stoker import ops, sources

SAMPLES = 22
EPOCHS = 3
SEED = 7
WORKERS = 2
SAVED_AFTER = (1, 1)
"""The state is saved after the batch with this epoch and step."""

ONE_AXIS_AT_A_TIME = ((12, 19), (12, 12))
"""Widths and heights to resize to. Pillow's versions differ in which axis they filter first."""

CASES = {}


def case(make=None, *, tolerances=None, resumed_with=()):
    """Adds a function that makes a loader in a scratch folder.

    Args:
        tolerances: For each field whose values may depend on a system library, by how much they may differ.
        resumed_with: Sets of keywords for the function. Each makes another loader that resumes the state.
    """
    if make is None:
        return functools.partial(case, tolerances=tolerances, resumed_with=resumed_with)
    make.tolerances, make.resumed_with = tolerances or {}, resumed_with
    CASES[make.__name__] = make
    return make


def pixels(index):
    """Returns a picture that depends on no library's random generator or encoder."""
    y, x, channel = np.indices((30 + index, 52 - index, 3))
    return ((x * x * (3 + index) + y * (7 + 5 * channel) + x * y + 40 * index) % 256).astype(np.uint8)


def ppm(index):
    height, width, _ = pixels(index).shape
    return b"P6\n%d %d\n255\n" % (width, height) + pixels(index).tobytes()


def picture_folder(folder):
    for index in range(SAMPLES):
        path = folder / "pictures" / "abc"[index % 3] / f"{index:02}.ppm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ppm(index))
    return folder / "pictures"


def augmentation():
    return [ops.decode_image(), ops.random_resized_crop(12), ops.random_flip(), ops.normalize(0.45, 0.225)]


def loader(source, chains=None, **options):
    return stoker.Loader(source, chains, **{"batch_size": 4, "seed": SEED, "workers": WORKERS, **options})


class PillowPictures:
    """A dataset that draws from Python's and NumPy's global generators, and transforms with Pillow."""

    classes = ("a", "b", "c")

    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        from PIL import Image, ImageEnhance, ImageFilter, ImageOps

        image = Image.open(io.BytesIO(ppm(index))).convert("RGB")
        left, top = random.randrange(8), random.randrange(8)
        image = image.crop((left, top, left + 21, top + 19))
        for size in ONE_AXIS_AT_A_TIME:
            image = image.resize(size, Image.Resampling.BICUBIC)
        if random.random() < 0.5:
            image = ImageOps.mirror(image).filter(ImageFilter.SMOOTH)
        image = ImageEnhance.Contrast(image).enhance(np.random.randint(2, 7) / 4)
        return np.array(image), index % 3


class EncodedPictures:
    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        return {"image": ppm(index), "draw": random.randrange(1000)}


class Rotated:
    """A sampler that starts further on in each epoch."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return SAMPLES

    def __iter__(self):
        return ((5 * index + self.epoch) % SAMPLES for index in range(SAMPLES))


def lane_samples():
    lane = stoker.current_lane()
    for index in range(lane.id, SAMPLES - 5 * lane.id, lane.lanes):
        yield PillowPictures()[index]


def add_noise(image):
    return image ^ np.random.randint(0, 4, image.shape).astype(np.uint8)


@case
def plan_of_image_folder(folder):
    source = sources.image_folder(picture_folder(folder))
    return loader(source, {"image": augmentation()}, shuffle=True, last_batch="rollover")


@case
def plan_of_second_rank(folder):
    chain = [ops.decode_image(), ops.resize(16), ops.random_crop(12, padding=2), ops.layout("CHW")]
    source = sources.image_folder(picture_folder(folder))
    return loader(source, {"image": chain}, shuffle=True, shuffle_block=3, shard=(1, 2), last_batch="pad")


@case
def plan_with_python_op(folder):
    chain = [ops.decode_image(), ops.random_crop(16), ops.python(add_noise), ops.random_resized_crop(12)]
    return loader(sources.image_folder(picture_folder(folder)), {"image": chain}, shuffle=True)


@case
def plan_of_pillow_dataset(folder):
    return loader(sources.python(PillowPictures()), shuffle=True)


@case
def plan_of_encoded_dataset(folder):
    return loader(sources.python(EncodedPictures()), {"image": augmentation()}, shuffle=True)


@case
def plan_of_idx(folder):
    from support import numbers

    return loader(numbers(folder, SAMPLES), {"image": [ops.random_crop(4, padding=1)]}, shuffle=True)


@case
def plan_of_npy(folder):
    np.save(folder / "rows.npy", np.arange(SAMPLES * 3, dtype="<i4").reshape(-1, 3))
    return loader(sources.npy(folder / "rows.npy"), shuffle=True)


@case
def plan_of_csv(folder):
    rows = (f"{index / 8},{index * index},{'abc'[index % 3]}\n" for index in range(SAMPLES))
    (folder / "table.csv").write_text("x,y,kind\n" + "".join(rows))
    return loader(sources.csv(folder / "table.csv", label="kind"), shuffle=True)


@case
def plan_of_libsvm(folder):
    rows = (f"{index % 2} {1 + index % 4}:{index / 8} 7:1\n" for index in range(SAMPLES))
    (folder / "table.svm").write_text("".join(rows))
    return loader(sources.libsvm(folder / "table.svm"), shuffle=True)


def token_file(folder, name, first):
    np.arange(first, first + 5 * SAMPLES, dtype="<u2").tofile(folder / name)
    return sources.tokens(folder / name, 5, file_dtype="uint16")


@case
def plan_of_tokens(folder):
    return loader(token_file(folder, "tokens.bin", 0), shuffle=True)


@case
def plan_of_mix(folder):
    parts = [token_file(folder, "one.bin", 0), token_file(folder, "two.bin", 1000)]
    return loader(sources.mix(parts, [3, 1], 40), shuffle=True)


@case
def plan_of_webdataset(folder):
    with tarfile.open(folder / "shard.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for index in range(SAMPLES):
            for extension, contents in (("cls", b"%d" % (index % 3)), ("ppm", ppm(index))):
                member = tarfile.TarInfo(f"{index:02}.{extension}")
                member.size = len(contents)
                archive.addfile(member, io.BytesIO(contents))
    return loader(sources.webdataset(folder / "shard.tar"), {"ppm": augmentation()}, shuffle=True)


@case
def plan_of_tfrecord(folder):
    masked_crc = pytest.importorskip("tfrecord").TFRecordWriter.masked_crc

    def field(number, contents):
        return bytes([number << 3 | 2, len(contents)]) + contents

    with (folder / "shard.tfrecord").open("wb") as file:
        for index in range(SAMPLES):
            features = {b"id": field(3, field(1, bytes([index]))), b"name": field(1, field(1, b"x" * index))}
            entries = (field(1, field(1, name) + field(2, value)) for name, value in features.items())
            example = field(1, b"".join(entries))
            length = struct.pack("<Q", len(example))
            file.write(length + masked_crc(length) + example + masked_crc(example))
    return loader(sources.tfrecord(folder / "shard.tfrecord"), shuffle=True)


@case
def plan_of_recordio(folder):
    with (folder / "shard.rec").open("wb") as file:
        for index in range(SAMPLES):
            record = struct.pack("<IfQQ", 0, index % 3, index, 0) + ppm(index)
            file.write(struct.pack("<II", 0xCED7230A, len(record)) + record + bytes(-len(record) % 4))
    return loader(sources.recordio(folder / "shard.rec"), {"image": augmentation()}, shuffle=True)


@case
def sampler_of_image_folder(folder):
    source = sources.image_folder(picture_folder(folder))
    return loader(source, {"image": augmentation()}, sampler=Rotated(), last_batch="rollover")


@case
def sampler_of_pillow_dataset(folder):
    batches = [[3, 1, 4], [1, 5], [9, 2, 6, 5], [21]]
    return loader(sources.python(PillowPictures()), batch_size=None, batch_sampler=batches)


@case
def lanes_of_pillow_samples(folder):
    return loader(sources.python(lane_samples, lanes=2))


def torch_loader(dataset, **options):
    generator = pytest.importorskip("torch").Generator().manual_seed(7)
    return stoker.torch.DataLoader(dataset, batch_size=4, num_workers=2, generator=generator, **options)


def vision_folder(folder, *steps):
    vision = pytest.importorskip("torchvision")
    kinds = vision.transforms
    last = [kinds.RandomHorizontalFlip(), kinds.ToTensor(), kinds.Normalize([0.45] * 3, [0.225] * 3)]
    return vision.datasets.ImageFolder(str(picture_folder(folder)), kinds.Compose([*steps, *last]))


def native_folder(folder):
    return vision_folder(folder, pytest.importorskip("torchvision").transforms.RandomResizedCrop(12))


def vision_subset(folder):
    kinds = pytest.importorskip("torchvision").transforms
    crop = kinds.RandomResizedCrop(19, interpolation=kinds.InterpolationMode.NEAREST)
    resizes = [kinds.Resize((height, width)) for width, height in ONE_AXIS_AT_A_TIME]
    colour = [kinds.ColorJitter(0.4, 0.4, 0.4), kinds.RandomGrayscale(0.3)]
    dataset = vision_folder(folder, crop, *resizes, *colour)
    return pytest.importorskip("torch").utils.data.Subset(dataset, range(2, SAMPLES - 1))


def worker_samples():
    data = pytest.importorskip("torch").utils.data

    class WorkerSamples(data.IterableDataset):
        def __iter__(self):
            worker = data.get_worker_info()
            return map(PillowPictures().__getitem__, range(worker.id, SAMPLES, worker.num_workers))

    return WorkerSamples()


@case
def torch_of_pillow_transforms(folder):
    return torch_loader(vision_subset(folder), shuffle=True, persistent_workers=True)


@case
def torch_of_native_folder(folder):
    return torch_loader(native_folder(folder), shuffle=True)


@case
def torch_of_iterable(folder):
    return torch_loader(worker_samples())


@case
def prepared_of_pillow_transforms(folder):
    inner = torch_loader(vision_subset(folder), shuffle=True)
    return stoker.torch.prepare(inner)


@case
def prepared_of_native_folder(folder):
    inner = torch_loader(native_folder(folder), shuffle=True)
    return stoker.torch.prepare(inner)


@case
def prepared_of_iterable(folder):
    inner = torch_loader(worker_samples())
    return stoker.torch.prepare(inner)


def contents(value):
    """Returns all that a user can see of a batch or a part of one, as lists, text and bytes."""
    if isinstance(value, stoker.Sparse):
        return contents([value.indptr, value.indices, value.data])
    if isinstance(value, Mapping):
        return contents(list(value.items()))
    if isinstance(value, list | tuple):
        return [contents(member) for member in value]
    if isinstance(value, str | bytes):
        return value
    array = np.asarray(value)
    return [array.dtype.name, array.shape, array.tobytes()]


def digest(batch, inexact=()):
    """Returns a checksum of the batch. Of the `inexact` fields, it covers only the dtypes and the shapes."""
    origin = [getattr(batch, name, -1) for name in ("epoch", "step", "ids", "valid")]
    if inexact:
        batch = {**batch, **{name: [np.zeros_like(row) for row in batch[name]] for name in inexact}}
    return hashlib.sha256(repr(contents([batch, *origin])).encode()).hexdigest()[:8]


def probes(rows):
    """Returns the mean of a field's values, and a few of them from all over its rows."""
    values = np.concatenate([np.ravel(row) for row in rows]).astype(float)
    chosen = np.arange(1, 17) * 2654435761 % len(values)
    return [round(value, 6) for value in [values.mean().item(), *values[chosen].tolist()]]


def read(batches, tolerances, first_epoch=0):
    """Reads a loader to the end of the last epoch, and returns these parts of a recording.

    "epochs" has each epoch's digests, joined by spaces. "values" has each batch's probes of each field that
    has a tolerance. "state" is the state at SAVED_AFTER, if the loader was read from its start.
    """
    recording = {"epochs": []}
    for epoch in range(first_epoch, EPOCHS):
        digests = []
        for step, batch in enumerate(batches):
            digests.append(digest(batch, tolerances))
            for name in tolerances:
                recording.setdefault("values", {}).setdefault(name, []).append(probes(batch[name]))
            if first_epoch == 0 and (epoch, step) == SAVED_AFTER:
                recording["state"] = batches.state_dict()
        recording["epochs"].append(" ".join(digests))
    return recording


def resume(make, folder, state, **changes):
    batches = make(folder, **changes)
    batches.load_state_dict(state)
    return read(batches, make.tolerances, first_epoch=SAVED_AFTER[0])


def record(make, folder):
    """Returns a case's recording. Its part "resumed" has the epochs that follow each of `resumed_with`."""
    recording = read(make(folder), make.tolerances)
    for changes in make.resumed_with:
        epochs = resume(make, folder, recording["state"], **changes)["epochs"]
        recording.setdefault("resumed", []).append({"changes": changes, "epochs": epochs})
    return recording
