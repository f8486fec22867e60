"""The sources that have a file for each sample."""

from collections.abc import Mapping, Sequence

from ._source import PathLike, Paths, Source, listed


def image_folder(path: PathLike, classes: Sequence[str] | Mapping[str, int] | None = None) -> Source:
    """Reads a folder that has a folder of images for each class, in the order of torchvision's `ImageFolder`.

    The field "image" holds a file's bytes, for `ops.decode_image()`, and the field "label" is int64.

    Args:
        path: The folder that holds the class folders.
        classes: Another split's classes, so that the labels agree: a list of names, or a mapping from name
            to label. By default the folders are numbered in the order of their names.
    """
    return Source({"kind": "image_folder", "path": path, "classes": classes})


def video_folder(path: PathLike, classes: Sequence[str] | Mapping[str, int] | None = None) -> Source:
    """Reads a folder that has a folder of videos for each class, as `image_folder` reads images.

    The field "video" holds a file, for `ops.decode_video()`, and the field "label" is int64.
    """
    return Source({"kind": "video_folder", "path": path, "classes": classes})


def files(
    paths: Paths | Mapping[str, Paths], *, extensions: Sequence[str] | None = None, missing: str = "error"
) -> Source:
    """Reads whole files as bytes, for an op to decode.

    Args:
        paths: A folder with its subfolders, a glob, or a list of files, folders and globs. They give the
            field "data". A mapping such as {"image": "img/*.jpg", "mask": "seg/*.png"} gives a field for each
            entry, and pairs the files by their names without the extensions.
        extensions: If given, only files with one of these count, such as [".jpg", ".png"].
        missing: What a file without a partner is: an "error" when the loader opens, or left out with "drop".
    """
    paths = (
        {name: listed(each) for name, each in paths.items()} if isinstance(paths, Mapping) else listed(paths)
    )
    return Source({"kind": "files", "paths": paths, "extensions": listed(extensions), "missing": missing})


def coco(images: PathLike, annotations: PathLike, *, crowd: bool = True) -> Source:
    """Reads a detection dataset in COCO's format, in the order of torchvision's `CocoDetection`.

    The fields are "image", which holds a file's bytes, "boxes", which is float32 of shape (n, 4) with x0, y0,
    x1 and y1, "labels", which has the n category ids, and "image_id". If the annotations have keypoints,
    "keypoints" is float32 of shape (n, K, 3). The loader's `classes` has each category's name at its id.

    Args:
        images: The folder that the annotations' file names are relative to.
        annotations: The JSON file, which may be compressed.
        crowd: Whether to keep the annotations that are marked with "iscrowd".
    """
    return Source({"kind": "coco", "images": images, "annotations": annotations, "crowd": crowd})
