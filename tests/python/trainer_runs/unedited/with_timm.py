"""The loop of timm's training script, on a folder in which each image is a class of its own."""

import timm
import torch
from recorder import record
from timm.data import create_dataset, create_loader
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.utils import random_seed

random_seed(3)
model = timm.create_model("test_resnet", num_classes=24)
optimizer = create_optimizer_v2(model, "sgd", lr=0.01)
options = {"input_size": (3, 32, 32), "batch_size": 2, "num_workers": 2, "device": torch.device("cpu")}
augment = {"is_training": True, "auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25}
train = create_loader(create_dataset("", "../images", is_training=True), **options, **augment)
validate = create_loader(create_dataset("", "../images"), **options, use_multi_epochs_loader=True)

for _ in range(2):
    for images, labels in train:
        optimizer.zero_grad()
        LabelSmoothingCrossEntropy()(model(images), labels).backward()
        optimizer.step()
        record(labels.tolist())
    with torch.no_grad():
        for images, labels in validate:
            record([labels.tolist(), round(images.sum().item(), 2)])
