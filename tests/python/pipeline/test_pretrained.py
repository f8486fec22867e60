"""A trained network's answers do not depend on who prepares its images."""

import os
import shutil
from pathlib import Path

import pytest

import stoker
from stoker import ops, sources

WEIGHTS = Path(__file__).parents[3] / "build" / "resnet18" / "model.safetensors"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@pytest.mark.slow
def test_a_resnet_gives_the_classes_that_it_gives_through_torchvision(tmp_path):
    torch = pytest.importorskip("torch")
    vision = pytest.importorskip("torchvision")
    safetensors = pytest.importorskip("safetensors.torch")
    if "STOKER_TEST_DATA" not in os.environ:
        pytest.skip("STOKER_TEST_DATA is not set")
    if not WEIGHTS.exists():
        pytest.skip("it needs the weights that scripts/test --all fetches")
    shutil.copytree(Path(os.environ["STOKER_TEST_DATA"], "photos"), tmp_path / "all")
    # A photo's name ends in its ImageNet class.
    truth = torch.tensor([int(path.stem.split("_")[1]) for path in sorted((tmp_path / "all").iterdir())])
    assert len(truth.unique()) == 200

    model = vision.models.resnet18().eval()
    model.load_state_dict(safetensors.load_file(WEIGHTS))

    @torch.inference_mode()
    def classify(loader):
        return torch.cat([model(images).argmax(1) for images, _ in loader])

    steps = vision.transforms
    transform = [steps.Resize(256), steps.CenterCrop(224), steps.ToTensor(), steps.Normalize(MEAN, STD)]
    dataset = vision.datasets.ImageFolder(tmp_path, steps.Compose(transform))
    theirs = classify(torch.utils.data.DataLoader(dataset, batch_size=20))

    image_ops = [ops.decode_image(), ops.resize(256), ops.center_crop(224), ops.normalize(MEAN, STD)]
    with stoker.Loader(
        sources.image_folder(tmp_path),
        {"image": [*image_ops, ops.layout("CHW")]},
        batch_size=20,
        framework="torch",
        output=["image", "label"],
    ) as loader:
        ours = classify(loader)

    same, right = int((ours == theirs).sum()), int((ours == truth).sum())
    print(f"of 200 classes, {same} are torchvision's and {right} are the true ones")
    assert right >= 130
    assert same >= 198
