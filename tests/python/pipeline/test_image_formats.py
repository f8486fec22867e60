import io
import struct
from importlib.util import find_spec

import numpy as np
import pytest
from media_support import accepted, complaint, outside_files, served
from support import run_script

import stoker
from stoker import ops

Image = pytest.importorskip("PIL.Image")
tifffile = pytest.importorskip("tifffile")

HEIGHT, WIDTH = 21, 37
DEEP = np.array([[0, 256, 32768, 65535]], np.uint16)


def noise(*channels, dtype=np.uint8, below=None):
    below = below or np.iinfo(dtype).max + 1
    return np.random.default_rng(1).integers(0, below, (HEIGHT, WIDTH, *channels), dtype)


def picture(mode):
    image = Image.fromarray(noise(4))
    return image.convert("RGB").quantize(200) if mode == "P" else image.convert(mode)


def saved(image, format, **options):
    file = io.BytesIO()
    (picture(image) if isinstance(image, str) else image).save(file, format, **options)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, metadata=None, **options)
    return file.getvalue()


def retagged(file, tag, to):
    """A TIFF in which one SHORT tag has another (number, value)."""
    with tifffile.TiffFile(io.BytesIO(file)) as parsed:
        at = parsed.pages[0].tags[tag].offset
    return file[:at] + struct.pack("<HHIHH", to[0], 3, 1, to[1], 0) + file[at + 12 :]


def bmp(bits, pixels=None, *, compression=0, header=40, masks=(), colours=0, size=(WIDTH, HEIGHT)):
    random = np.random.default_rng(2)
    if header == 12:
        info = struct.pack("<IHHHH", 12, *size, 1, bits)
    else:
        info = struct.pack("<IiiHHI12xI4x", header, *size, 1, bits, 3 if masks else compression, colours)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if bits <= 8:
        info += random.bytes((colours or 1 << bits) * (3 if header == 12 else 4))
    pixels = pixels or random.bytes((WIDTH * bits + 31) // 32 * 4 * HEIGHT)
    return struct.pack("<2s8xI", b"BM", 14 + len(info)) + info + pixels


def pnm(kind, values, maxval=""):
    header = f"P{kind} # a comment 12\r\n{values.shape[1]}\t{values.shape[0]}\n#\n{maxval}\n".encode()
    if kind <= 3:
        return header + " ".join(map(str, values.ravel())).encode() + b"\n"
    return header + values.astype(">u2" if maxval > 255 else "u1").tobytes()


def bmps():
    # A run, literal pixels, the end of a row, and a move to the right and down.
    runs8 = bytes([3, 7, 0, 3, 1, 2, 3, 0, 0, 0, 0, 2, 2, 1, 4, 9, 0, 0]) * 7 + b"\0\1"
    runs4 = bytes([7, 0x12, 0, 6, 0x34, 0x56, 0x78, 0, 20, 0x9A, 0, 0]) * HEIGHT + b"\0\1"
    return {
        **{f"bmp {mode}": saved(mode, "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
        **{f"bmp of {bits} bits": bmp(bits) for bits in (1, 4, 16)},
        "bmp with indices past its palette": bmp(8, colours=100),
        "bmp from the top": bmp(24, size=(WIDTH, -HEIGHT)),
        "bmp of OS/2": bmp(8, header=12),
        "bmp 565": bmp(16, masks=(0xF800, 0x7E0, 0x1F)),
        "bmp ABGR": bmp(32, header=124, masks=(0xFF000000, 0xFF0000, 0xFF00, 0xFF)),
        "bmp BGRX": bmp(32, header=108, masks=(0xFF0000, 0xFF00, 0xFF, 0)),
        "bmp RLE8": bmp(8, runs8, compression=1),
        "bmp RLE4": bmp(4, runs4, compression=2),
    }


def pnms():
    return {
        **{f"pnm {mode}": saved(mode, "PPM") for mode in ("1", "L", "RGB")},
        "pbm as text": pnm(1, noise(below=2)),
        "pgm as text": pnm(2, noise(below=11), 10),
        "ppm as text": pnm(3, noise(3), 255),
        "ppm up to 100": pnm(6, noise(3, below=101), 100),
        "pgm up to 1023": pnm(5, noise(dtype=np.uint16, below=1024), 1023),
        "pgm of 16 bits": pnm(5, noise(dtype=np.uint16), 65535),
    }


def gifs():
    plain = saved("P", "GIF", transparency=5)
    frame = plain.index(b"," + struct.pack("<4H", 0, 0, WIDTH, HEIGHT))
    return {
        "gif interlaced": saved("P", "GIF", interlace=True, comment=b"x" * 300),
        "gif in order": saved("P", "GIF", interlace=False),
        "gif grey": saved("L", "GIF", optimize=False, transparency=120),
        "gif transparent": plain,
        "gif with its frame off the corner": plain[: frame + 1] + b"\3\0\2\0" + plain[frame + 5 :],
        "gif animated": saved("P", "GIF", save_all=True, append_images=[picture("L")]),
    }


def tiffs():
    modes = ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")
    rgba = tiff(noise(4), photometric="rgb", extrasamples=["unassalpha"])
    return {
        **{f"tiff {mode}": saved(mode, "TIFF") for mode in modes},
        **{f"tiff {how}": saved("RGB", "TIFF", compression=how) for how in ("tiff_lzw", "packbits", "jpeg")},
        **{f"tiff turned {way}": saved("RGB", "TIFF", tiffinfo={274: way}) for way in range(2, 9)},
        "tiff fax": saved("1", "TIFF", compression="group4"),
        "tiff YCbCr JPEG": saved("YCbCr", "TIFF", compression="jpeg", tiffinfo={274: 3}),
        "tiff YCbCr LZW": saved("YCbCr", "TIFF", compression="tiff_lzw"),
        "tiff of pages": saved("RGB", "TIFF", save_all=True, append_images=[picture("L")]),
        "tiff white is zero": tiff(noise(), photometric="miniswhite", rowsperstrip=4),
        "tiff of 4 bits": retagged(retagged(tiff(noise()[:, :19]), 258, (258, 4)), 256, (256, WIDTH)),
        "tiff big, tiled": tiff(noise(3), bigtiff=True, tile=(16, 16), compression="zlib", predictor=True),
        "tiff planar": tiff(noise(3).transpose(2, 0, 1), photometric="rgb", planarconfig=2, rowsperstrip=8),
        "tiff premultiplied": retagged(rgba, 338, (338, 1)),
        "tiff with a spare band": retagged(rgba, 338, (338, 0)),
        "tiff with undeclared alpha": retagged(rgba, 338, (65000, 0)),
        "tiff of 16 bits": tiff(noise(dtype=np.uint16), byteorder=">"),
    }


def all_kinds():
    return bmps() | pnms() | gifs() | tiffs()


def pillow(file, mode):
    image = Image.open(io.BytesIO(file))
    if mode == "unchanged":
        image = image.convert({"1": "L", "CMYK": "RGB"}.get(image.mode, image.mode))
    elif image.mode.startswith("I"):
        # Pillow clips 16-bit grey where it should scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert(mode)
    else:
        image = image.convert(mode)
    return np.atleast_3d(np.asarray(image))


def decoded(folder, files, *chain, **options):
    with stoker.Loader(served(folder, files), {"image": chain}, batch_size=1, workers=1, **options) as loader:
        return [np.array(batch["image"][0]) for batch in loader]


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "unchanged"])
def test_every_kind_of_file_has_pillows_values_whole_and_cropped(tmp_path, mode):
    files = all_kinds()
    whole = decoded(tmp_path, files.values(), ops.decode_image(mode))
    cropped = decoded(tmp_path, files.values(), ops.decode_image(mode), ops.center_crop(11))
    for (name, file), image, part in zip(files.items(), whole, cropped, strict=True):
        expected = pillow(file, mode)
        np.testing.assert_array_equal(image, expected, name)
        top, left = (round((side - 11) / 2) for side in expected.shape[:2])
        np.testing.assert_array_equal(part, expected[top : top + 11, left : left + 11], name)


def test_files_that_other_tools_wrote_have_pillows_values(tmp_path):
    files = outside_files("bmp", "gif", "tiff")
    for mode in "RGB", "L", "RGBA", "unchanged":
        images = decoded(tmp_path, files.values(), ops.decode_image(mode))
        for (name, file), image in zip(files.items(), images, strict=True):
            np.testing.assert_array_equal(image, pillow(file, mode), f"{name} as {mode}")


def test_the_cache_of_decoded_images_changes_no_value(tmp_path):
    files = all_kinds()
    images = decoded(tmp_path, [*files.values()] * 2, ops.decode_image("unchanged"), cache="16MiB")
    for (name, file), image in zip([*files.items()] * 2, images, strict=True):
        np.testing.assert_array_equal(image, pillow(file, "unchanged"), name)


def test_16_bit_values_are_scaled_and_are_exact_when_unchanged(tmp_path):
    colour = DEEP[..., None].repeat(3, 2)
    files = [tiff(DEEP), pnm(5, DEEP, 65535), pnm(2, DEEP, 65535), tiff(colour), pnm(6, colour, 65535)]
    for image in decoded(tmp_path, files, ops.decode_image()):
        assert image.tolist() == [[[level] * 3 for level in (0, 1, 128, 255)]]
    exact = decoded(tmp_path, files, ops.decode_image("unchanged"))
    for image, expected in zip(exact, [DEEP[..., None]] * 3 + [colour] * 2, strict=True):
        np.testing.assert_array_equal(image, expected, strict=True)


def test_16_bit_colour_is_rounded_as_pillow_rounds_it(tmp_path):
    deep = noise(4, dtype=np.uint16)
    files = [
        pnm(6, deep[..., :3], 65535),
        tiff(deep, photometric="rgb", extrasamples=["unassalpha"], byteorder=">"),
        tiff(deep, photometric="rgb", extrasamples=["assocalpha"]),
        tiff(deep, photometric="separated"),
    ]
    for file, image in zip(files, decoded(tmp_path, files, ops.decode_image("RGBA")), strict=True):
        np.testing.assert_array_equal(image, pillow(file, "RGBA"))


def test_a_tiff_of_wide_or_signed_values_is_exact_when_unchanged(tmp_path):
    arrays = [(noise(1) * 3.5 - 400).astype(dtype) for dtype in ("int16", "int32", "float32", "float64")]
    files = [tiff(values[..., 0], byteorder=">", tile=(16, 32)) for values in arrays]
    for image, values in zip(decoded(tmp_path, files, ops.decode_image("unchanged")), arrays, strict=True):
        np.testing.assert_array_equal(image, values, strict=True)


def test_palette_indices_are_never_blended_and_grey_levels_are(tmp_path):
    files = [saved(mode, format, optimize=False) for mode in "PL" for format in ("BMP", "GIF", "TIFF")]
    images = decoded(tmp_path, files, ops.decode_image("unchanged"), ops.resize([50, 60]))
    for file, image in zip(files, images, strict=True):
        expected = Image.open(io.BytesIO(file)).resize((60, 50), Image.BILINEAR)
        np.testing.assert_allclose(image[..., 0], expected, atol=0 if expected.mode == "P" else 2)


def test_what_is_not_supported_is_refused_by_name(tmp_path):
    grey = tiff(noise())
    for words, file in {
        "BMP with a PNG inside": bmp(24, compression=5),
        "BMP with 64 bits to a pixel": bmp(64),
        "BMP with a colour mask": bmp(16, masks=(0xF00F, 0x700, 0xF0)),
        "is 0 wide": bmp(24, size=(0, 5)),
        "over the limit": bmp(8, compression=1, size=(1 << 15, 1 << 15)),
        "a PAM image": b"P7\nWIDTH 1\n",
        "a PFM image": saved("F", "PPM"),
        "the value 11 before byte 14 is over 10": b"P2 2 1 10 3 11\n",
        "byte 12 is not part of a number": b"P2 2 1 10 3 x\n",
        "TIFF with 12-bit values": retagged(grey, 258, (258, 12)),
        "TIFF with compression 34712": retagged(grey, 259, (259, 34712)),
        "TIFF with Lab colour": tiff(noise(3), photometric="cielab"),
        "TIFF with 13 bands of grey": tiff(noise(13), photometric="minisblack", planarconfig="contig"),
        'float32 values has no 8-bit form: decode it with mode="unchanged"': saved("F", "TIFF"),
        "GIF cannot be decoded: it is cut short at byte 900": saved("P", "GIF")[:900],
    }.items():
        assert words in complaint(tmp_path, file, [ops.decode_image()])


def test_a_cut_file_is_an_error_whatever_the_crop_and_nothing_is_printed(tmp_path, capfd):
    cuts = {
        f"{name}, {size} of {len(file)} bytes": file[:size]
        for name, file in all_kinds().items()
        # The last bytes may be padding or an end marker.
        for size in (9, 30, len(file) // 2, len(file) * 4 // 5, len(file) - 20)
    }
    chain = [ops.decode_image(), ops.center_crop(2)]
    results = accepted(tmp_path, cuts.values(), chain, saved("L", "BMP"))
    assert [name for name, result in zip(cuts, results, strict=True) if result] == []
    assert capfd.readouterr() == ("", "")


def test_a_file_that_lacks_only_its_padding_or_end_marker_is_accepted(tmp_path):
    kinds = all_kinds()
    files = [kinds[name] for name in ("bmp RGB", "gif animated", "pgm as text")]
    images = decoded(tmp_path, [file[:-1] for file in files], ops.decode_image())
    for file, image in zip(files, images, strict=True):
        np.testing.assert_array_equal(image, pillow(file, "RGB"))


def test_a_damaged_file_kills_no_worker_and_prints_nothing(tmp_path, capfd, seed):
    random = np.random.default_rng(seed)
    files = []
    for file in [*(gifs() | tiffs()).values()] * 4:
        damaged = np.frombuffer(file, np.uint8).copy()
        damaged[random.integers(-120, 120, 2)] ^= np.uint8(1 << random.integers(4))
        files.append(damaged.tobytes())
    results = accepted(tmp_path, files, [ops.decode_image(), ops.center_crop(2)], saved("L", "BMP"))
    assert set(results) == {False, True}
    assert capfd.readouterr().err == "", f"STOKER_TEST_SEED={seed}"


def test_a_png_that_is_named_as_a_jpeg_is_decoded(tmp_path):
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "a.JPEG").write_bytes(saved("RGB", "PNG"))
    source = stoker.sources.image_folder(tmp_path)
    with stoker.Loader(source, {"image": [ops.decode_image()]}, batch_size=1, workers=1) as loader:
        [batch] = loader
    np.testing.assert_array_equal(batch["image"][0], picture("RGB"))


def test_a_cut_or_empty_jpeg_is_named_in_its_error(tmp_path):
    file = saved("RGB", "JPEG", quality=95)
    for words, cut in ("cut short", file[: len(file) * 6 // 10]), ("is empty", b""):
        assert words in complaint(tmp_path, cut, [ops.decode_image()]).partition("00000.jpg")[2]


def test_exif_orientation_is_ignored_by_default(tmp_path):
    files = []
    for way in range(1, 9):
        exif = Image.Exif()
        exif[274] = way
        files += [saved("RGB", format, exif=exif) for format in ("JPEG", "WEBP")]
    for file, image in zip(files, decoded(tmp_path, files, ops.decode_image()), strict=True):
        np.testing.assert_array_equal(image, pillow(file, "RGB"))


def test_an_image_folder_has_torchvisions_samples_of_which_no_gif_is_one(tmp_path):
    (tmp_path / "class").mkdir()
    for level, suffix in enumerate(["bmp", "gif", "pgm", "ppm", "tif", "tiff"]):
        Image.new("L", (2, 2), level).save(tmp_path / "class" / f"a.{suffix}")
    source = stoker.sources.image_folder(tmp_path)
    with stoker.Loader(source, {"image": [ops.decode_image()]}, batch_size=8, workers=1) as loader:
        [batch] = loader
    assert [image[0, 0, 0] for image in batch["image"]] == [0, 2, 3, 4, 5]


def test_native_decoders_work_beside_those_that_a_dataset_has_loaded():
    for module in "torchvision", "soundfile":
        if not find_spec(module):
            pytest.skip(f"{module} is not installed")
    _, errors = run_script(
        """
        import io
        import numpy as np
        import stoker
        from stoker import ops

        KINDS = [("JPEG", {}), ("PNG", {}), ("WEBP", {}), ("GIF", {}), ("TIFF", {"compression": "tiff_lzw"}),
                 ("TIFF", {"compression": "jpeg"})]

        class Dataset:
            def __len__(self):
                return len(KINDS)

            def __getitem__(self, index):
                import soundfile, torch, torchvision
                from PIL import Image

                values = np.random.randint(0, 256, (24, 24, 3), np.uint8)
                torchvision.io.decode_jpeg(torchvision.io.encode_jpeg(torch.tensor(values).permute(2, 0, 1)))
                image, sound = io.BytesIO(), io.BytesIO()
                Image.fromarray(values).save(image, KINDS[index][0], **KINDS[index][1])
                soundfile.write(sound, values.reshape(-1, 2) / 256, 8000, format="FLAC")
                return {
                    "image": image.getvalue(),
                    "sound": sound.getvalue(),
                    "pillow": np.asarray(Image.open(image).convert("RGB")),
                    "soundfile": soundfile.read(io.BytesIO(sound.getvalue()), dtype="float32")[0],
                }

        chains = {"image": [ops.decode_image()], "sound": [ops.decode_audio()]}
        with stoker.Loader(stoker.sources.python(Dataset()), chains, batch_size=2, workers=1) as loader:
            batches = list(loader)
        assert len(batches) == 3
        for batch in batches:
            np.testing.assert_array_equal(batch["image"], batch["pillow"])
            np.testing.assert_array_equal(batch["sound"], batch["soundfile"])
        """
    )
    assert errors == ""
