"""The sources of rows and columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._source import Fields, Missing, PathLike, Paths, Source, dtype_names


def csv(
    paths: Paths | None = None,
    label: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    *,
    fields: Sequence[str] | Mapping[str, str | int] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    missing: Missing = None,
    classes: Sequence[str] | Mapping[str, int] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    path: PathLike | None = None,
) -> Source:
    """Reads a table. Without `fields`, its numbers make the float32 field "features", with NaN for gaps.

    The delimiter, the decimal mark, the encoding and the header's line are detected from each file. If one
    cannot be, an error asks for it.

    Args:
        paths: A path, a glob, a brace range or a list of those. The files may be compressed.
        label: The column for the field "label", by name or by position from 0. Labels of text become
            indices into the loader's `classes`.
        columns: The columns of the features, in order. By default they are all others that have a name.
        fields: Columns that each become a field of int64, float64 or text, or a mapping from new names to
            them. With `fields`, there are features only if `columns` is given.
        dtypes: "int64", "float64" or "str" for those fields whose type should not follow from their cells.
        missing: "error", "drop" or a mapping of defaults, as in `webdataset`. Without it, a missing float is
            NaN, missing text is empty, and a row that lacks an integer or its label is a bad sample.
        classes: Another split's classes, so that labels of text agree, as in `image_folder`.
        delimiter: The character between cells. " " stands for any run of blanks.
        decimal: The decimal mark, "." or ",".
        encoding: The text encoding, such as "cp1252".
        header_line: The header's line, counted from 1, or 0 if there is no header.
        path: One file, in place of `paths`. It is never taken for a pattern.
    """
    dtypes = dtype_names(dtypes)
    chosen = {"label": label, "columns": columns, "fields": fields, "dtypes": dtypes, "classes": classes}
    form = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "header_line": header_line}
    return Source({"kind": "csv", "paths": paths, "path": path, "missing": missing, **chosen, **form})


def libsvm(path: PathLike, *, width: int | None = None, zero_based: bool | None = None) -> Source:
    """Reads the text format of LIBSVM and SVMlight, as the sparse field "features" and the field "label".

    The defaults can differ between the splits of one dataset, so give a test set its training set's values.

    Args:
        path: The file, which may be compressed.
        width: The number of columns. By default the highest index in the file is the last column.
        zero_based: Whether indices count from 0. By default they do only if the index 0 occurs.
    """
    return Source({"kind": "libsvm", "path": path, "width": width, "zero_based": zero_based})


def jsonl(
    paths: Paths,
    fields: Fields = None,
    *,
    missing: Missing = None,
    dtypes: Mapping[str, Any] | None = None,
    index: PathLike | None = None,
) -> Source:
    """Reads JSON Lines, with a field for each key. The files may be compressed.

    Args:
        paths: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The keys to read, or a mapping from new names to them. "meta.url" reaches into an object.
        missing: What becomes of a line that lacks a key or has a null there, as in `webdataset`.
        dtypes: "int64", "uint64", "float64", "str" or "bool" for those fields whose type should not follow
            from their values.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    chosen = {"fields": fields, "missing": missing, "dtypes": dtype_names(dtypes)}
    return Source({"kind": "jsonl", "paths": paths, **chosen, "index": index})


def parquet(
    paths: Paths, fields: Fields = None, *, missing: Missing = None, buffer: str | int = "1GiB"
) -> Source:
    """Reads Parquet files, with a field for each column in its own type. It needs `stoker[arrow]`.

    Args:
        paths: A file, a folder, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The columns to read, or a mapping from new names to them. "meta.url" reaches into a struct.
        missing: What becomes of a row that has a null: "error", "drop" or a mapping of defaults.
        buffer: The memory for decoded rows. If the columns take more, a shuffle mixes as many row groups at
            a time as fit into half of it.
    """
    return Source({"kind": "parquet", "paths": paths, "fields": fields, "missing": missing, "buffer": buffer})


def arrow(
    paths: Paths, fields: Fields = None, *, missing: Missing = None, buffer: str | int = "1GiB"
) -> Source:
    """Reads Arrow and Feather files, or a folder that Hugging Face's `save_to_disk` has written.

    The options and the fields are those of `parquet`.
    """
    return Source({"kind": "arrow", "paths": paths, "fields": fields, "missing": missing, "buffer": buffer})
