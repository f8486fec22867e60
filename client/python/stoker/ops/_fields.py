"""The ops that connect fields to each other, and to code of your own."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from .._shared.errors import SpecError
from .._shared.non_default_options import non_default_options
from .._workers.fields import as_list as keep_as_list
from ._op import Name, Op, make_op


def _names(fields: Name | Sequence[Name] | None) -> list[str] | None:
    if fields is None:
        return None
    return [
        each if isinstance(each, str) else str(each)
        for each in ([fields] if isinstance(fields, str | int) else fields)
    ]


def field(field: str | int) -> Op:
    """Names the source's field that a chain takes as its input. It must be the first op of the chain.

    Use it to rename a field, or to make several views of one: `{"view": [field("image"), decode_image()]}`.
    A field that is only the input of others is left out of the batch, unless it is given an empty chain.
    """
    return make_op("field", field=str(field))


def follow(
    field: Name,
    fill: float = 0,
    kind: str = "mask",
    labels: Name | Sequence[Name] | None = None,
    flip_pairs: Sequence[Sequence[int]] | None = None,
    min_size: float = 1,
) -> Op:
    """Moves a mask, boxes or keypoints as native ops moved the image of another field.

    Args:
        field: The image's field. The annotation must fit the image as that was before its ops.
        fill: What a mask holds where the image does not reach. A mask's values are never blended.
        kind: "mask"; "boxes", of shape (n, 4) as x0, y0, x1, y1; "keypoints", whose last axis is x, y and
            perhaps a visibility; or "labels", for which `field` names the boxes that they belong to.
        labels: The fields that have a row for each box, and lose it with the box. By default that is the
            field "labels", if there is one.
        flip_pairs: The pairs of keypoints that swap their places when the image is mirrored.
        min_size: A box is dropped if it ends up narrower or lower than this many pixels.
    """
    added = non_default_options(
        follow, kind=kind, labels=_names(labels), flip_pairs=flip_pairs, min_size=min_size
    )
    return make_op("follow", field=str(field), fill=fill, **added)


def python(
    fn: Callable[..., Any],
    inputs: Name | Sequence[Name] | None = None,
    outputs: Name | Sequence[Name] | None = None,
) -> Op:
    """Calls `fn` on the field's value in each sample, and uses what it returns.

    It runs in the workers, so `fn` must be picklable with cloudpickle. The global random generators are
    seeded for each call. A torchvision transform of one field gets the Pillow image or tensor that it
    expects. In `batch_ops`, `fn` gets the batch's fields as NumPy arrays, and returns the new batch.

    Args:
        inputs: The fields to pass to `fn`, in place of the op's own. Any other has been through its own ops.
        outputs: The fields that `fn` returns, in a tuple or by name in a dict. By default it is the op's own.
    """
    if not callable(fn):
        raise SpecError(f"python: fn must be callable, not {fn!r}")
    made = _names(outputs)
    if made is not None and (not made or len(set(made)) < len(made)):
        raise SpecError(f"python: outputs must name at least one field, and each only once, not {outputs!r}")
    return make_op("python", fn=fn, **non_default_options(python, inputs=_names(inputs), outputs=made))


def plugin(library: str | os.PathLike[str], **options: Any) -> Op:
    """Runs the op of a shared library, which only the workers load. The library defines its own options."""
    return make_op("plugin", library=library, options=options or None)


def as_list() -> Op:
    """Makes the field a list in every batch, even where its samples have one shape. It must come last.

    It is a Python op, so the loader's workers run Python.
    """
    return make_op("python", fn=keep_as_list)
