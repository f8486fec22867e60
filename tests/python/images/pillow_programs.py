"""Makes random programs of Pillow calls, and records all that a program can observe."""

import copy
import hashlib
import io
import pickle
import random
import warnings

import numpy as np
from image_support import Image, encoded, photo
from PIL import ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps, ImageStat

MODES = ["RGB", "RGB", "L", "HSV", "RGBA", "CMYK", "YCbCr", "P", "1", "F", "I", "LA", "nonsense"]


def sample_files(seed):
    """Returns the bytes of files of many kinds, some of them damaged."""
    rng = np.random.default_rng(seed)
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        image = photo(rng, *rng.integers(1, 120, 2))
        files.append(
            encoded(image, subsampling=orientation % 3, exif=exif, quality=int(rng.integers(20, 101)))
        )
    image = photo(rng, 260, 200)
    whole = encoded(image, quality=95, dpi=(300, 300), comment="a comment", icc_profile=b"a profile")
    files += [whole, whole, whole + b"more bytes", whole[: len(whole) // 2], whole[:-2], whole[:300]]
    files += [whole[: len(whole) // 2] + b"\xff\xd9", encoded(image, optimize=True, subsampling=0)]
    files += [encoded(image, progressive=True), encoded(image.convert("L")), encoded(image.convert("CMYK"))]
    files += [encoded(photo(rng, 3, 400)), encoded(image.convert("P"), "GIF"), encoded(image, "BMP")]
    files += [encoded(photo(rng, 50, 40, mode), "PNG") for mode in ("RGB", "RGBA", "L", "P", "LA")]
    return [*files, encoded(photo(rng, 50, 40), "PNG", transparency=(0, 0, 0))]


def digest(data):
    return hashlib.md5(data).hexdigest()


def observe(value):
    if isinstance(value, Image.Image):
        exif = sorted((tag, repr(each)) for tag, each in value.getexif().items())
        described = (type(value).__name__, value.mode, value.size, repr(value.info), value.format, exif)
        return described, digest(value.tobytes()), value.getpalette(), bool(value.readonly)
    if isinstance(value, np.ndarray) and value.dtype == object:
        # NumPy makes this of an image whose pixels cannot be read.
        return "an array of one object"
    if isinstance(value, np.ndarray):
        return value.shape, str(value.dtype), value.flags.writeable, digest(value.tobytes())
    return digest(value) if isinstance(value, bytes) else repr(value)


class PastingFilter(ImageFilter.MultibandFilter):
    """A user's filter that passes the core which it is given to Pillow's C code."""

    def filter(self, core):
        result = Image.new(core.mode, core.size).im
        result.paste(core, (0, 0, *core.size))
        return result


class Program:
    """Each call takes one of the program's images, and returns an image or anything else to observe."""

    def __init__(self, seed, files, folder):
        self.random = random.Random(seed)
        self.files = files
        self.path = folder / f"{seed}.image"
        self.images = []

    def run(self):
        calls = [getattr(self, name) for name in dir(self) if name.startswith("call_")]
        calls += 3 * [self.call_crop, self.call_resize] + 2 * [self.call_transpose, self.call_convert]
        record = [self.attempt(self.open)]
        for _ in range(self.random.randint(1, 8) if self.images else 0):
            image = self.random.choice([*self.images, self.images[-1], self.images[-1]])
            record.append(self.attempt(self.random.choice(calls), image))
        # Looking at an image computes it, so the order matters.
        self.random.shuffle(self.images)
        return record + [self.attempt(observe, image) for image in self.images]

    def attempt(self, call, *arguments):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", ResourceWarning)
            try:
                result = call(*arguments)
            except Exception as error:
                result = type(error).__name__
        if isinstance(result, Image.Image):
            self.images.append(result)
            result = (result.mode, result.size)
        return call.__name__, observe(result), [each.category.__name__ for each in caught]

    def open(self):
        data, way = self.random.choice(self.files), self.random.randrange(8)
        self.path.write_bytes(data)
        try:
            if way == 0:
                return Image.fromarray(np.array(Image.open(self.path)))
            if way == 1:
                with Image.open(self.path) as image:
                    return self.random.choice([lambda: image, lambda: image.convert("RGB"), image.copy])()
            if way == 2:
                with self.path.open("rb") as file:
                    image = Image.open(file)
                    self.random.choice([image.load, image.load, tuple])()
                return image
            return Image.open(self.path if way < 5 else io.BytesIO(data))
        finally:
            self.path.unlink()

    def size(self):
        return tuple(self.random.choice([self.random.randint(1, 150)] * 30 + [0, -1, 2.0]) for _ in range(2))

    def box(self, image, past=0):
        x, y = (sorted(self.random.uniform(-past, side + past) for _ in range(2)) for side in image.size)
        box = x[0], y[0], x[1], y[1]
        return self.random.choice([box, tuple(map(round, box)), tuple(map(np.int64, box))])

    def colour(self, image):
        return self.random.choice([None, 128, "red", tuple(self.random.randbytes(len(image.getbands())))])

    def partner(self, image):
        return self.random.choice([image, image.transpose(1), image.transpose(0), self.images[0]])

    def call_open(self, image):
        return self.open()

    def call_crop(self, image):
        return image.crop(self.box(image, self.random.choice([0, 0, 0, 20])))

    def call_resize(self, image):
        box = self.random.choice([None, None, None, self.box(image), self.box(image, 1)])
        size = self.random.choice([self.size(), self.size(), (image.width, 31), (45, image.height)])
        return image.resize(size, self.random.randrange(7), box, self.random.choice([None, None, None, 2.0]))

    def call_transpose(self, image):
        return image.transpose(self.random.randrange(-1, 8))

    def call_convert(self, image):
        return image.convert(self.random.choice(MODES + 4 * ["RGB"]))

    def call_load(self, image):
        return image.load() is None, getattr(image, "fp", None) is None, getattr(image, "tile", None)

    def call_header(self, image):
        return [getattr(image, name, None) for name in ("quantization", "layer", "applist")]

    def call_draft(self, image):
        return image.draft(self.random.choice(["RGB", "L", None]), self.size())

    def call_thumbnail(self, image):
        image.thumbnail((40, 30), self.random.randrange(6))

    def call_copy(self, image):
        ways = [Image.Image.copy, copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
        return self.random.choice(ways)(image)

    def call_array(self, image):
        return self.random.choice([np.asarray, np.array])(image)

    def call_save(self, image):
        return encoded(image, self.random.choice(["JPEG", "PNG", "BMP"]))

    def call_close(self, image):
        image.close()

    def call_draw(self, image):
        ImageDraw.Draw(image).ellipse((2, 3, 30, 20), fill=self.colour(image))

    def call_edit(self, image):
        way = self.random.randrange(5)
        if way == 0:
            image.putpixel((0, 0), 200)
        elif way == 1:
            image.paste(self.partner(image), (3, -2), self.random.choice([None, image.convert("L")]))
        elif way == 2:
            image.putalpha(100)
        elif way == 3:
            image.putpalette(self.random.randbytes(768))
        else:
            image.frombytes(self.random.randbytes(len(image.tobytes())))

    def call_pixel_access(self, image):
        access = image.load()
        before = image.copy()
        access[0, 0] = access[image.width - 1, image.height - 1]
        return before

    def call_look(self, image):
        looks = [
            image.getextrema,
            image.getbbox,
            image.histogram,
            image.entropy,
            lambda: image.getpixel((0, 0)),
        ]
        looks += [lambda: image.histogram(image.convert("1")), lambda: ImageStat.Stat(image).mean]
        looks += [lambda: image == self.partner(image), lambda: image.im.size, lambda: image.getcolors(9999)]
        return self.random.choice(looks)()

    def call_point(self, image):
        table = [self.random.uniform(-20, 300) for _ in range(self.random.choice([256, 768, 768, 1024]))]
        return image.point(
            self.random.choice([table, lambda level: level * 1.5]), *self.random.choice([(), (), "F"])
        )

    def call_ops(self, image):
        ops = [
            ImageOps.autocontrast,
            ImageOps.equalize,
            ImageOps.invert,
            ImageOps.solarize,
            ImageOps.grayscale,
        ]
        ops += [ImageOps.exif_transpose, lambda each: ImageOps.exif_transpose(each, in_place=True)]
        ops += [lambda each: ImageOps.expand(each, 3), lambda each: ImageOps.fit(each, (33, 21))]
        return self.random.choice([*ops, lambda each: ImageOps.pad(each, (33, 21)), Image.Image.quantize])(
            image
        )

    def call_enhance(self, image):
        kinds = [ImageEnhance.Brightness, ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Sharpness]
        return self.random.choice(kinds)(image).enhance(
            self.random.choice([self.random.uniform(-1, 3), 0, 1])
        )

    def call_combine(self, image):
        other = self.partner(image)
        if self.random.random() < 0.7:
            return Image.blend(image, other, self.random.uniform(-0.5, 1.5))
        return self.random.choice([ImageChops.difference, Image.alpha_composite])(image, other)

    def call_bands(self, image):
        if self.random.random() < 0.3:
            return image.getchannel(self.random.choice([0, 2, 3, -1, "G"]))
        return Image.merge(self.random.choice([image.mode, image.mode, "HSV"]), image.split()[::-1])

    def call_filter(self, image):
        if 0 in image.size:
            return "Pillow 10.0 crashes when it blurs an empty image"
        radius = self.random.choice([self.random.uniform(0, 3), self.random.uniform(0, 60), 0, 2, (1.5, 0)])
        weights = [self.random.uniform(-1, 2) for _ in range(9)]
        filters = 2 * [
            ImageFilter.GaussianBlur(radius),
            ImageFilter.Kernel((3, 3), weights, offset=radius == 2),
        ]
        filters += [
            ImageFilter.BoxBlur(radius),
            ImageFilter.EMBOSS,
            ImageFilter.BLUR,
            ImageFilter.MedianFilter,
        ]
        return image.filter(self.random.choice([*filters, ImageFilter.UnsharpMask, PastingFilter]))

    def call_rotate(self, image):
        angle = self.random.choice([self.random.uniform(-180, 180), 30, 90, 180])
        return image.rotate(
            angle, self.random.randrange(4), self.random.random() < 0.5, fillcolor=self.colour(image)
        )

    def call_transform(self, image):
        def term(usual, spread):
            return self.random.choice(
                [usual, usual + self.random.uniform(-spread, spread), usual + spread / 2]
            )

        matrix = [term(1, 1), term(0, 1), term(0, 31), term(0, 1), term(1, 1), term(0, 31), 0.001, 0]
        matrix[2] *= self.random.choice([1] * 20 + [3000])
        method, data = self.random.choice(5 * [(0, matrix)] + [(1, self.box(image)), (2, matrix)])
        return image.transform(
            self.size(), method, data, self.random.choice([0, 2, 3]), fillcolor=self.colour(image)
        )
