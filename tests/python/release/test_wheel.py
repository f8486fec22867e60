"""The wheel that scripts/package builds, in an environment that has only it, NumPy and Pillow."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from remote_support import Server, isolate, noise

pytestmark = pytest.mark.slow

# These are the system libraries that Stoker uses and that manylinux lets a wheel rely on.
SYSTEM = re.compile(r"(ld-linux[\w-]*|lib(c|m|mvec|dl|resolv|rt|pthread|gcc_s|stdc\+\+|z))\.so")

TRAINER = """
    import json, subprocess, sys
    from pathlib import Path
    import numpy as np
    from PIL import Image
    import stoker
    from stoker import ops, sources

    files = sorted(Path(sys.argv[1]).glob("*/*.jpg"))
    expected = [np.asarray(Image.open(file).resize((40, 30), Image.BILINEAR)) for file in files]

    class Encoded:
        def __len__(self):
            return len(files)

        def __getitem__(self, index):
            Image.open(files[index]).load()  # Pillow's libjpeg runs in this worker too.
            return {"image": files[index].read_bytes()}

    maps = {}
    chain = {"image": [ops.decode_image(), ops.resize((30, 40))]}
    kinds = {"native": sources.image_folder(sys.argv[1]), "python": sources.python(Encoded())}
    for name, source in kinds.items():
        with stoker.Loader(source, ops=chain, batch_size=len(files), workers=1) as loader:
            (batch,) = loader
            np.testing.assert_allclose(batch["image"].astype(int), expected, atol=1)
            command = [Path(sys.executable).with_name("stoker"), "status", "--json"]
            status = json.loads(subprocess.check_output(command))
            maps["daemon"] = Path(f"/proc/{status['pid']}/maps").read_text()
            maps[name] = Path(f"/proc/{status['queues'][-1]['workers'][0]['pid']}/maps").read_text()
    with stoker.Loader(sources.webdataset(sys.argv[2]), batch_size=8, workers=1) as loader:
        assert [batch["cls"].tolist() for batch in loader] == [[0, 1, 2]]
        maps["remote"] = Path(f"/proc/{loader.stats()['workers'][0]['pid']}/maps").read_text()
    print(json.dumps(maps))
"""


def output_of(*command, **variables):
    result = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_works_on_its_own_libraries_beside_pillows(tmp_path, photos, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    script = Path(__file__).parents[3] / "scripts/package"
    wheel = output_of(script, "wheel", tmp_path, PYTHON=sys.executable).strip()
    assert "manylinux" in wheel
    output_of(sys.executable, "-m", "venv", "env")
    output_of("env/bin/pip", "install", wheel, "pillow")
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    bundle = site / "stoker.libs"

    binaries = [*site.glob("stoker/bin/*"), *site.glob("stoker/*.so")]
    assert sorted(file.name.split(".")[0] for file in binaries) == ["_client", "_worker", "stoker", "stokerd"]
    for binary in binaries:
        libraries = re.findall(r"(\S+) => (\S+)", output_of("ldd", binary))
        assert libraries
        for name, path in libraries:
            assert SYSTEM.match(name) or Path(path).resolve().parent == bundle, f"{binary} loads {name}"

    (licenses,) = site.glob("stoker-*.dist-info/licenses")
    noticed = {path.parent.name for path in licenses.glob("*/*") if path.stat().st_size > 200}
    listed = (script.parents[1] / "docs/reference/licences.md").read_text()
    assert {"jbigkit", "curl", "boost1.81", "nanobind", "common-licenses"} <= noticed
    assert [name for name in noticed - {"common-licenses"} if f"`{name}`" not in listed] == []

    isolate(monkeypatch, tmp_path)
    with Server() as server:
        trainer = ["env/bin/python", "-c", textwrap.dedent(TRAINER), photos, server.put(noise(3))]
        maps = json.loads(output_of(*trainer))
    assert "stoker.libs/libcurl" in maps["remote"] and "libcurl" not in maps["native"]
    for process in ("daemon", "native", "remote"):
        assert str(site / "stoker/bin/stokerd") in maps[process]
        for path in map(Path, re.findall(r"/\S+\.so\b\S*", maps[process])):
            assert SYSTEM.match(path.name) or path.parent in (bundle, site / "stoker/lib")
    assert "pillow.libs/libjpeg" in maps["python"] and "stoker.libs/libjpeg" in maps["python"]

    # The dynamic linker writes down where it finds each symbol.
    tracing = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "bindings", "LD_BIND_NOW": "1"}
    output_of("env/bin/python", "-c", "import PIL._imaging, stoker._worker, PIL._webp", **tracing)
    trace = "".join(file.read_text() for file in tmp_path.glob("bindings.*"))
    bindings = re.findall(r"binding file (\S+) \S+ to (\S+) .* `(?:jpeg_|png_|WebP|TIFF)", trace)
    assert any("/_worker." in user for user, _ in bindings)
    for user, provider in set(bindings):
        ours = [str(site / "stoker") in os.path.normpath(file) for file in (user, provider)]
        assert ours[0] == ours[1], f"{user} takes a codec from {provider}"
