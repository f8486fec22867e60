import gzip
import pickle
import shutil
import struct

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from support import public_file, refusal
from table_support import assert_same, open_loader, resumes, whole

from stoker import sources


def windows(tokens, length, stride=None):
    return sliding_window_view(tokens, length)[:: stride or length].astype(np.int64)


def write_megatron(prefix, lengths, dtype="<u2", code=8):
    tokens = np.random.default_rng(len(lengths)).integers(0, np.iinfo(dtype).max, sum(lengths)).astype(dtype)
    tokens.tofile(f"{prefix}.bin")
    starts = np.cumsum([0, *lengths[:-1]]) * tokens.itemsize
    arrays = [np.array(lengths, "<i4"), starts.astype("<i8"), np.arange(len(lengths) + 1, dtype="<i8")]
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, code, len(lengths), len(lengths) + 1)
    prefix.with_suffix(".idx").write_bytes(header + b"".join(array.tobytes() for array in arrays))
    return tokens


def test_a_file_from_megatron_gives_windows_of_its_tokens():
    path = public_file("megatron/ag_news_prompt_inputs_document.bin")
    assert_same(whole(sources.tokens(path, 65, 64))[0]["tokens"], windows(np.fromfile(path, "<i4"), 65, 64))


def test_a_pair_is_found_by_either_file_or_its_prefix_and_is_read_once(tmp_path):
    first = write_megatron(tmp_path / "a", [5, 0, 21])
    second = write_megatron(tmp_path / "b", [9, 9], "<i4", 4)
    for name in ("a", "a.bin", "a.idx"):
        assert_same(whole(sources.tokens(tmp_path / name, 4))[0]["tokens"], windows(first, 4))
    both = np.concatenate([windows(first, 4), windows(second, 4)])
    assert_same(whole(sources.tokens(tmp_path / "*", 4))[0]["tokens"], both)


def test_flat_files_of_every_integer_type_give_numpys_windows(tmp_path):
    for dtype in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"):
        limits = np.iinfo(dtype)
        tokens = np.random.default_rng(0).integers(limits.min, limits.max, 50, dtype)
        tokens.tofile(tmp_path / dtype)
        source = sources.tokens(tmp_path / dtype, 7, 3, file_dtype=np.dtype(dtype))
        assert_same(whole(source)[0]["tokens"], windows(tokens, 7, 3))


def test_windows_stay_within_their_files_however_those_are_stored(tmp_path, caplog):
    parts = np.split(np.arange(100, dtype=np.uint16), [30, 33, 38, 70])
    for index, part in enumerate(parts):
        part.tofile(tmp_path / f"part{index}")
    (tmp_path / "part3").write_bytes(gzip.compress(parts[3].tobytes()))
    with (tmp_path / "part4").open("wb") as file:
        np.save(file, parts[4].reshape(5, 6))
    batch, _ = whole(sources.tokens(tmp_path / "part{0..4}", 5, 7, "uint16"))
    assert_same(batch["tokens"], np.concatenate([windows(part, 5, 7) for part in parts if len(part) >= 5]))
    assert "part1 has 3 tokens, too few for a window of length 5" in caplog.text


def test_tokens_are_a_sequence(tmp_path):
    tokens = write_megatron(tmp_path / "a", [12])
    with open_loader(sources.tokens(tmp_path / "a", 4), time_major=True) as loader:
        assert_same(next(iter(loader))["tokens"], windows(tokens, 4).T)


def test_a_state_follows_a_copy_but_not_other_windows(tmp_path):
    write_megatron(tmp_path / "a", [12])
    shutil.copy(tmp_path / "a.bin", tmp_path / "copy")
    source = sources.tokens(tmp_path / "a", 4)
    assert resumes(source, sources.tokens(tmp_path / "copy", 4, file_dtype="uint16"))
    assert not resumes(source, sources.tokens(tmp_path / "a", 4, stride=3))


def test_what_cannot_be_read_as_tokens_is_refused_by_name(tmp_path):
    write_megatron(tmp_path / "a", [5, 7])
    index, data = (tmp_path / "a.idx").read_bytes(), (tmp_path / "a.bin").read_bytes()
    source = sources.tokens(tmp_path / "a", 4)
    assert "holds uint16 tokens, not int32" in refusal(sources.tokens(tmp_path / "a", 4, file_dtype="int32"))
    assert "a.bin has 12 tokens, too few" in refusal(sources.tokens(tmp_path / "a", 13))
    for bad, message in [
        (index[:20], "a.idx is cut short at byte 20"),
        (index[:-8], "a.idx is damaged or cut short: it ends at byte 74"),
        (index + b"\0\0", "multimodal"),
        (index[:9] + b"\2" + index[10:], "version 2 at byte 9"),
        (index[:17] + b"\7" + index[18:], "dtype code 7 at byte 17"),
        (b"TNTIDX\0\0" + index, "TNTIDX"),
    ]:
        (tmp_path / "a.idx").write_bytes(bad)
        assert message in refusal(source)
    (tmp_path / "a.idx").write_bytes(index)
    (tmp_path / "a.bin").write_bytes(data[:-2])
    assert "a.bin ends at byte 22, but by" in refusal(source)

    flat = tmp_path / "flat.bin"
    flat.write_bytes(data[:-1])
    assert "set file_dtype" in refusal(sources.tokens(flat, 4))
    assert "flat.bin ends at byte 23, in the middle" in refusal(sources.tokens(flat, 4, file_dtype="uint16"))
    assert "file_dtype must be uint8" in refusal(sources.tokens(flat, 4, file_dtype="float32"))
    flat.write_bytes(b"version https://git-lfs.github.com/spec/v1")
    assert "Git LFS pointer" in refusal(sources.tokens(flat, 4, file_dtype="uint16"))


def llmc_bytes(tokens, magic=20240520, version=1, count=None):
    header = np.zeros(256, "<i4")
    header[:3] = magic, version, len(tokens) if count is None else count
    return header.tobytes() + tokens.tobytes()


def test_a_file_of_llmc_gives_only_its_tokens(tmp_path):
    path = tmp_path / "train.bin"
    for dtype, magic, version in [("uint16", 20240520, 1), ("uint32", 20240801, 7)]:
        tokens = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 600, dtype)
        content = llmc_bytes(tokens, magic, version)
        for stored, file_dtype in [(content, None), (content, dtype), (gzip.compress(content), None)]:
            path.write_bytes(stored)
            assert_same(
                whole(sources.tokens(path, 8, file_dtype=file_dtype))[0]["tokens"], windows(tokens, 8)
            )
        assert f"train.bin holds {dtype} tokens, not uint8" in refusal(
            sources.tokens(path, 8, file_dtype="uint8")
        )


def test_a_file_that_disagrees_with_its_llmc_header_is_refused(tmp_path):
    path, tokens = tmp_path / "train.bin", np.arange(50, dtype="<u2")
    for content, message in [
        (llmc_bytes(tokens)[:-2], "ends at byte 1122, but its llm.c header counts 50 uint16 tokens"),
        (llmc_bytes(tokens)[:100], "ends at byte 100, but"),
        (llmc_bytes(tokens, count=49), "ends at byte 1124, but its llm.c header counts 49"),
        (llmc_bytes(tokens, count=-1), "ends at byte 1124, but"),
        (llmc_bytes(tokens, version=2), "has llm.c's header of version 2"),
        (llmc_bytes(tokens, magic=20240522), "is llm.c's file of multiple-choice examples"),
    ]:
        path.write_bytes(content)
        for file_dtype in (None, "uint16"):
            assert f"train.bin {message}" in refusal(sources.tokens(path, 4, file_dtype=file_dtype))


def test_flat_tokens_that_spell_a_signature_by_chance_are_read(tmp_path, caplog):
    for start in (struct.pack("<i", 20240520), b"\x1f\x8b\1\0"):
        (tmp_path / "flat").write_bytes(start + np.arange(2, 800, dtype="<u2").tobytes())
        batch, _ = whole(sources.tokens(tmp_path / "flat", 8, file_dtype="uint16"))
        assert_same(batch["tokens"], windows(np.fromfile(tmp_path / "flat", "<u2"), 8))
    assert not caplog.text


def test_another_formats_header_never_passes_for_tokens_in_silence(tmp_path, caplog):
    path, tokens = tmp_path / "flat", np.arange(64, dtype="<u2").tobytes()
    for content, file_dtype, seeming in [
        (struct.pack("<7sQBQ", b"LITPKDS", 1, 8, 64) + tokens, "uint16", "a packed dataset of LitGPT"),
        (struct.pack(">ii", 0xB01, 64) + tokens, "uint16", "an IDX file"),
        (struct.pack("<Q", 8) + b'{"a":{}}' + tokens, "uint16", "safetensors"),
        (pickle.dumps(tokens, 4), "uint8", "a pickle"),
        (b'{"text": "never tokenised"}\n' * 4, "uint16", "text"),
        (b"version https://git-lfs.github.com/spec/v1", "uint8", "a Git LFS pointer"),
    ]:
        path.write_bytes(content)
        caplog.clear()
        whole(sources.tokens(path, 4, file_dtype=file_dtype))
        assert f"every byte of {path} is read as tokens, but it seems to be {seeming}" in caplog.text
        assert seeming in refusal(sources.tokens(path, 4))
    path.write_bytes(gzip.compress(gzip.compress(tokens)))
    assert "compressed with gzip once more" in refusal(sources.tokens(path, 4, file_dtype="uint16"))
