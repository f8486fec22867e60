"""torchvision's transforms give the same results and make the same draws, natively or not."""

import io
import logging
import warnings
from unittest import mock

import numpy as np
import pytest
from image_support import Image, encoded, natively_run, photo, results_of
from pillow_programs import digest, observe
from torch_support import torch

v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MODES = v1.InterpolationMode


@pytest.fixture(scope="module")
def files():
    rng = np.random.default_rng(0)
    jpegs = [
        encoded(photo(rng, *size), dpi=(9, 9)) for size in [(90, 70), (64, 120), (300, 20), (32, 32), (1, 40)]
    ]
    return jpegs + [encoded(photo(rng, 50, 40, mode), "PNG") for mode in ("RGB", "L", "RGBA", "P")]


def describe(value):
    if isinstance(value, torch.Tensor):
        values = value.as_subclass(torch.Tensor).contiguous().view(torch.uint8).numpy().tobytes()
        return type(value).__name__, str(value.dtype), tuple(value.shape), value.stride(), digest(values)
    return [describe(each) for each in value] if isinstance(value, tuple | list) else observe(value)


def compare(transform, files, repeats=8):
    """Compares the results or errors, the warnings, and the draw that follows. Returns the explanation."""

    def apply(index):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = describe(transform(Image.open(io.BytesIO(files[index % len(files)]))))
            except Exception as error:
                result = type(error).__name__, str(error)
        return result, torch.rand(()).item(), sorted({str(each.message) for each in caught})

    ours, explanation = results_of(repeats * len(files), apply, native=True)
    theirs, _ = results_of(repeats * len(files), apply, native=False)
    assert ours == theirs
    return explanation


def recipes(t):
    """Yields a list of transforms, and the name of something in it that must run natively."""
    for mode in (MODES.NEAREST, MODES.BILINEAR, MODES.BICUBIC, MODES.LANCZOS):
        yield [t.RandomResizedCrop((24, 30), interpolation=mode, antialias=True)], "RandomResizedCrop"
    yield [t.RandomResizedCrop(16, (0.9, 1), (0.5, 3), interpolation=3)], "resize RGB with bicubic"
    yield [t.RandomResizedCrop(16, antialias=False)], "resize RGB with bilinear"
    yield [t.RandomHorizontalFlip(), t.RandomVerticalFlip(0.3)], "RandomVerticalFlip"
    yield [t.RandomCrop(32, padding=4), t.RandomCrop(32), t.RandomCrop((9, 20), padding=0)], "decoding JPEG"
    yield [t.RandomCrop(40, 3, True, 7), t.RandomCrop(30, 2, padding_mode="reflect")], "decoding JPEG"
    yield [t.ColorJitter(0.9, 0.9, 0.9, 0.5)], "ColorJitter"
    yield [t.ColorJitter(saturation=0.4), t.ColorJitter(), t.RandomGrayscale(0.5)], "RandomGrayscale"
    yield [t.RandomApply([t.ColorJitter(hue=0.1), t.Compose([t.RandomSolarize(90)])], 0.7)], "ColorJitter"
    yield [t.Resize(40), t.CenterCrop(36), t.TenCrop(20)], "resize RGB with bilinear"
    yield [t.TrivialAugmentWide(interpolation=MODES.BILINEAR), t.RandAugment()], "blend RGB"
    yield [t.AutoAugment(), t.RandAugment(num_magnitude_bins=11), t.RandAugment()], "point RGB"
    yield (
        [t.RandomRotation(30, expand=True), t.RandomAffine(9, shear=9), t.RandomPerspective()],
        "decoding JPEG",
    )
    yield (
        [t.ToTensor(), t.Normalize(MEAN, DEVIATION), t.RandomErasing(value="random")],
        "ToTensor + Normalize",
    )
    yield [t.ToTensor(), t.Normalize(torch.tensor([0.5]), np.array([0.25]), True)], "ToTensor + Normalize"
    yield [t.ToTensor(), t.Normalize([0, 0, 0], [1, 0, 1])], "decoding JPEG"
    yield [t.ToTensor(), t.Normalize(torch.rand(3, 70, 90), [1])], "decoding JPEG"
    yield [t.PILToTensor(), t.RandomHorizontalFlip(), torch.Tensor.float, torch.rand_like], "PILToTensor"
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        yield (
            [t.PILToTensor(), t.ConvertImageDtype(dtype), t.Normalize([0.4], [0.3])],
            "PILToTensor + Convert",
        )
    if t is v2:
        steps = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, DEVIATION)]
        yield steps, "ToImage + ToDtype + Normalize"
        yield [*steps, v2.RandomErasing(), v2.ToPureTensor()], "ToImage + ToDtype + Normalize"
        yield [v2.PILToTensor(), v2.ToDtype(torch.int64), v2.ToPureTensor()], "PILToTensor + ToDtype"
        yield [v2.PILToTensor(), v2.ToDtype({torch.Tensor: torch.float32}), v2.ToImage()], "decoding JPEG"


@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
@pytest.mark.parametrize("version", [v1, v2], ids=["v1", "v2"])
def test_a_transform_gives_the_same(version, files):
    for transforms, expected in recipes(version):
        native = natively_run(compare(version.Compose(transforms), files))
        assert any(expected in name for name in native), transforms


def test_crops_are_drawn_alike_many_times_over():
    """This reaches the rare draws for which a side lies half way between two sizes."""
    crop = v1.Compose([v1.RandomResizedCrop(1, interpolation=MODES.NEAREST)])

    class Boxes(Image.Image):
        __module__ = "PIL.Image"
        size, mode = (5000, 4000), "RGB"

        def __init__(self):
            self.info, self.boxes = {}, []

        def crop(self, box):
            self.boxes.append(box)
            return Image.new("RGB", (1, 1))

    def draw(_):
        image = Boxes()
        for _ in range(10_000):
            crop(image)
        return image.boxes

    ours, explanation = results_of(1, draw, native=True)
    assert "RandomResizedCrop" in natively_run(explanation)
    assert ours == results_of(1, draw, native=False)[0]


def test_several_inputs_of_v2_keep_their_shared_draws(files):
    both = v2.Compose([v2.RandomResizedCrop(20, antialias=True), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    compare(lambda image: (both(image, image.convert("L")), both([image, image])), files)


def test_options_that_change_between_calls_take_effect(files):
    crop, normalize = v1.RandomResizedCrop(8), v1.Normalize([0.5], [0.5])
    compose = v1.Compose([crop, v1.ToTensor(), normalize])

    def grow(image):
        crop.size = (crop.size[0] + 1, 9)
        normalize.mean[0] += 0.001
        return compose(image)

    compare(grow, files, repeats=12)


def test_hooks_subclasses_and_replaced_code_keep_running(files, monkeypatch):
    class Dimmed(v1.Normalize):
        def forward(self, tensor):
            return super().forward(tensor) * torch.rand(1)

    hooked, own_method = v1.RandomHorizontalFlip(), v1.RandomResizedCrop(12)
    hooked.register_forward_hook(lambda module, inputs, image: image.rotate(90))
    own_method.get_params = lambda *_: (0, 0, 1, 1)
    compare(v1.Compose([hooked, v1.ToTensor(), Dimmed([0.5], [0.5])]), files)
    compare(v1.Compose([own_method]), files)
    # No probe is as large as the images for which this differs.
    flip = v1.functional.hflip
    monkeypatch.setattr(v1.functional, "hflip", lambda image: image if image.width > 200 else flip(image))
    compare(v1.Compose([v1.RandomHorizontalFlip()]), files)


def test_a_policys_own_magnitudes_are_made_for_each_image(files):
    policy = v2.TrivialAugmentWide(num_magnitude_bins=3)
    policy._AUGMENTATION_SPACE = {"Brightness": (lambda bins, height, width: torch.rand(bins), True)}
    assert "v2.TrivialAugmentWide" in natively_run(compare(v2.Compose([policy]), files))


def test_to_tensor_runs_natively_outside_a_compose(files):
    assert "to_tensor of RGB" in natively_run(compare(v1.ToTensor(), files))


def test_means_that_are_kept_as_buffers_are_told_apart(files):
    def normalized_by(mean):
        normalize = v1.Normalize(None, [1])
        del normalize.mean
        normalize.register_buffer("mean", torch.tensor([mean]))
        return v1.Compose([v1.ToTensor(), normalize])

    both = [normalized_by(0.25), normalized_by(0.5)]
    assert "ToTensor + Normalize of RGB" in natively_run(
        compare(lambda image: [each(image) for each in both], files)
    )


def test_an_array_that_becomes_an_image_gets_the_quicker_steps(files):
    compose = v1.Compose([v1.ToPILImage(), v1.RandomHorizontalFlip(), v1.ToTensor()])
    assert "RandomHorizontalFlip" in natively_run(compare(lambda image: compose(np.array(image)), files))


def test_a_replaced_compose_keeps_running(files, monkeypatch):
    monkeypatch.setattr(v1.Compose, "__call__", lambda compose, image: compose.transforms[0](image) * 2)
    assert "ToTensor" not in compare(v1.Compose([v1.ToTensor()]), files)


def test_a_method_that_is_replaced_after_its_first_use_runs(files):
    compose = v1.Compose([v1.RandomHorizontalFlip()])

    def with_and_without(image):
        before = compose(image)
        with mock.patch.object(v1.RandomHorizontalFlip, "forward", lambda _, image: image.rotate(90)):
            return before, compose(image)

    assert "RandomHorizontalFlip" in natively_run(compare(with_and_without, files))


@pytest.mark.parametrize("name", ["added_by_a_library", "_call_impl"])
def test_only_a_method_of_torchs_module_that_a_call_runs_turns_a_step_off(files, monkeypatch, name):
    monkeypatch.setattr(torch.nn.Module, name, lambda self, image: self.forward(image), raising=False)
    native = natively_run(compare(v1.Compose([v1.RandomHorizontalFlip()]), files))
    assert ("RandomHorizontalFlip" in native) == (name == "added_by_a_library")


def test_a_step_that_returns_none_runs_once(files):
    def keep(image):
        return image if torch.rand(1) < 0.3 else None

    compare(v1.Compose([v1.Compose([keep]), v1.RandomApply([lambda image: image and keep(image)])]), files)
    compare(v2.Compose([v2.Lambda(keep)]), files)


def test_a_mean_that_needs_a_gradient_keeps_it(files):
    compose = v1.Compose([v1.ToTensor(), v1.Normalize(torch.nn.Parameter(torch.zeros(1)), [1])])
    compare(lambda image: compose(image).requires_grad, files)


def test_another_default_dtype_keeps_its_draws(files):
    compose = v1.Compose([v1.RandomResizedCrop(12), v1.ToTensor()])

    def in_double(image):
        torch.set_default_dtype(torch.float64)
        return compose(image)

    compare(in_double, files)


def test_a_crop_larger_than_any_probe_is_checked_too(files, monkeypatch):
    from stoker._workers.pillow import steps

    monkeypatch.setitem(steps.V1_STEPS, "RandomCrop", lambda _, image, draws: image)
    assert "RandomCrop, because Stoker's code" in compare(
        v1.Compose([v1.RandomCrop(224, padding=120)]), files
    )


def test_a_step_that_disagrees_is_switched_off_and_reported(files, monkeypatch, caplog):
    from stoker._workers.pillow import steps

    monkeypatch.setattr(steps, "_choose_crop", lambda *_: (0, 0, 5, 5))
    with caplog.at_level(logging.WARNING, "stoker"):
        explanation = compare(v1.Compose([v1.RandomResizedCrop(12)]), files)
    assert (
        "Left to Pillow or torchvision: RandomResizedCrop, because Stoker's code for it gives" in explanation
    )
    assert [message.partition(",")[0] for message in caplog.messages] == [
        "stoker: RandomResizedCrop does not run natively"
    ]
