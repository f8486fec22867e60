"""The pinned loaders of native sources that have random access, and of `batch_by`."""

from released_loaders import SAMPLES, augmentation, case, loader, picture_folder
from support import command

from stoker import ops, sources

from . import inputs, media_inputs, table_inputs
from .ranks import AllRanks


def shuffled(source, chains=None, **options):
    return loader(source, chains, shuffle=True, **options)


@case
def plan_of_files(folder):
    return shuffled(sources.files(inputs.scenes(folder), extensions=[".pgm"]))


@case
def plan_of_listed_files(folder):
    arrays = inputs.arrays(folder)
    source = sources.files([arrays / "21.npy", arrays / "1*.npy", arrays / "{3..7}.npy"])
    return shuffled(source, {"data": [ops.decode_npy(), ops.pad_sequence(multiple=2)]}, time_major=True)


@case
def plan_of_coco(folder):
    return shuffled(sources.coco(inputs.scenes(folder) / "images", inputs.annotations(folder), crowd=False))


@case
def plan_of_csv_fields(folder):
    fields = {"image": "name", "id": "id", "score": "score", "count": "count", "kind": "kind"}
    source = sources.csv(inputs.csvs(folder), fields=fields, dtypes={"id": "float64"}, missing={"count": -1})
    return shuffled(source, {"image": [ops.read_file(inputs.scenes(folder) / "images"), *augmentation()]})


@case
def plan_of_csv_without_gaps(folder):
    return shuffled(sources.csv(inputs.csvs(folder), "kind", ["score"], fields=["count"], missing="drop"))


@case
def plan_of_jsonl(folder):
    return shuffled(sources.jsonl(inputs.json_lines(folder), missing={"score": -1.0}))


@case
def plan_of_jsonl_without_gaps(folder):
    fields = {"id": "id", "kind": "meta.kind", "score": "score"}
    return shuffled(sources.jsonl(inputs.json_lines(folder), fields, missing="drop", dtypes={"id": "uint64"}))


@case
def plan_of_parquet(folder):
    return shuffled(sources.parquet(table_inputs.tables(folder, table_inputs.parquet), missing={"count": -1}))


@case
def plan_of_arrow_without_gaps(folder):
    paths = table_inputs.tables(folder, table_inputs.arrow)
    return shuffled(sources.arrow(paths, {"square": "count", "text": "text"}, missing="drop"))


def blocks(folder, read, encode):
    """The table takes 22 MiB, so the shuffle mixes only some of its blocks at a time."""
    source = read(table_inputs.tables(folder, encode, width=1 << 20), ["id", "text"], buffer="20MiB")
    return shuffled(source, {"text": [ops.pad_sequence(16, truncate=True)]})


@case
def plan_of_parquet_in_blocks(folder):
    return blocks(folder, sources.parquet, table_inputs.parquet)


@case
def plan_of_arrow_in_blocks(folder):
    return blocks(folder, sources.arrow, table_inputs.arrow)


@case
def plan_of_webdataset_with_json_values(folder):
    fields = {"text": "txt", "score": "json:similarity", "width": "json:width"}
    options = {"missing": {"text": "none"}, "dtypes": {"width": "float64"}}
    return shuffled(sources.webdataset(inputs.tars(folder), fields, **options))


@case
def plan_of_webdataset_without_gaps(folder):
    return shuffled(sources.webdataset(inputs.tars(folder), ["cls", "txt"], missing="drop"))


@case
def plan_of_tfrecord_without_gaps(folder):
    return shuffled(sources.tfrecord(inputs.tfrecords(folder), missing="drop"))


@case
def plan_of_webdataset_with_an_index(folder):
    shards = inputs.tars(folder)
    command("index", shards, "-o", folder / "index", check=True)
    source = sources.webdataset(shards, ["cls", "txt"], index=folder / "index")
    return shuffled(source, on_error="skip", max_errors=SAMPLES)


@case
def plan_of_documents(folder):
    return shuffled(sources.tokens(inputs.megatron(folder), documents=True))


@case
def plan_of_subset(folder):
    source = sources.subset(sources.image_folder(picture_folder(folder)), [21, 3, 3, *range(5, 17)])
    return shuffled(source, {"image": augmentation()})


@case
def plan_of_filter(folder):
    rows = sources.subset(sources.jsonl(inputs.json_lines(folder), ["id", "meta.kind"]), range(21, 0, -1))
    return shuffled(sources.filter(rows, [("meta.kind", "in", ["a", "c"]), ("id", ">=", 2)]))


@case
def plan_of_plugin(folder):
    library = inputs.plugin(folder)
    chains = {"number": [], "drawn": [ops.field("number"), ops.plugin(library)]}
    return shuffled(sources.plugin(library, step=3), chains)


@case
def op_tokenize(folder):
    chain = [ops.tokenize(inputs.tokenizer(folder)), ops.pad_sequence()]
    return shuffled(sources.jsonl(inputs.json_lines(folder), ["text"]), {"text": chain})


def by_tokens(folder, count, limits, **options):
    source = sources.jsonl(inputs.json_lines(folder, count=count), ["tokens"])
    batch_by = {"length": "tokens", **limits}
    return loader(source, {"tokens": [ops.pad_sequence()]}, batch_size=None, batch_by=batch_by, **options)


@case
def batch_by_in_order(folder):
    return by_tokens(folder, SAMPLES, {"max_total": 30, "max_rows": 4})


@case
def batch_by_in_several_pools(folder):
    return by_tokens(folder, 500, {"max_total": 28}, shuffle=True, shard=(3, 4), last_batch="discard")


@case(resumed_with=[{"world_size": 1}, {"world_size": 3}])
def batch_by_on_all_ranks(folder, world_size=2):
    source = sources.jsonl(inputs.json_lines(folder, count=50), ["tokens"])
    options = {"batch_size": None, "batch_by": {"length": "tokens", "max_total": 40}, "shuffle": True}
    return AllRanks(source, world_size, save=lambda states: states[0], **options)


@case
def batch_by_a_number(folder):
    source = sources.jsonl(inputs.json_lines(folder), ["id"])
    return shuffled(source, batch_size=None, batch_by={"length": "id", "max_total": 60})


@case
def batch_by_decoded_length(folder):
    chains = {"data": [ops.decode_audio(), ops.pad_sequence(multiple=64)]}
    batch_by = {"length": "data", "max_total": 5000}
    return shuffled(sources.files(media_inputs.sounds(folder)), chains, batch_size=None, batch_by=batch_by)
