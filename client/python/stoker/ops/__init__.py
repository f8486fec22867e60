"""The ops that a Loader applies to a field of each sample. It checks their arguments when it opens.

The image ops have the arguments, defaults, rounding and distributions of their namesakes in torchvision v2.
"""

from .._shared.public_names import set_public_module as _set_public_module
from ._audio import log_mel
from ._colour import color_jitter, gaussian_blur, random_erasing, random_grayscale, random_solarize
from ._decoding import decode_audio, decode_image, decode_npy, decode_video, read_file
from ._fields import as_list, field, follow, plugin, python
from ._geometry import (
    center_crop,
    pad,
    random_affine,
    random_crop,
    random_flip,
    random_resized_crop,
    random_rotation,
    random_vertical_flip,
    resize,
    scale_jitter,
)
from ._mixing import cutmix, mixup
from ._op import Op
from ._policies import auto_augment, rand_augment, random_apply, random_choice, trivial_augment_wide
from ._text import tokenize
from ._values import cast, layout, normalize, one_hot, pad_sequence, quantize, reshape

__all__ = [
    "Op",
    "as_list",
    "auto_augment",
    "cast",
    "center_crop",
    "color_jitter",
    "cutmix",
    "decode_audio",
    "decode_image",
    "decode_npy",
    "decode_video",
    "field",
    "follow",
    "gaussian_blur",
    "layout",
    "log_mel",
    "mixup",
    "normalize",
    "one_hot",
    "pad",
    "pad_sequence",
    "plugin",
    "python",
    "quantize",
    "rand_augment",
    "random_affine",
    "random_apply",
    "random_choice",
    "random_crop",
    "random_erasing",
    "random_flip",
    "random_grayscale",
    "random_resized_crop",
    "random_rotation",
    "random_solarize",
    "random_vertical_flip",
    "read_file",
    "reshape",
    "resize",
    "scale_jitter",
    "tokenize",
    "trivial_augment_wide",
]

_set_public_module(globals())
