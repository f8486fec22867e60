import io
import struct

import numpy as np
import pytest
from media_support import accepted, complaint, outside_files, served
from support import computed, numbers

import stoker
from stoker import ops

soundfile = pytest.importorskip("soundfile")

EXACT = [
    *(
        ("WAV", kind)
        for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "IMA_ADPCM")
    ),
    *(("FLAC", kind) for kind in ("PCM_S8", "PCM_16", "PCM_24")),
    *((format, "PCM_16") for format in ("WAVEX", "RF64", "AIFF")),
]
LOSSY = [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]
TAG = b"ID3\4\0\0\0\0\1\0" + b"x" * 128


def sound(format="WAV", subtype="PCM_16", frames=9000, channels=2, rate=16000, **options):
    time = np.arange(frames)[:, None]
    values = 0.4 * np.sin(time * 0.05 * np.arange(1, channels + 1))
    values += np.random.default_rng(0).uniform(-0.1, 0.1, values.shape)
    file = io.BytesIO()
    soundfile.write(file, values, rate, subtype, format=format, **options)
    return file.getvalue()


def read(file):
    return soundfile.read(io.BytesIO(file), dtype="float32", always_2d=True)


def decoded(folder, files):
    """Returns each file's values and rate."""
    with stoker.Loader(
        served(folder, files), {"image": [ops.decode_audio()]}, batch_size=4, workers=1
    ) as loader:
        return [pair for batch in loader for pair in zip(batch["image"], batch["image_rate"], strict=True)]


def assert_as_soundfile(folder, files, originals=None, tolerance=0):
    for index, (found, file) in enumerate(zip(decoded(folder, files), originals or files, strict=True)):
        values, rate = read(file)
        assert (found[0].dtype, found[0].shape, found[1]) == (np.float32, values.shape, rate), index
        np.testing.assert_allclose(found[0], values, rtol=0, atol=tolerance, err_msg=str(index))


def flac_of_length(file, frames):
    """Changes the length that a FLAC file claims, which is the last 36 bits of the 8 bytes at offset 18."""
    field = int.from_bytes(file[18:26], "big") >> 36 << 36 | frames
    return file[:18] + field.to_bytes(8, "big") + file[26:]


def test_lossless_files_have_soundfiles_values_and_rate(tmp_path):
    files = [sound(*kind, frames=900 + i, rate=8000 + i) for i, kind in enumerate(EXACT)]
    files += [sound(channels=1), sound(channels=6), sound(endian="BIG"), sound(frames=1), sound(frames=0)]
    assert_as_soundfile(tmp_path, files)


def test_lossy_files_have_soundfiles_values_but_for_rounding(tmp_path):
    files = [sound(*kind, channels=n, rate=rate) for kind in LOSSY for n, rate in ((1, 16000), (2, 48000))]
    assert_as_soundfile(tmp_path, files, tolerance=1e-4)


def test_files_that_other_tools_wrote_have_soundfiles_values(tmp_path):
    files = outside_files("flac")
    unusual = files.pop("22_12_bit_per_sample.flac")
    assert "12-bit FLAC is not supported" in complaint(tmp_path, unusual, [ops.decode_audio()])
    assert_as_soundfile(tmp_path, list(files.values()))


def test_files_that_were_written_to_a_pipe_or_tagged_are_whole(tmp_path):
    wav, flac, mp3 = sound(), sound("FLAC"), sound(*LOSSY[2])
    piped = b"RIFF" + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:]
    odd_chunk = b"RIFF" + struct.pack("<I", len(wav) + 4) + wav[8:36] + b"junk\3\0\0\0abc\0" + wav[36:]
    files = [
        piped,
        odd_chunk,
        flac_of_length(flac, 0),
        TAG + flac,
        TAG + bytes(7) + mp3 + b"TAG" + bytes(125),
    ]
    assert_as_soundfile(tmp_path, files, [wav, wav, flac, flac, mp3], tolerance=1e-5)


def test_an_mp3_that_does_not_count_its_frames_is_read_to_its_end(tmp_path):
    file = sound(*LOSSY[2], rate=44100, bitrate_mode="CONSTANT", compression_level=0.5)
    assert b"Info" in file[:40]
    assert_as_soundfile(tmp_path, [file.replace(b"Info", bytes(4), 1)], tolerance=1e-4)


def test_a_variable_rate_mp3_is_whole_without_its_xing_frame(tmp_path):
    # The first frames are the largest, so their bit rate suggests far too few frames.
    values = np.zeros((6 * 44100, 2))
    values[:9000] = np.random.default_rng(0).uniform(-0.5, 0.5, (9000, 2))
    values[-5000:] = 0.4 * np.sin(np.arange(5000) * 0.05)[:, None]
    soundfile.write(
        out := io.BytesIO(), values, 44100, format="MP3", bitrate_mode="VARIABLE", compression_level=0
    )
    file = out.getvalue()
    bare = file[file.index(b"\xff\xfb", file.index(b"LAME")) :]
    wrapped = b"RIFF\0\0\0\0WAVEfmt " + struct.pack("<IHHIIHH", 16, 0x55, 2, 44100, 0, 1, 0)
    files = [bare, TAG + bare + b"TAG" + bytes(125), wrapped + b"data" + struct.pack("<I", len(bare)) + bare]
    # Without that frame, nothing says how much silence the encoder and the decoder put first.
    delay = 576 + 529
    for found, _ in decoded(tmp_path, files):
        assert len(found) < len(values) + 3 * 1152
        np.testing.assert_allclose(found[delay : delay + len(values)], read(file)[0], rtol=0, atol=1e-4)


def test_data_beyond_the_length_in_the_header_is_read(tmp_path):
    def with_sizes(file, code, sizes):
        changed = bytearray(file)
        for offset, size in sizes.items():
            struct.pack_into(code, changed, offset, size)
        return bytes(changed)

    wav, rf64, aiff, flac = sound(), sound("RF64"), sound("AIFF"), sound("FLAC")
    pairs = [
        *((with_sizes(wav, "<I", {4: whole, 40: 0}), wav) for whole in (0, 36, 436)),
        (with_sizes(rf64, "<Q", {20: 0, 28: 0, 36: 0}), rf64),
        (with_sizes(aiff, ">I", {4: 0, aiff.index(b"COMM") + 10: 0, aiff.index(b"SSND") + 4: 0}), aiff),
        (flac_of_length(flac, 100), flac),
        (flac_of_length(flac, 4096), flac),
    ]
    assert_as_soundfile(tmp_path, *zip(*pairs, strict=True))


@pytest.mark.parametrize("format", ["WAV", "RF64", "AIFF"])
def test_stray_bytes_after_the_counted_audio_are_left_out_with_a_warning(format, tmp_path, caplog):
    file = sound(format)
    assert_as_soundfile(tmp_path, [file + np.random.default_rng(0).bytes(2000)], [file])
    assert "the 2000 bytes after the audio that the file's header counts are left out" in caplog.text


def test_tags_and_padding_after_the_audio_are_not_audio(tmp_path, caplog):
    picture = np.random.default_rng(0).bytes(5000)
    tails = [b"TAG" + bytes(125), b"APETAGEX" + picture, b"LIST\x88\x13\0\0" + picture, bytes(5000), b"\n"]
    originals = [sound(), sound("FLAC"), sound("FLAC", frames=8192), *(sound(*kind) for kind in LOSSY)]
    files = [file + tail for file in originals for tail in tails]
    assert_as_soundfile(tmp_path, files, [file for file in originals for _ in tails], tolerance=1e-4)
    assert "left out" not in caplog.text


@pytest.mark.parametrize("kind", [("WAV", "PCM_16"), ("AIFF", "PCM_16"), ("FLAC", "PCM_16"), *LOSSY])
def test_files_that_were_joined_are_one_clip_if_their_formats_agree(kind, tmp_path):
    parts = [sound(*kind, frames=frames) for frames in (9000, 5000, 7001)]
    expected = np.concatenate([read(part)[0] for part in parts])
    for found, _ in decoded(tmp_path, [b"".join(parts), (b"TAG" + bytes(125) + TAG).join(parts)]):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    message = complaint(tmp_path, parts[0] + sound(*kind, channels=1), [ops.decode_audio()])
    assert "changes from 2 channels at 16000 Hz to 1 at 16000 Hz after 9000 frames" in message
    assert "cut short" in complaint(tmp_path, parts[0] + parts[1][:-200], [ops.decode_audio()])


def test_a_cut_file_is_an_error_and_nothing_is_printed(tmp_path, capfd):
    files = {kind: sound(*kind, frames=30000) for kind in EXACT + LOSSY}
    cuts = {
        (kind, size): file[:size]
        for kind, file in files.items()
        for size in (10, 42, len(file) // 2, len(file) - 2, file.rfind(b"OggS") if kind[0] == "OGG" else 100)
    }
    results = accepted(tmp_path, cuts.values(), [ops.decode_audio()], sound(frames=1))
    assert [name for name, result in zip(cuts, results, strict=True) if result] == []
    assert capfd.readouterr() == ("", "")


def test_a_file_that_cannot_be_decoded_is_called_what_it_is(tmp_path):
    def damaged(file):
        return file[: len(file) // 2] + bytes(20) + file[len(file) // 2 + 20 :]

    for words, file in [
        ("the WAV file is cut short at byte 1000", sound()[:1000]),
        ("the file is cut short at byte 50", TAG[:50]),
        ("the FLAC file is damaged", damaged(sound("FLAC"))),
        ("the Ogg file is damaged", damaged(sound("OGG", "VORBIS", frames=100000))),
        ("over the limit of 268435456 values", flac_of_length(sound("FLAC"), (1 << 27) + 1)),
        ("is damaged or cut short", b"\0\0\0\x20ftypM4A "),
        ("is NIST SPHERE, not WAV", sound("NIST")),
        ("is HTML", b"<html>"),
        ("is empty", b""),
    ]:
        assert words in complaint(tmp_path, file, [ops.decode_audio()])


def test_clips_of_one_length_are_a_list_too_and_later_ops_apply(tmp_path):
    chain = [ops.decode_audio(), ops.cast("float16")]
    with stoker.Loader(served(tmp_path, [sound()] * 2), {"image": chain}, batch_size=2, workers=1) as loader:
        [batch] = loader
    assert isinstance(batch["image"], list)
    assert batch["image_rate"].dtype == np.int64
    np.testing.assert_array_equal(batch["image"][1], read(sound())[0].astype(np.float16), strict=True)


@pytest.mark.parametrize("length", [None, 80])
def test_pad_sequence_makes_one_tensor_of_the_clips(tmp_path, length):
    files = [sound(frames=50), sound("FLAC", frames=70, rate=8000)]
    chains = {"image": [ops.decode_audio(), ops.pad_sequence(length)]}
    with stoker.Loader(served(tmp_path, files), chains, batch_size=2, workers=1) as loader:
        [batch] = loader
    expected = np.zeros((2, length or 70, 2), np.float32)
    expected[0, :50], expected[1, :70] = (read(file)[0] for file in files)
    np.testing.assert_array_equal(batch["image"], expected, strict=True)
    assert (batch["image_length"].tolist(), batch["image_rate"].tolist()) == ([50, 70], [16000, 8000])


@pytest.mark.parametrize("length", [None, 80])
def test_mono_and_stereo_clips_in_one_padded_batch_are_an_error_that_names_both(tmp_path, length):
    source = served(tmp_path, [sound(frames=50), sound(frames=70, channels=1)])
    chains = {"image": [ops.decode_audio(), ops.pad_sequence(length)]}
    words = r"00001\.jpg.* steps of float32 \(1,\), but .*00000\.jpg.* float32 \(2,\).* channels of audio"
    with (
        stoker.Loader(source, chains, batch_size=2, workers=1) as loader,
        pytest.raises(stoker.QueueKilled, match=words),
    ):
        list(loader)


def test_a_python_source_gets_the_values_and_the_rate():
    files = [sound(frames=50, rate=8000), sound("FLAC", frames=70, rate=44100)]
    source = computed(2, lambda index: {"clip": files[index]})
    with stoker.Loader(source, {"clip": [ops.decode_audio()]}, batch_size=2, workers=1) as loader:
        [batch] = loader
    assert batch["clip_rate"].tolist() == [8000, 44100]
    for values, file in zip(batch["clip"], files, strict=True):
        np.testing.assert_array_equal(values, read(file)[0], strict=True)


def test_a_field_that_is_not_bytes_is_refused_at_open(tmp_path):
    with pytest.raises(stoker.SpecError, match="decode_audio takes a file's bytes"):
        stoker.Loader(numbers(tmp_path, 2), {"image": [ops.decode_audio()]}, batch_size=1)
