"""The ops that mix the rows of a batch."""

from ._op import Name, Op, make_op


def mixup(
    alpha: float = 1.0,
    num_classes: int | None = None,
    label_smoothing: float = 0,
    image: Name = "image",
    label: Name = "label",
) -> Op:
    """Blends each image and label with those of the row before, as `MixUp` does. List it in `batch_ops`.

    Args:
        alpha: Each batch draws the rows' own share from the distribution Beta(alpha, alpha).
        num_classes, label_smoothing: The labels first go through `one_hot` with these.
        image, label: The fields to mix.
    """
    return make_op(
        "mixup",
        alpha=alpha,
        num_classes=num_classes,
        label_smoothing=label_smoothing,
        image=str(image),
        label=str(label),
    )


def cutmix(
    alpha: float = 1.0,
    num_classes: int | None = None,
    label_smoothing: float = 0,
    image: Name = "image",
    label: Name = "label",
) -> Op:
    """Pastes a rectangle into each image from the row before, as `CutMix` does. List it in `batch_ops`.

    The labels are blended by area. The arguments are those of `mixup`.
    """
    return make_op(
        "cutmix",
        alpha=alpha,
        num_classes=num_classes,
        label_smoothing=label_smoothing,
        image=str(image),
        label=str(label),
    )
