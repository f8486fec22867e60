"""The commands, flags, variables, JSON fields and metrics that scripts may rely on.

Entries are added, and never changed or removed. The tests fail for a name that is not listed here, too.
"""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest
from support import PROGRAM, command, eventually, numbers, refusal, status

import stoker
from stoker import ops, sources

ROOT = Path(__file__).parents[3]

# Each command has these flags and subcommands, and also -h and --help.
COMMANDS = {
    "stoker": "--version bench cache check completion index kill metrics peek run start status stop top",
    "stoker bench": "--workers --batch-size --seconds --json",
    "stoker cache": "--json clear",
    "stoker cache clear": "",
    "stoker check": "--workers --timeout --json",
    "stoker completion": "",
    "stoker index": "-o --output --format --workers --timeout",
    "stoker kill": "",
    "stoker metrics": "",
    "stoker peek": "-o --output",
    "stoker run": "--restarts --timeout --no-native",
    "stoker start": "",
    "stoker status": "--json --all",
    "stoker stop": "--force",
    "stoker top": "--interval",
    "stokerd": "--version --background --idle-exit --stop-timeout --log-file --log-level --max-ring-memory",
}

VARIABLES = """NO_COLOR STOKER_CACHE_DIR STOKER_CACHE_SIZE STOKER_DAEMON STOKER_FFMPEG STOKER_LOG_LEVEL
    STOKER_MAX_RING_MEMORY STOKER_PYTHON STOKER_SOCKET STOKER_STRICT_RESUME"""
PRIVATE_VARIABLES = "STOKER_CRASH_AT STOKER_CRASH_FILE STOKER_RUN"

# Each report maps the path of an object, or of the objects in a list, to its fields.
STAGES = "storage read decode ops idle"
WORKER = "id pid sample sample_name sample_seconds activity memory_bytes"
STATUS = {
    "": "pid version socket max_ring_bytes queues errors",
    ".errors": "queue source time error",
    ".queues": """id state source share progress capacity ready ring_bytes samples samples_loaded
        samples_per_second seconds fractions ops functions bottleneck diagnosis restarts error consumers
        readers workers""",
    ".queues.consumers": "pid samples samples_per_second waiting",
    ".queues.fractions": STAGES,
    ".queues.functions": "name fraction",
    ".queues.ops": "name fraction",
    ".queues.readers": WORKER,
    ".queues.seconds": STAGES,
    ".queues.workers": WORKER,
}
BENCH = {
    "": """samples_per_second workers capacity seconds batch_size seconds_per_sample client_cores
        worker_memory_bytes ring_bytes first_batch_seconds""",
    ".seconds_per_sample": "cpu storage read decode ops",
}
CACHE = {"": "directory budget_bytes files", ".files": "kind source path bytes last_used in_use"}
CHECK = {"": "samples checked bad", ".bad": "id name error reason"}

# Each metric, after "stoker_", has these labels.
METRICS = {
    "consumer_waiting_ratio": "queue consumer pid",
    "daemon_info": "version socket",
    "last_error_timestamp_seconds": "",
    "queue_bottleneck": "queue bottleneck",
    "queue_info": "queue source share state",
    "queue_killed": "queue",
    "queue_op_ratio": "queue op",
    "queue_restarts_total": "queue",
    "queue_ring_bytes": "queue",
    "queue_ring_capacity_batches": "queue",
    "queue_ring_ready_batches": "queue",
    "queue_samples_loaded_total": "queue",
    "queue_samples_total": "queue",
    "queue_stage_seconds_total": "queue stage",
    "queues": "",
    "ring_limit_bytes": "",
    "up": "",
    "worker_memory_bytes": "queue worker",
    "worker_sample_seconds": "queue worker",
}


def as_sets(pinned):
    return {key: set(names.split()) for key, names in pinned.items()}


def fields_in(value, path=""):
    """Returns the fields of every object in a JSON value, in the form of the reports above."""
    found = {}
    if isinstance(value, list):
        for item in value:
            found |= fields_in(item, path)
    elif isinstance(value, dict):
        found[path] = set(value)
        for name, member in value.items():
            found |= fields_in(member, f"{path}.{name}")
    return found


def fields_in_report(*arguments):
    return fields_in(json.loads(command(*arguments, "--json").stdout))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_the_pinned_flags_and_subcommands(name):
    program, *words = name.split()
    text = subprocess.check_output([PROGRAM.with_name(program), *words, "--help"], text=True)
    assert f"Usage: {name} " in text
    sections = re.findall(r"^(?:Options|Subcommands):\n((?: .*\n)+)", text, re.MULTILINE)
    listed = re.findall(r"^  (\S+)", "".join(sections), re.MULTILINE)
    assert set(",".join(listed).split(",")) == {"-h", "--help", *COMMANDS[name].split()}
    assert {f"{name} {each}" for each in listed if each[0] != "-"} <= COMMANDS.keys()


def test_the_code_reads_the_pinned_variables_and_the_manual_lists_them():
    code = [
        path.read_text()
        for folder in ("client", "common", "daemon", "proto")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cpp", ".hpp", ".py")
    ]
    read = set(re.findall(r'"(STOKER_[A-Z_]+|NO_COLOR)"', "".join(code)))
    assert read - set(PRIVATE_VARIABLES.split()) == set(VARIABLES.split())
    manual = "".join(path.read_text() for path in (ROOT / "docs/reference").glob("*.md"))
    assert [name for name in VARIABLES.split() if f"`{name}`" not in manual] == []


def test_bench_and_cache_have_the_pinned_fields(photos):
    assert fields_in_report("bench", photos, "--seconds", "0.1") == as_sets(BENCH)
    assert fields_in_report("cache") == as_sets(CACHE)


def test_check_has_the_pinned_fields(photos):
    (photos / "ant/00.jpg").write_text("This is not an image.")
    assert fields_in_report("check", photos) == as_sets(CHECK)


@pytest.fixture
def busy_loader(tmp_path, monkeypatch):
    """A loader whose daemon has something to report in every list of its status, and in every metric."""

    def slow(value):
        start = time.process_time()
        while time.process_time() < start + 0.01:
            pass
        return value

    def has_been_sampled():
        next(batches)
        stats = loader.stats()
        return stats["ops"] and stats["functions"]

    monkeypatch.setenv("STOKER_MAX_RING_MEMORY", "1GiB")
    refusal(sources.image_folder(tmp_path / "absent"))
    source = sources.stream(numbers(tmp_path, 64))
    with stoker.Loader(source, {"image": [ops.python(slow)]}, batch_size=2, workers=1) as loader:
        batches = iter(loader)
        eventually(has_been_sampled)
        yield loader


def test_status_and_stats_have_the_pinned_fields(busy_loader):
    assert fields_in(status()) == as_sets(STATUS)
    of_queue = {path: fields for path, fields in STATUS.items() if path.startswith(".queues")}
    assert fields_in(busy_loader.stats(), ".queues") == as_sets(of_queue)


def test_the_metrics_and_their_labels_are_the_pinned_ones(busy_loader):
    lines = re.findall(r"^stoker_(\w+)(.*)", command("metrics").stdout, re.MULTILINE)
    assert {name: set(re.findall(r'[{,](\w+)="', rest)) for name, rest in lines} == as_sets(METRICS)
