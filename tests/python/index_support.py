"""Helpers for the tests of the indexes of shards."""

import test_recordio
from remote_support import tar
from support import command


def write_tfrecord(path, samples):
    import test_tfrecord

    test_tfrecord.write(path, [test_tfrecord.example(**sample) for sample in samples])


def write_recordio(path, samples):
    # RecordIO's reader leaves out a record whose image is empty.
    test_recordio.write(path, [(each["cls"], each["bin"] or b"-") for each in samples])


WRITERS = {
    "webdataset": lambda path, samples: path.write_bytes(tar(samples)),
    "tfrecord": write_tfrecord,
    "recordio": write_recordio,
}


def write_shards(kind, folder, samples, count):
    """Writes the samples in `count` shards, and returns their paths."""
    folder.mkdir(exist_ok=True)
    extension = {"webdataset": "tar", "tfrecord": "tfrecord", "recordio": "rec"}[kind]
    paths = [folder / f"{shard}.{extension}" for shard in range(count)]
    share = len(samples) // count
    for shard, path in enumerate(paths):
        WRITERS[kind](path, samples[shard * share : (shard + 1) * share])
    return paths


def make_index(output, *arguments):
    """Runs `stoker index`, which must succeed, and returns the index's path."""
    result = command("index", *arguments, "-o", output)
    assert result.returncode == 0, result.stderr
    return output


def publish_index(server, address, folder):
    """Indexes shards, puts the index on the server, and returns its address."""
    server.files["index"] = make_index(folder / "index", address).read_bytes()
    server.requests.clear()
    return f"{server.url}/index"


def downloaded(server):
    """Returns the names of the files of which more than the start was requested."""
    return {path[1:] for path, headers in server.requests if headers["Range"] != "bytes=0-511"}
