import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from shard_support import fault, load, overwrite, read, rows
from support import command, public_file, refusal

import stoker
from stoker import ops, sources


def write_tar(path, members, format=tarfile.USTAR_FORMAT):
    """Writes a tar. Each member is given as a name and its bytes, or as a TarInfo."""
    with tarfile.open(path, "w", format=format) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
            else:
                info = tarfile.TarInfo(member[0])
                info.size = len(member[1])
                tar.addfile(info, io.BytesIO(member[1]))
    return path


def special(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def numbered(path, ids):
    """Writes a tar of samples that hold their ids. Each sample takes 1024 bytes."""
    return write_tar(path, [(f"{id}.cls", b"%d" % id) for id in ids])


def labels(samples):
    return [sample["cls"] for sample in samples]


def by_the_library(paths):
    """Returns the samples that the webdataset library reads, with integers and text decoded."""
    library = pytest.importorskip("webdataset")

    def decoded(name, value):
        result = None if name.endswith(".mp") else library.autodecode.basichandlers(name, value)
        return result if isinstance(result, int | str) else value

    return [
        {name: decoded(f".{name}", value) for name, value in sample.items() if not name.startswith("__")}
        for sample in library.WebDataset([str(path) for path in paths], shardshuffle=False)
    ]


@pytest.mark.parametrize("name", ["compressed.tar", "mpdata.tar", "sample.tgz", "image1.tar"])
def test_public_shards_read_as_in_the_library(name):
    path = public_file(f"webdataset/{name}")
    assert read(sources.webdataset(path)) == by_the_library([path])


def test_shards_that_the_library_writes_read_as_it_reads_them(tmp_path, seed):
    library = pytest.importorskip("webdataset")
    rng = np.random.default_rng(seed)
    with library.ShardWriter(f"{tmp_path}/train-%03d.tar", maxcount=7, verbose=0) as writer:
        for id in range(20):
            numbers = dict.fromkeys(["cls", "cls2", "index", "inx", "id", "left.cls"], id - 3)
            texts = dict.fromkeys(["txt", "text", "transcript"], "né\n" * id)
            others = {"BIN": rng.bytes(id * 700), "json": {"id": id}}
            values = {name: str(value).encode() for name, value in numbers.items()} | texts | others
            writer.write({"__key__": f"part.{id // 4}/{id}", **values})
    expected = by_the_library(sorted(tmp_path.glob("*.tar")))
    assert len(expected) == 20
    assert read(sources.webdataset(tmp_path / "train-{000..002}.tar")) == expected


def test_images_decode_as_from_a_folder(photos, tmp_path):
    files = sorted(photos.rglob("*.jpg"))
    path = write_tar(tmp_path / "a.tar", [(file.name, file.read_bytes()) for file in files])
    field_ops = {"image": [ops.decode_image(), ops.random_resized_crop(8)]}
    from_tar = read(sources.webdataset(path, {"image": "jpg"}), field_ops, shuffle=True, workers=2)
    from_folder = read(sources.image_folder(photos), field_ops, shuffle=True)
    assert from_tar == [{"image": sample["image"]} for sample in from_folder]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_members_make_the_same_samples_in_each_dialect(format, tmp_path):
    keys = ["v1.2/a", "./b", "long.folder/" * 11 + "c" * 60, "größe/写真", "cafe\u0301"]
    values = {"jpg": b"image", "seg.png": b"mask", "cls": b" +7\r\n"}
    members = [(f"{key}.{extension}", value) for key in keys for extension, value in values.items()]
    path = write_tar(tmp_path / "a.tar", members, format)
    assert read(sources.webdataset(path)) == [values | {"cls": 7}] * len(keys)
    assert read(sources.webdataset(path, ["__key__"])) == [{"__key__": key} for key in keys]


def test_a_python_worker_has_the_same_keys_in_its_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    path = write_tar(tmp_path / "a.tar", [("cafe\u0301.cls", b"1")], tarfile.PAX_FORMAT)
    source = sources.webdataset(path, ["__key__", "cls"])
    assert read(source, {"cls": [ops.python(lambda label: label + 1)]}) == [
        {"__key__": "cafe\u0301", "cls": 2}
    ]


def test_junk_files_and_folders_are_not_samples_and_files_that_may_matter_get_a_warning(tmp_path, caplog):
    litter = ["._1.jpg", ".DS_Store", "__MACOSX/1.jpg", "x/__MACOSX/1.jpg", "x/.ipynb_checkpoints/1.jpg"]
    members = [
        special("x.d", tarfile.DIRTYPE),
        ("1.cls", b"1"),
        *((name, b"litter") for name in [*litter, "__meta__/1.json", "v1.2/LICENSE"]),
        special("1.pipe", tarfile.FIFOTYPE),
        ("1.jpg", b"image"),
    ]
    path = write_tar(tmp_path / "a.tar", members)
    for _ in "built", "cached":
        caplog.clear()
        assert read(sources.webdataset(path)) == [{"cls": 1, "jpg": b"image"}]
        assert f"2 entries of {path} cannot be part of a sample" in caplog.text
        assert f"{path} at byte 5632: x/.ipynb_checkpoints/1.jpg is hidden" in caplog.text


def test_fields_select_and_rename_and_a_lacking_one_is_a_bad_sample(tmp_path, caplog):
    members = {"a.JPG": b"A", "a.cls": b"0", "b.png": b"B", "b.cls": b"1", "c.png": b"c", "c.jpg": b"C"}
    path = write_tar(tmp_path / "a.tar", [*members.items(), ("c.cls", b"2")])
    with load(sources.webdataset(path, {"image": "webp;jpg;png", "label": "cls"})) as loader:
        assert loader.fields == [("image", "bytes", (None,)), ("label", "int64", ())]
        assert rows(loader) == [{"image": image, "label": id} for id, image in enumerate([b"A", b"B", b"C"])]
    assert read(sources.webdataset(path, ["cls"])) == [{"cls": 0}, {"cls": 1}, {"cls": 2}]
    assert caplog.text == ""

    assert f'({path} at byte 2048, b): it has no "jpg"' in fault(sources.webdataset(path), 1)
    assert f'only 2 of 3 samples of {path} have "jpg"' in caplog.text
    assert 'has "gif"; name cls, jpg or png' in refusal(sources.webdataset(path, ["gif"]))
    assert "mixes extensions" in refusal(sources.webdataset(path, {"x": "cls;jpg"}))
    for wrong in [], ["cls", "cls"], {"image": 3}:
        assert "fields must be" in refusal(sources.webdataset(path, wrong))


@pytest.mark.parametrize(
    ("member", "text"),
    [
        (("a.cls", b"cat"), 'not a whole number of 64 bits: "cat"'),
        (("a.cls", b"1.5"), "not a whole number"),
        (("a.cls", b""), "not a whole number"),
        (("a.txt", b"caf\xe9"), "not UTF-8"),
        (special("a.jpg", tarfile.LNKTYPE, "b.jpg"), "is a link"),
        (special("a.jpg", tarfile.SYMTYPE, "b.jpg"), "is a link"),
    ],
)
def test_a_member_without_a_value_is_a_bad_sample(member, text, tmp_path):
    assert text in fault(sources.webdataset(write_tar(tmp_path / "a.tar", [member])), 0)


def test_a_damaged_archive_is_refused_with_the_offset(tmp_path):
    path = numbered(tmp_path / "a.tar", range(4))
    whole = path.read_bytes()
    for data, text in [
        (whole[:2200], "at byte 2048: the file is cut short"),
        (whole[:2600], "at byte 2048: the file is cut short"),
        (whole[:2048], "at byte 2048: the file ends without tar's end marker"),
        (whole[:2048] + b"X" + whole[2049:], "at byte 2048: a member's header is damaged"),
        (b"X" + whole[1:], "at byte 0: a member's header is damaged"),
        (whole[:2048] + bytes(1024) + whole[3072:], "at byte 2048: there is more after an end marker"),
        (whole + whole, "at byte 4096: there is more after an end marker"),
        (whole[:2048] + bytes(2 << 20), "at byte 2048: a long run of zeros"),
        (gzip.compress(whole)[:-20], "cut short"),
        (b"<!DOCTYPE html><html>", "is not a tar archive but an HTML page"),
        (b"some text\n" * 100, "is it a tar archive?"),
        (b"", "is empty"),
        (bytes(10240), "there is no sample"),
    ]:
        path.write_bytes(data)
        message = refusal(sources.webdataset(path))
        assert str(path) in message and text in message
    assert "is a directory" in refusal(sources.webdataset(tmp_path))
    assert "No such file" in refusal(sources.webdataset(tmp_path / "b.tar"))


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_a_sparse_member_is_refused_by_name(format, tmp_path):
    with (tmp_path / "a.bin").open("wb") as file:
        file.seek(1 << 20)
        file.write(b"end")
    subprocess.run(
        ["tar", "--sparse", f"--format={format}", "-cf", "a.tar", "a.bin"], cwd=tmp_path, check=True
    )
    if (tmp_path / "a.tar").stat().st_size > 1 << 20:
        pytest.skip("this filesystem has no holes")
    assert "a.bin is a sparse file" in refusal(sources.webdataset(tmp_path / "a.tar"))


def test_a_state_fits_a_moved_or_compressed_copy_and_no_other_data(tmp_path):
    path = numbered(tmp_path / "a.tar", range(10))
    options = {"batch_size": 4, "shuffle": True}
    with load(sources.webdataset(path), **options) as loader:
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), rows(batches)
    for codec in gzip, bz2, lzma:
        copy = tmp_path / codec.__name__
        copy.write_bytes(codec.compress(path.read_bytes()))
        for _ in "built", "cached":
            with load(sources.webdataset(copy), **options) as loader:
                loader.load_state_dict(state)
                assert rows(loader) == rest
    overwrite(path, 512, b"9")
    with load(sources.webdataset(path), **options) as loader, pytest.raises(stoker.SpecError):
        loader.load_state_dict(state)


def test_uneven_shards_give_ranks_equal_steps(tmp_path):
    paths = [numbered(tmp_path / f"{first:02}.tar", range(first, 23)[:10]) for first in (0, 10, 20)]

    def on_two_ranks(paths, steps):
        samples = []
        for rank in 0, 1:
            options = {"batch_size": 4, "shuffle": True, "on_error": "skip"}
            with load(sources.webdataset(paths), shard=(rank, 2), **options) as loader:
                assert len(loader) == steps
                batches = list(loader)
            assert len(batches) == steps
            samples += rows(batches)
        return sorted(labels(samples))

    assert on_two_ranks(paths, 3) == list(range(23))
    assert on_two_ranks(paths[2], 1) == [20, 21, 22]
    overwrite(paths[0], 5 * 1024 + 512, b"?")
    assert on_two_ranks(paths, 3) == [id for id in range(23) if id != 5]


def test_many_shards_have_one_index_and_a_worker_holds_few_open(tmp_path):
    for shard in range(200):
        numbered(tmp_path / f"{shard:03}.tar", [] if shard == 199 else [2 * shard, 2 * shard + 1])
    numbered(tmp_path / "000-none.tar", [])
    source = sources.webdataset(tmp_path / "*.tar")

    def index():
        (file,) = json.loads(command("cache", "--json").stdout)["files"]
        (path,) = Path(os.environ["STOKER_CACHE_DIR"]).glob(f"{file['kind']}-{'?' * 16}")
        return path.stat().st_ino

    with load(source, shuffle=True) as loader:
        batches = list(loader)
        assert sorted(labels(rows(batches))) == list(range(398))
        assert all((batch["cls"] == batch.ids).all() for batch in batches)
        worker = Path(f"/proc/{loader.stats()['workers'][0]['pid']}")
        assert len(list((worker / "fd").iterdir())) < 100
        assert ".tar" not in (worker / "maps").read_text()
    first = index()
    assert labels(read(sources.webdataset(tmp_path / "*.tar", ["cls"]))) == list(range(398))
    assert index() == first
    numbered(tmp_path / "199.tar", [398])
    assert labels(read(source)) == list(range(399))


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda path: os.truncate(path, 600), "has shrunk from 10240 to 600 bytes"),
        (lambda path: overwrite(path, 512, b"7"), "has changed"),
        (lambda path: shutil.move(numbered(path.with_name("new"), [8]), path), "has changed"),
        (os.remove, "No such file"),
    ],
)
def test_a_shard_that_changes_under_a_loader_is_noticed(change, text, tmp_path):
    paths = [numbered(tmp_path / f"{id}.tar", [id]) for id in range(2)]
    with load(sources.webdataset(paths), sampler=[0]) as loader:
        assert labels(rows(loader)) == [0]
        change(paths[1])
        with pytest.raises(stoker.QueueKilled, match=text):
            loader.fetch([1])
