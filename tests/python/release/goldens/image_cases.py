"""The pinned loaders of ops on images, on their annotations, and on whole batches."""

from released_loaders import SAMPLES, case, loader, picture_folder

from stoker import ops, sources

from . import inputs

FILTERS = ("nearest", "bilinear", "bicubic", "box", "hamming", "lanczos")


def pictures(folder, chains, **options):
    return loader(sources.image_folder(picture_folder(folder)), chains, shuffle=True, **options)


def views(folder, *variants):
    """Returns a loader with a view of the image for each op or list of ops.

    Each view is flattened and padded, so that images of any size stack. There are many rows, so that rare
    draws occur too.
    """
    source = sources.subset(sources.image_folder(picture_folder(folder)), [*range(SAMPLES)] * 3)
    chains = {}
    for number, variant in enumerate(variants):
        steps = variant if isinstance(variant, list) else [variant]
        flatten = [ops.reshape([-1]), ops.pad_sequence()]
        chains[f"view{number}"] = [ops.field("image"), ops.decode_image(), *steps, *flatten]
    return loader(source, chains, shuffle=True, batch_size=SAMPLES)


@case
def op_resize(folder):
    return views(folder, *(ops.resize(size, name) for name in FILTERS for size in (13, (37, 55))))


@case
def op_resize_exactly(folder):
    resizes = [ops.resize(13, name, max_size=20, exact=True) for name in FILTERS]
    return views(folder, *resizes, ops.random_resized_crop(12, interpolation="lanczos", exact=True))


@case
def op_resize_without_antialias(folder):
    resizes = [ops.resize(13, name, antialias=False) for name in ("bilinear", "bicubic")]
    return views(folder, *resizes, ops.random_resized_crop(12, antialias=False))


@case
def op_scale_jitter(folder):
    return views(
        folder,
        ops.scale_jitter(24),
        ops.scale_jitter((20, 30), (0.5, 1.5), "bicubic", exact=True),
        [ops.scale_jitter(24, antialias=False), ops.random_crop(16, pad_if_needed=True)],
    )


@case
def op_random_vertical_flip(folder):
    return views(folder, ops.random_vertical_flip(), [ops.center_crop(15), ops.random_vertical_flip(0.2)])


@case
def op_pad(folder):
    modes = [ops.pad((1, 2, 3, 4), padding_mode=mode) for mode in ("edge", "reflect", "symmetric")]
    return views(folder, ops.pad(2), ops.pad((-3, 2), fill=(9, 8, 7)), *modes)


@case
def op_random_rotation(folder):
    return views(
        folder,
        ops.random_rotation(30),
        ops.random_rotation((10, 200), "bilinear", expand=True, fill=(9, 8, 7)),
        ops.random_rotation(30, "bicubic", center=(4, 9)),
    )


@case
def op_random_affine(folder):
    return views(
        folder,
        ops.random_affine(30),
        ops.random_affine(0, translate=(0.2, 0.1), shear=10, interpolation="bicubic"),
        ops.random_affine(
            (5, 40), (0.1, 0.3), (0.7, 1.4), (-9, 9, -5, 20), "bilinear", fill=77, center=(4, 9)
        ),
    )


@case
def op_color_jitter(folder):
    return views(folder, ops.color_jitter(0.4, 0.3, 0.5, 0.1), ops.color_jitter(contrast=(0.2, 0.9), hue=0.5))


@case
def op_random_grayscale(folder):
    return views(folder, ops.random_grayscale(), ops.random_grayscale(0.6))


@case
def op_gaussian_blur(folder):
    return views(folder, ops.gaussian_blur(5), ops.gaussian_blur((3, 9), sigma=1.5))


@case
def op_random_solarize(folder):
    return views(folder, ops.random_solarize(128), ops.random_solarize(40, p=0.9))


@case
def op_random_erasing(folder):
    return views(folder, ops.random_erasing(), ops.random_erasing(0.9, (0.3, 0.9), (0.2, 5), value=(9, 8, 7)))


@case
def op_random_erasing_with_noise(folder):
    return views(
        folder, [ops.center_crop(12), ops.normalize(0.45, 0.225), ops.random_erasing(value="random")]
    )


@case
def op_rand_augment(folder):
    return views(folder, ops.rand_augment(), ops.rand_augment(3, 7, 11, "bilinear", fill=(9, 8, 7)))


@case
def op_rand_augment_of_timm(folder):
    configs = ["m9-mstd0.5-inc1", "m7-n3-p0.8", "m12-mmax15-mstd101", "m6-t3a", "m6-t3aw", "m6-tweights"]
    fixed = ops.rand_augment(config="rand-m9-mstd0.5-inc1", interpolation="bicubic", fill=(124, 116, 104))
    return views(folder, *(ops.rand_augment(config=f"rand-{config}") for config in configs), fixed)


@case
def op_trivial_augment_wide(folder):
    return views(folder, ops.trivial_augment_wide(), ops.trivial_augment_wide(11, "bilinear", fill=77))


@case
def op_auto_augment(folder):
    return views(
        folder, ops.auto_augment(), ops.auto_augment("cifar10", "bilinear", 77), ops.auto_augment("svhn")
    )


@case
def op_random_apply(folder):
    steps = [ops.color_jitter(0.4), ops.random_flip()]
    return views(folder, ops.random_apply(steps), [ops.random_apply(steps, p=0.8), ops.random_crop(9)])


@case
def op_random_choice(folder):
    choices = [
        ops.random_solarize(99),
        [ops.random_flip(), ops.random_apply([ops.pad(1)])],
        ops.random_crop(9),
    ]
    return views(folder, ops.random_choice(choices), ops.random_choice(choices, p=[1, 2, 5]))


@case
def ops_on_values(folder):
    scaled = [ops.center_crop(6), ops.normalize((0.4, 0.5, 0.6), 0.25)]
    return views(folder, [*scaled, ops.cast("float16")], [*scaled, ops.quantize(0.02, 3)])


@case
def op_one_hot(folder):
    smooth = [ops.field("label"), ops.one_hot(4, label_smoothing=0.1)]
    return pictures(folder, {"label": [ops.one_hot(3)], "smooth": smooth})


def geometry():
    warps = [
        ops.random_rotation(20, expand=True),
        ops.random_affine(10, shear=8),
        ops.scale_jitter(40, (0.8, 2)),
    ]
    flips = [ops.random_flip(), ops.random_vertical_flip()]
    return [ops.decode_image(), ops.pad(2), *warps, ops.random_resized_crop(16, scale=(0.3, 1)), *flips]


@case
def op_follow_with_masks(folder):
    scenes = inputs.scenes(folder)
    source = sources.files({"image": scenes / "images", "mask": scenes / "masks/*.pgm"}, missing="drop")
    mask = [ops.decode_image("unchanged"), ops.follow("image", fill=200)]
    return loader(source, {"image": geometry(), "mask": mask}, shuffle=True)


@case
def op_follow_with_boxes_and_keypoints(folder):
    chains = {
        "image": geometry(),
        "boxes": [ops.follow("image", kind="boxes", labels="labels", min_size=2)],
        "keypoints": [ops.follow("image", kind="keypoints", flip_pairs=[(0, 1)])],
        "padded": [ops.field("labels"), ops.follow("boxes", kind="labels"), ops.pad_sequence(4, value=-1)],
    }
    source = sources.coco(inputs.scenes(folder) / "images", inputs.annotations(folder))
    return loader(source, {"labels": [], **chains}, shuffle=True)


def crops(*more):
    return {"image": [ops.decode_image(), ops.random_crop(12), *more]}


@case
def op_mixup(folder):
    return pictures(folder, crops(ops.normalize(0.45, 0.225)), batch_ops=[ops.mixup(0.2, 3, 0.1)])


@case
def op_mixup_of_integers(folder):
    return pictures(folder, crops(), batch_ops=[ops.mixup(2.0, 3)], shard=(1, 2), last_batch="pad")


@case
def op_cutmix(folder):
    chains = {"view": [ops.field("image"), *crops(ops.layout("CHW"))["image"]], "kind": [ops.field("label")]}
    return pictures(folder, chains, batch_ops=[ops.cutmix(1.0, 3, 0.1, image="view", label="kind")])


@case
def batch_ops_by_chance(folder):
    either = ops.random_choice([ops.mixup(0.8, 3), ops.cutmix(num_classes=3)])
    return pictures(folder, crops(), batch_ops=[ops.random_apply([either], p=0.8)])
