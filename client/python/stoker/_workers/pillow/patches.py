"""Lets a Pillow image hold a Core in place of its ImagingCore.

Pillow's own methods keep running, so every version keeps its rules for arguments, `info` and errors. Those
that are known to do nothing with the ImagingCore but call it are given the Core. All other code that reads
`image.im`, such as ImageDraw, an encoder or a C extension, gets the ImagingCore.
"""

import functools
import types
from typing import Any

from ..._worker import Pixels
from .checks import leave_to_library
from .core import Core, copy_pixels, is_imaging_core, plain_of
from .dispatch import CoreFunctions, wrapped
from .kernels import pillow_version
from .stock import package_of

_METHODS_THAT_COPY = ("copy", "crop", "getchannel", "histogram", "load", "split", "transpose")
"""These gain nothing for a plain image, so they get a Core only if the image has one already."""
_METHODS_THAT_COMPUTE = ("_Image__transformer", "convert", "point", "resize")


def _give_cores_to(function: Any, accessor: str = "_stoker_core") -> None:
    """Makes Pillow's function read other attributes. A function that something has replaced is left alone."""
    if package_of(function) == "PIL":
        function.__code__ = _renamed(function.__code__, {"im": accessor, "core": "_stoker_core_functions"})


def _renamed(code: types.CodeType, names: dict[str, str]) -> types.CodeType:
    inner = (_renamed(each, names) if isinstance(each, types.CodeType) else each for each in code.co_consts)
    return code.replace(
        co_names=tuple(names.get(name, name) for name in code.co_names), co_consts=tuple(inner)
    )


def storage_name() -> str:
    """Returns the attribute in which an image keeps its core."""
    return "_im" if pillow_version() >= (11,) else "im"


def _add_accessors(image_class: Any) -> None:
    storage = storage_name()
    own = vars(image_class).get("im")

    def read_stored(image: Any) -> Any:
        try:
            return image.__dict__[storage]
        except KeyError:
            raise AttributeError(storage) from None

    read = own.fget if own else read_stored

    def get_plain(image: Any) -> Any:
        core = read(image)
        return core.plain() if type(core) is Core else core

    def get_core(image: Any) -> Any:
        core = image.__dict__.get(storage)
        if type(core) is not Core and type(core := wrapped(image.im)) is Core:
            image.__dict__[storage] = core
        return core

    def store(image: Any, core: Any) -> None:
        image.__dict__[storage] = core

    image_class.im = property(get_plain, store)
    image_class._stoker_stored_core = property(read, store)
    image_class._stoker_core = property(get_core, store)


def is_stock_image(value: Any) -> bool:
    """Returns whether the value is of one of Pillow's own classes of images, and those have been patched."""
    return str(type(value).__module__).startswith("PIL.") and hasattr(type(value), "_stoker_core")


def pixels_of(image: Any, copy: bool) -> Pixels | None:
    """Loads the image and returns its native pixels. A plain image has them only with `copy`."""
    image.load()
    core = image._stoker_stored_core
    pixels = core.pixels if type(core) is Core else None
    if pixels is None:
        core = plain_of(core)
        if not copy or not is_imaging_core(core):
            return None
        pixels = copy_pixels(core)
    return pixels if core.mode == image.mode and core.size == image.size else None


def _patch_tobytes(image_class: Any) -> None:
    """Makes `tobytes`, through which NumPy and pickle get an image's pixels, read native pixels directly."""
    encode = image_class.tobytes

    @functools.wraps(encode)
    def tobytes(image: Any, *arguments: Any, **keywords: Any) -> Any:
        pixels = None if arguments or keywords else pixels_of(image, copy=False)
        return encode(image, *arguments, **keywords) if pixels is None else pixels.to_bytes()

    image_class.tobytes = tobytes


def _patch_filter(image_class: Any) -> None:
    """Makes `filter` give a Core only to Pillow's own filters, since a user's may need the ImagingCore."""
    plain = image_class.filter
    native = types.FunctionType(
        plain.__code__, plain.__globals__, None, plain.__defaults__, plain.__closure__
    )
    _give_cores_to(native)

    @functools.wraps(plain)
    def filter(image: Any, filter: Any) -> Any:
        is_pillows = getattr(getattr(filter, "filter", None), "__module__", None) == "PIL.ImageFilter"
        return (native if is_pillows else plain)(image, filter)

    image_class.filter = filter


def patch_images(module: Any) -> None:
    if pillow_version() < (10,):
        leave_to_library("every call", "Stoker needs Pillow 10 or later")
        return
    image_class = module.Image
    _add_accessors(image_class)
    if package_of(image_class.tobytes) == "PIL":
        _patch_tobytes(image_class)
    if package_of(image_class.filter) == "PIL":
        _patch_filter(image_class)
    module._stoker_core_functions = CoreFunctions()
    for name in _METHODS_THAT_COPY:
        _give_cores_to(vars(image_class).get(name), "_stoker_stored_core")
    for function in (*map(vars(image_class).get, _METHODS_THAT_COMPUTE), module.blend, module.merge):
        _give_cores_to(function)
