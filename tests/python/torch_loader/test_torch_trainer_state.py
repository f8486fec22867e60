"""Workers see the trainer's state as torch's workers do. What is shared stays so with fresh workers too."""

import collections
import dataclasses
import importlib.util
import multiprocessing
import multiprocessing.shared_memory
import os
import socket
import socketserver
import sys
import threading
import types
import zipfile

import numpy as np
import pytest
from support import run_script
from torch_support import Mapped, data, either_workers, torch  # noqa: F401

import stoker
from stoker.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def test_workers_see_what_main_has_set_in_modules(monkeypatch):
    cv2 = pytest.importorskip("cv2")
    config = types.ModuleType("config")
    monkeypatch.setitem(sys.modules, "config", config)
    threads = cv2.getNumThreads()
    loader = DataLoader(Mapped(1, lambda _: (config.size, cv2.getNumThreads())), None, num_workers=1)
    try:
        for config.size, count in ((512, 1), (640, 3)):
            cv2.setNumThreads(count)
            assert list(loader) == [[config.size, count]]
    finally:
        cv2.setNumThreads(threads)


def test_shared_tensors_arrays_and_values_change_under_persistent_workers(make):
    tensor = torch.zeros(6).share_memory_()
    view, as_numpy = tensor[2::2], tensor.numpy()[::-1]
    value, raw = multiprocessing.Value("i", 0), multiprocessing.RawArray("d", 3)
    array, over_raw = multiprocessing.Array("q", 2), np.frombuffer(raw)

    def get(_):
        return view[1].item(), as_numpy[0], value.value, raw[2], array[1], over_raw[2], view.is_shared()

    loader = make(Mapped(2, get), batch_size=None, persistent_workers=True, collate_fn=tuple)
    for epoch in range(3):
        tensor[4] = tensor[5] = value.value = raw[2] = array[1] = epoch
        assert list(loader) == [(epoch,) * 6 + (True,)] * 2


def test_workers_write_to_shared_memory_and_exclude_each_other(make):
    counter, seen = multiprocessing.Value("q", 0), torch.zeros(8).share_memory_()
    block = multiprocessing.shared_memory.SharedMemory(create=True, size=8)
    in_block = np.ndarray(8, np.uint8, block.buf)

    def get(index):
        seen[index] = in_block[index] = index + 1
        for _ in range(500):
            with counter.get_lock():
                before = counter.value
                os.sched_yield()
                counter.value = before + 1
        return index

    try:
        for _ in range(2):
            assert len(list(make(Mapped(8, get)))) == 8
        assert (counter.value, seen.tolist(), in_block.tolist()) == (8000, [*range(1, 9)], [*range(1, 9)])
    finally:
        block.unlink()


def test_a_managers_containers_are_shared(make):
    with multiprocessing.Manager() as manager:
        cache = manager.dict(nested=manager.list())

        def get(index):
            cache[index] = index * index
            cache["nested"].append(index)
            return cache[index]

        assert list(make(Mapped(40, get), batch_size=None)) == [index * index for index in range(40)]
        assert (len(cache), sorted(cache["nested"])) == (41, list(range(40)))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_queues_and_events_reach_the_workers(make, context):
    queue, event = multiprocessing.get_context(context).Queue(), multiprocessing.get_context(context).Event()
    loader = make(
        Mapped(6, lambda i: queue.put(i) or event.is_set()), batch_size=None, persistent_workers=True
    )
    assert list(loader) == [False] * 6
    event.set()
    assert list(loader) == [True] * 6
    assert sorted(queue.get(timeout=60) for _ in range(12)) == sorted([*range(6)] * 2)


def test_a_lock_that_another_child_has_is_refused_with_advice_that_works():
    def load(value):
        child = multiprocessing.get_context("fork").Process(target=threading.Event().wait, daemon=True)
        child.start()
        try:
            return list(
                DataLoader(
                    Mapped(1, lambda _: value.value), None, num_workers=1, multiprocessing_context="spawn"
                )
            )
        finally:
            child.kill()
            child.join()

    with pytest.raises(stoker.SpecError, match=r'uses value.*get_context\("spawn"\)'):
        load(multiprocessing.get_context("fork").Value("i", 7))
    assert load(multiprocessing.get_context("spawn").Value("i", 7)) == [7]


def test_a_module_that_was_loaded_by_its_path_arrives(make, tmp_path, monkeypatch):
    """One name has a parent that does not exist, and an import of the other would find another file."""
    (tmp_path / "path").mkdir()
    (tmp_path / "path/settings.py").write_text("class Rows(list): pass")
    monkeypatch.syspath_prepend(tmp_path / "path")
    for number, name in enumerate(("plugins.rows", "settings")):
        file = tmp_path / f"file{number}.py"
        file.write_text(
            f"class Rows(list):\n    def __getitem__(self, index):\n        return index + {number + 10}"
        )
        spec = importlib.util.spec_from_file_location(name, file)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        assert list(make(module.Rows([0, 0]), batch_size=None)) == [number + 10, number + 11]


def test_files_that_the_dataset_has_opened_are_read(tmp_path):
    h5py, lmdb = pytest.importorskip("h5py"), pytest.importorskip("lmdb")
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file.create_dataset("rows", data=np.arange(400).reshape(100, 4), chunks=(2, 4), compression="gzip")
    with lmdb.open(str(tmp_path / "db")) as database, database.begin(write=True) as writer:
        for index in range(100):
            writer.put(b"%d" % index, b"%d" % -index)
    with (
        h5py.File(tmp_path / "rows.h5") as file,
        lmdb.open(str(tmp_path / "db"), readonly=True, lock=False) as database,
    ):

        def get(index):
            with database.begin() as reader:
                return int(file["rows"][index, 1]), int(reader.get(b"%d" % index))

        assert list(DataLoader(Mapped(100, get), None, num_workers=3)) == [
            [4 * i + 1, -i] for i in range(100)
        ]


def test_each_worker_has_its_own_offset_in_an_open_file(tmp_path):
    rows = [os.urandom(20_000) for _ in range(200)]
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        for index, row in enumerate(rows):
            archive.writestr(str(index), row)
    (tmp_path / "text").write_bytes(b"abcdef")
    with (
        zipfile.ZipFile(tmp_path / "rows.zip") as archive,
        open(tmp_path / "text", "r+b", buffering=0) as text,
    ):
        assert list(DataLoader(Mapped(200, lambda i: archive.read(str(i))), None, num_workers=4)) == rows
        text.read(2)
        assert list(DataLoader(Mapped(4, lambda _: text.read(1)), None, num_workers=2)) == [
            b"c",
            b"c",
            b"d",
            b"d",
        ]
        assert text.read() == b"cdef"


class Reconnecting:
    """Asks a server for the port that it is connected from. It leaves its connection out of its pickle."""

    def __init__(self, address):
        self.address, self.connections = address, {}

    def __len__(self):
        return 4

    def __getstate__(self):
        return {**vars(self), "connections": {}}

    def __getitem__(self, index):
        if not self.connections:
            self.connections["server"] = socket.create_connection(self.address)
        self.connections["server"].sendall(b"?")
        return int(self.connections["server"].recv(5))


def test_a_connection_that_getstate_leaves_out_is_not_shared(make):
    class TellPort(socketserver.BaseRequestHandler):
        def handle(self):
            while self.request.recv(1):
                self.request.sendall(b"%05d" % self.client_address[1])

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), TellPort) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        dataset = Reconnecting(server.server_address)
        ours = dataset[0]
        ports = list(make(data.Subset(dataset, range(4)), batch_size=None))
        assert (len({ours, *ports}), dataset[0]) == (3, ours)
        dataset.connections["server"].close()
        server.shutdown()


def test_workers_do_not_share_the_pool_of_a_session_that_the_trainer_has_used(server):
    session = pytest.importorskip("requests").Session()
    session.trust_env, session.headers["Range"] = False, "bytes=0-9"
    server.files |= {str(index): b"%d" % index for index in range(200)}

    def get(index):
        return int(session.get(f"{server.url}/{index}", timeout=60).content)

    with session:
        assert get(7) == 7
        assert list(DataLoader(Mapped(200, get), None, num_workers=4)) == list(range(200))


def test_thousands_of_views_of_one_shared_array_share_one_mapping(make):
    rows = list(np.frombuffer(multiprocessing.RawArray("d", 6000)).reshape(-1, 2))
    rows[-1][1] = 5
    loader = make(
        Mapped(1, lambda _: (rows[-1][1].item(), len(os.listdir("/proc/self/fd")) < 500)), batch_size=None
    )
    assert list(loader) == [[5, True]]


def test_classes_that_cannot_be_imported_keep_their_identity_in_keys_and_batches(make):
    Pair = collections.namedtuple("Pair", "key value")

    @dataclasses.dataclass(frozen=True)
    class Key:
        number: int

    table = {Key(number): number + 10 for number in range(3)}
    batches = list(make(Mapped(3, lambda key: Pair(key, table[key])), batch_size=None, sampler=list(table)))
    assert [(type(batch), *batch) for batch in batches] == [(Pair, *item) for item in table.items()]


def test_a_class_that_a_forked_worker_makes_arrives_by_value():
    (row,) = DataLoader(Mapped(1, lambda _: collections.namedtuple("Row", "x")(5)), None, num_workers=1)
    assert row.x == 5


def test_buffered_output_is_written_once_and_handlers_run_only_in_the_trainer(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = """
        import atexit, os, signal, stoker.torch
        atexit.register(print, "exit")
        for number in (signal.SIGTERM, signal.SIGCONT):
            signal.signal(number, lambda *_: print("handler"))

        class Rows(list):
            def __getitem__(self, index):
                os.kill(os.getpid(), signal.SIGTERM)
                os.kill(os.getpid(), signal.SIGCONT)
                print("row")
                return index

        print("before")
        print(list(stoker.torch.DataLoader(Rows([0]), None, num_workers=1)))
    """
    assert run_script(script)[0].split() == ["before", "row", "[0]", "exit"]


def test_a_programs_own_start_method_is_followed():
    script = """
        import multiprocessing, os, stoker.torch
        multiprocessing.set_start_method("spawn")
        os.marked = True
        print(*stoker.torch.DataLoader([0], num_workers=1, collate_fn=lambda _: hasattr(os, "marked")))
    """
    assert run_script(script)[0] == "False\n"


def test_multiprocessing_knows_a_forked_worker_from_the_main_process():
    def describe(_):
        parent = multiprocessing.parent_process()
        return multiprocessing.current_process().name, parent.is_alive() and parent.name

    assert list(DataLoader(Mapped(2, describe), None, num_workers=2)) == [
        [f"Process-{n}", "MainProcess"] for n in (1, 2)
    ]
