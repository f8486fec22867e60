"""Objects whose pickles are pinned to a release.

`release/goldens` has more of them, and the program that records them. The pickles refer to this module's
functions by name. A pickle that has been recorded is never changed.
"""

import importlib

import numpy as np

import stoker


def samples():
    return ((index, -index) for index in range(5))


def sample_lists():
    return [list(samples())]


def batches():
    return [([1, 2], [3, 4])]


def native(folder, **options):
    np.save(folder / "values.npy", np.arange(10, 15))
    source = stoker.sources.npy({"data": folder / "values.npy", "label": folder / "values.npy"})
    return stoker.Loader(source, batch_size=3, last_batch="pad", workers=1, **options)


def last_batch(loader):
    loader.set_epoch(2)
    return list(loader)[-1]


def generator_loader():
    return stoker.from_generator(capacity=2, framework="numpy")


def data_loader(**options):
    generator = importlib.import_module("torch").Generator().manual_seed(7)
    return stoker.torch.DataLoader(range(12), batch_size=3, shuffle=True, generator=generator, **options)


def used_data_loader(_):
    loader = data_loader()
    list(loader)
    return loader


def restored_prepared_loader(_):
    loader = stoker.torch.prepare(data_loader())
    loader.load_state_dict({**loader.state_dict(), "epoch": 3, "place": 1})
    return loader


def told_prepared_loader(_):
    loader = stoker.torch.prepare(data_loader())
    loader.sampler.set_epoch(5)
    return loader


# Each function takes a scratch folder.
CASES = {
    "batch": lambda folder: last_batch(native(folder)),
    "tuple_batch": lambda folder: last_batch(native(folder, output=["label"])),
    "fields": lambda folder: native(folder).fields,
    "data_batch": lambda folder: next(stoker.DataIter(native(folder))),
    "data_descriptions": lambda folder: stoker.DataIter(native(folder)).provide_data,
    "lane": lambda _: stoker.Lane(1, 2, 3),
    "functions": lambda _: [stoker.current_lane, stoker.from_generator],
    "ops_and_sources": lambda _: [stoker.ops.resize(8), stoker.sources.image_folder("/photos")],
    "generator_of_samples": lambda _: generator_loader().set_sample_generator(samples, 2, drop_last=False),
    "generator_of_sample_lists": lambda _: generator_loader().set_sample_list_generator(sample_lists),
    "generator_of_batches": lambda _: generator_loader().set_batch_generator(batches),
    "torch_prepare": lambda _: stoker.torch.prepare,
    "torch_loader_with_workers": lambda _: data_loader(num_workers=1, persistent_workers=True),
    "torch_loader_used": used_data_loader,
    "torch_loader_prepared_and_restored": restored_prepared_loader,
    "torch_loader_prepared_and_told": told_prepared_loader,
}
