"""Trains a new detector for two epochs. Before the second, Ultralytics replaces its workers."""

import shutil
from pathlib import Path

import ultralytics
from recorder import record
from ultralytics.models.yolo.detect import DetectionTrainer

for folder in ("set/images", "set/labels"):
    Path(folder).mkdir(parents=True)
for number, image in enumerate(sorted(Path("../images").glob("*/*"))):
    shutil.copy(image, f"set/images/{number}.jpg")
    Path(f"set/labels/{number}.txt").write_text("0 0.5 0.5 0.4 0.4\n")
Path("set.yaml").write_text(f"path: {Path('set').resolve()}\ntrain: images\nval: images\nnames: [thing]\n")
# Ultralytics fetches a font for its plots unless it has one.
for font in ("Arial.ttf", "Arial.Unicode.ttf"):
    (ultralytics.utils.USER_CONFIG_DIR / font).touch()


class Trainer(DetectionTrainer):
    def get_dataloader(self, *arguments, **options):
        # Ultralytics turns its workers off when it trains on a CPU.
        self.args.workers = 2
        return super().get_dataloader(*arguments, **options)

    def preprocess_batch(self, batch):
        record(
            [
                [Path(file).name for file in batch["im_file"]],
                self.train_loader.dataset.transforms.transforms[0].transforms[0].p,
            ]
        )
        return super().preprocess_batch(batch)


options = {
    "epochs": 2,
    "close_mosaic": 1,
    "imgsz": 64,
    "batch": 2,
    "amp": False,
    "plots": False,
    "device": "cpu",
}
ultralytics.YOLO("yolov8n.yaml").train(
    Trainer, data="set.yaml", project=str(Path("runs").resolve()), **options
)
