"""Plug-ins that are built against the installed package's headers."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import column, eventually, gone, numbers, refusal, status

import stoker
from stoker import ops, sources

HERE = Path(__file__).parent


def build(output, compiler, *arguments):
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{stoker.get_include()}"]
    subprocess.run([compiler, *flags, *arguments, "-o", output], check=True)
    return output


def build_faulty(output, version="1", interface="STOKER_PLUGIN_INTERFACE"):
    return build(
        output, "cc", "-std=c99", f"-DINTERFACE={interface}", f'-DVERSION="{version}"', HERE / "faulty.c"
    )


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return build_faulty(tmp_path_factory.mktemp("plugin") / "faulty.so")


def epoch(source, chains=None, **options):
    with stoker.Loader(source, chains, **{"batch_size": 4, "workers": 1, **options}) as loader:
        return list(loader)


def test_the_example_reads_its_format_and_draws_from_the_seed(tmp_path):
    library = build(
        tmp_path / "cifar.so", "c++", "-std=c++20", HERE.parents[2] / "docs/examples/cifar_plugin.cpp"
    )
    records = np.random.default_rng(0).integers(1, 10, (64, 3073), np.uint8)
    records.tofile(path := tmp_path / "data_batch_1.bin")
    images = records[:, 1:].reshape(64, 3, 32, 32).transpose(0, 2, 3, 1)
    source = sources.plugin(library, path=path)
    (batch,) = epoch(source, batch_size=64)
    np.testing.assert_array_equal(batch["image"], images)
    assert batch["label"].tolist() == records[:, 0].tolist()

    chains = {"image": [ops.plugin(library, p=0.25), ops.random_flip(1)]}
    (dropped,) = epoch(source, chains, batch_size=64)
    kept = dropped["image"].any((1, 2), keepdims=True)
    np.testing.assert_array_equal(dropped["image"], images[:, :, ::-1] * kept)
    assert 0.6 < kept.mean() < 0.9
    np.testing.assert_array_equal(
        epoch(source, chains, batch_size=64, workers=3)[0]["image"], dropped["image"]
    )

    assert 'the plug-in "cifar" 1.0: the option path is missing' in refusal(sources.plugin(library))
    assert "unknown option pth" in refusal(sources.plugin(library, path=path, pth=1))
    assert "p must be a number, not often" in refusal(source, ops={"image": [ops.plugin(library, p="often")]})
    assert 'ops for "label": the plug-in "cifar" 1.0: it takes uint8 images' in refusal(
        source, ops={"label": [ops.plugin(library)]}
    )


@pytest.mark.parametrize("after", [[], [ops.python(int)]], ids=["native", "python"])
def test_only_the_workers_load_a_plugin(faulty, after):
    def has_loaded(pid):
        return str(faulty) in Path(f"/proc/{pid}/maps").read_text()

    with stoker.Loader(
        sources.plugin(faulty), {"number": [ops.plugin(faulty), *after]}, batch_size=4, workers=1
    ) as loader:
        assert column(loader, "number") == [1, 2, 3, 4]
        assert loader.names([3]) == ["three"]
        daemon = status()
        assert has_loaded(daemon["queues"][0]["workers"][0]["pid"])
        assert not has_loaded("self") and not has_loaded(daemon["pid"])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash", "SIGSEGV"),
        ("message", 'the plug-in "faulty" 1: the record is damaged'),
        ("nothing", 'gave no valid tensor for the field "number"'),
        ("dtype", 'gave uint8 () for the field "number", which it declared as int64'),
    ],
)
def test_a_fault_in_a_source_names_the_sample(faulty, fault, words):
    with pytest.raises(stoker.QueueKilled) as caught:
        epoch(sources.plugin(faulty, fault=fault))
    assert "sample 2 (two)" in str(caught.value) and words in str(caught.value)


def test_a_crash_in_an_op_names_the_sample(faulty):
    with pytest.raises(stoker.QueueKilled) as caught:
        epoch(sources.plugin(faulty), {"number": [ops.plugin(faulty, crash=True)]})
    assert "sample 2 (two)" in str(caught.value) and "SIGSEGV" in str(caught.value)


def test_a_bad_sample_can_be_skipped_and_a_crash_at_open_spares_the_trainer(faulty):
    assert 2 not in column(
        epoch(sources.plugin(faulty, fault="message"), on_error="skip", max_errors=1), "number"
    )
    with pytest.raises(stoker.Error, match="SIGSEGV"):
        epoch(sources.plugin(faulty, fault="open"))


def test_a_library_that_is_no_plugin_of_this_interface_is_refused(tmp_path):
    newer = build_faulty(tmp_path / "newer.so", interface="99")
    assert f"{newer} was built for version 99 of the plug-in interface" in refusal(sources.plugin(newer))
    other = build(
        tmp_path / "other.so",
        "cc",
        "-Dstoker_plugin=other",
        "-DINTERFACE=1",
        '-DVERSION=""',
        HERE / "faulty.c",
    )
    assert f"{other} is not a plug-in" in refusal(numbers(tmp_path, 9), ops={"label": [ops.plugin(other)]})
    assert "missing.so: cannot open shared object file" in refusal(sources.plugin(tmp_path / "missing.so"))


@pytest.mark.parametrize("use", ["source", "op", "nested op", "op in Python"])
def test_a_state_resumes_only_with_the_same_name_and_version(faulty, tmp_path, use):
    def loader(library):
        op = ops.plugin(library)
        chain = {"op": [op], "nested op": [ops.random_choice([[op]])], "op in Python": [op, ops.python(int)]}
        if use == "source":
            return stoker.Loader(sources.plugin(library), batch_size=2, workers=1)
        return stoker.Loader(numbers(tmp_path, 4), {"label": chain[use]}, batch_size=2, workers=1)

    with loader(faulty) as first:
        next(iter(first))
        state = first.state_dict()
    with loader(build_faulty(tmp_path / "moved.so")) as same:
        same.load_state_dict(state)
        assert len(list(same)) == 1
    with (
        loader(build_faulty(tmp_path / "next.so", "2")) as other,
        pytest.raises(stoker.SpecError, match="plug-in"),
    ):
        other.load_state_dict(state)


def test_a_worker_that_its_dead_template_never_reported_is_killed(faulty, capfd):
    with pytest.raises(stoker.QueueKilled, match="template process"):
        epoch(sources.plugin(faulty, fault="strand"))
    worker = int(capfd.readouterr().err)
    eventually(lambda: gone(worker), 10)
