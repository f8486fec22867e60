"""The pinned pickles of ops and sources. A new op or source gets a new case, since these never change."""

from pathlib import PurePosixPath

from released_pickles import CASES

from stoker import ops, sources


def case(make):
    CASES[make.__name__] = make
    return make


@case
def ops_on_images(_):
    return [
        ops.auto_augment("svhn", "bilinear", 7),
        ops.center_crop(8),
        ops.color_jitter(0.4, 0.3, (0.5, 1.5), 0.1),
        ops.cutmix(0.5, 10, 0.1, "view", "kind"),
        ops.decode_image("L", exif=True, draft=True),
        ops.follow("image", kind="boxes", labels="labels", min_size=2),
        ops.follow("image", kind="keypoints", flip_pairs=[(0, 1)]),
        ops.gaussian_blur((3, 5)),
        ops.mixup(0.2, 10),
        ops.pad((1, 2), padding_mode="edge"),
        ops.rand_augment(config="rand-m9-mstd0.5-inc1"),
        ops.random_affine(10, (0.1, 0.2), (0.5, 2), 5),
        ops.random_apply([ops.random_flip(), ops.random_vertical_flip(0.2)], 0.8),
        ops.random_choice([ops.random_grayscale(), [ops.random_solarize(128)]], [1, 2]),
        ops.random_crop(8, padding=2),
        ops.random_erasing(value="random"),
        ops.random_resized_crop(8, exact=True),
        ops.random_rotation(30, expand=True),
        ops.resize(8, "lanczos", exact=True),
        ops.scale_jitter((20, 30), antialias=False),
        ops.trivial_augment_wide(),
    ]


@case
def ops_on_other_fields(_):
    return [
        ops.as_list(),
        ops.cast("float16"),
        ops.decode_audio(16000, mono=True),
        ops.decode_npy(),
        ops.decode_video(8, 2, fps=15, at="time"),
        ops.field("image"),
        ops.layout("TCHW"),
        ops.log_mel(n_mels=128, preset="whisper"),
        ops.normalize(0.45, 0.225),
        ops.one_hot(10, 0.1),
        ops.pad_sequence(multiple=8),
        ops.plugin("plugin.so", p=0.2),
        ops.python(divmod, inputs=["a", "b"], outputs=["quotient", "remainder"]),
        ops.quantize(0.02, 3),
        ops.read_file("clips", ".mp4"),
        ops.reshape([-1, 2]),
        ops.tokenize("tokenizer.json"),
        ops.tokenize(str.encode),
    ]


@case
def sources_of_files(_):
    return [
        sources.arrow("rows.arrow", ["text"], buffer="2GiB"),
        sources.coco("images", "annotations.json", crowd=False),
        sources.csv(["a.csv", "b.csv"], fields=["id"], dtypes={"id": str}, missing="drop"),
        sources.files({"image": "img/*.jpg", "mask": "seg/*.png"}, extensions=[".jpg"], missing="drop"),
        sources.idx("images", "labels"),
        sources.image_folder(PurePosixPath("photos"), ["b", "a"]),
        sources.jsonl("rows.jsonl", {"url": "meta.url"}, missing={"url": ""}, index="index"),
        sources.libsvm("table.svm", width=9),
        sources.npy({"image": "mnist.npz/x_train"}),
        sources.parquet("hf://datasets/owner/name/*.parquet", missing="drop"),
        sources.plugin("plugin.so", step=3),
        sources.recordio("a.rec", index="index"),
        sources.tfrecord("a.tfrecord", missing="drop", index="index"),
        sources.tokens("corpus.bin", documents=True),
        sources.video_folder("videos"),
        sources.webdataset("{0..2}.tar", {"score": "json:similarity"}, dtypes={"score": "float64"}),
    ]


@case
def sources_of_sources(_):
    rows = sources.jsonl("rows.jsonl")
    return [
        sources.blend({"web": rows, "code": rows}, [3, 1]),
        sources.filter(rows, [("kind", "in", {"a", "b"})]),
        sources.mix([rows, rows], [3, 1], 40),
        sources.pack(rows, 16, ["question", "answer"], str.encode, 0, "best_fit"),
        sources.python(range(5)),
        sources.stream(rows, 8, "1MiB", repeat=False),
        sources.subset(rows, [3, 1]),
        sources.subset(rows, range(0, 9, 2)),
    ]
