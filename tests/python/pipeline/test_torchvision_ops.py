"""torchvision's transforms in ops.python, compared with the same transforms on Pillow's images."""

import numpy as np
import pytest
from media_support import served
from support import computed

import stoker
from stoker import ops

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
Image = pytest.importorskip("PIL.Image")

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 4), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
RGB = PICTURE.convert("RGB")
MEAN, STD = [0.1, 0.2, 0.3], [0.5, 0.6, 0.7]
SCALED = v1.ToTensor()(RGB)
NORMALIZED = v1.Normalize(MEAN, STD)(SCALED)
DARKER = v2.ColorJitter(brightness=(0.5, 0.5))


def cases():
    """Maps each case's name to the image's mode, the ops after decode_image, and the result."""
    python, flip = ops.python, v1.RandomHorizontalFlip(1)
    scale = ops.normalize(0, 1)
    return {
        "v2": ("RGB", [python(DARKER)], DARKER(RGB)),
        "v1": ("RGB", [python(v1.Resize((3, 5)))], RGB.resize((5, 3), Image.BILINEAR)),
        "compose": ("RGB", [python(v2.Compose([v2.RandomApply([DARKER], 1), flip]))], flip(DARKER(RGB))),
        "sequential": ("RGB", [python(torch.nn.Sequential(DARKER, flip))], flip(DARKER(RGB))),
        "grey": ("L", [python(DARKER)], np.asarray(DARKER(PICTURE.convert("L")))[..., None]),
        "to grey": ("RGB", [python(v2.Grayscale())], np.asarray(RGB.convert("L"))[..., None]),
        "alpha": ("RGBA", [python(v2.RandomVerticalFlip(1))], PIXELS[::-1]),
        "native after": ("RGB", [python(DARKER), ops.center_crop(4)], v1.CenterCrop(4)(DARKER(RGB))),
        "floats": ("RGB", [scale, python(v1.Normalize(MEAN, STD))], NORMALIZED.movedim(0, -1)),
        "tensor only": (
            "RGB",
            [python(v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]))],
            NORMALIZED.movedim(0, -1),
        ),
        "channels first": (
            "RGB",
            [ops.layout("CHW"), python(DARKER), ops.random_flip(1)],
            v1.PILToTensor()(flip(DARKER(RGB))),
        ),
        "ends in a tensor": (
            "RGB",
            [python(v1.Compose([flip, v1.ToTensor()])), ops.normalize(MEAN, STD)],
            flip(NORMALIZED),
        ),
        "ToImage last": ("RGB", [python(v2.Compose([DARKER, v2.ToImage()]))], v2.ToImage()(DARKER(RGB))),
        "own tensor": ("RGB", [python(v1.Compose([flip, v1.functional.to_tensor]))], flip(SCALED)),
        "ToTensor": ("RGB", [python(v1.ToTensor())], SCALED),
        "two ops": ("RGB", [python(v1.ToTensor()), python(v1.Normalize(MEAN, STD))], NORMALIZED),
        "ToPILImage first": ("RGB", [python(v1.Compose([v1.ToPILImage(), DARKER]))], DARKER(RGB)),
        "ToImage first": ("RGB", [python(v2.Compose([v2.ToImage(), DARKER]))], DARKER(v2.ToImage()(RGB))),
        "Lambda first": ("RGB", [python(v1.Lambda(lambda array: array[::-1, 0]))], PIXELS[::-1, 0, :3]),
    }


def test_transforms_are_applied_and_native_ops_follow_them(tmp_path, caplog):
    PICTURE.save(tmp_path / "picture.png")
    source = served(tmp_path, [(tmp_path / "picture.png").read_bytes()])
    chains = {
        name: [ops.field("image"), ops.decode_image(mode), *rest] for name, (mode, rest, _) in cases().items()
    }
    (batch,) = stoker.Loader(source, chains, batch_size=1, workers=1)
    for name, (_, _, expected) in cases().items():
        expected = np.asarray(expected)
        assert (name, batch[name][0].shape, batch[name].dtype) == (name, expected.shape, expected.dtype)
        np.testing.assert_allclose(batch[name][0], expected, atol=1e-6, err_msg=name)
    assert not caplog.text


def test_a_v2_transform_that_the_users_code_calls_on_an_array_gets_one_warning(caplog):
    jitter = v2.ColorJitter(0.9)
    chains = {"data": [ops.python(lambda array: jitter(array))]}
    list(stoker.Loader(computed(4, lambda _: np.zeros((2, 2, 3), "u1")), chains, batch_size=1, workers=1))
    (message,) = caplog.messages
    assert "v2.ColorJitter was called with a NumPy array" in message


def test_a_transform_of_bytes_asks_for_decode_image(tmp_path):
    with pytest.raises(stoker.QueueKilled, match=r"put ops.decode_image\(\) before it"):
        list(
            stoker.Loader(served(tmp_path, [b"x"]), {"image": [ops.python(DARKER)]}, batch_size=1, workers=1)
        )
