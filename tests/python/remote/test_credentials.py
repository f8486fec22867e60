"""AWS keys that come from a credential_process, from botocore or from the AWS CLI, and that expire."""

import hashlib
import itertools
import json
import os
import shutil
import signal
import time
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from remote_support import KEY_ID, SECRET, Handler, Server, noise, read_tar, tar
from shard_support import load, rows
from support import command, eventually, gone, kill, kill_daemon, refusal, start_script

import stoker
from stoker import ops, sources

SAMPLES = noise(32, size=150_000)
"""These take more than the 2 MiB that workers keep of what they have read."""
ADDRESS = "s3://data/a.tar"
ROLE = "arn:aws:iam::123456789012:role/reader"


class Issuer:
    """Issues keys that last for `lifetime` seconds, and serves a bucket to those that have not expired."""

    def __init__(self):
        self.lifetime = 3600
        self.numbers = itertools.count()
        self.expiries, self.used = {}, set()

    def issue(self):
        key_id, expiry = f"HUSH{next(self.numbers)}", time.time() + self.lifetime
        self.expiries[key_id] = expiry
        return {
            "Version": 1,
            "AccessKeyId": key_id,
            "SecretAccessKey": f"{key_id}/secret",
            "SessionToken": f"{key_id}+token",
            "Expiration": datetime.fromtimestamp(expiry, timezone.utc).isoformat(),
        }

    def serve_bucket(self, request):
        key_id = request.headers.get("x-amz-security-token", "").removesuffix("+token")
        if not request.is_signed(key_id, f"{key_id}/secret"):
            return request.reply(403, b"<Error><Code>AccessDenied</Code></Error>")
        if self.expiries[key_id] < time.time():
            return request.reply(400, f"<Error><Code>ExpiredToken</Code>{request.headers}</Error>".encode())
        self.used.add(key_id)
        request.serve_bucket()

    def serve_keys(self, request):
        """Answers for STS, for SSO and for a container's agent."""
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        keys = self.issue()
        if action := dict(parse_qsl(body.decode())).get("Action"):
            members = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            text = (
                f"<Response><{action}Result><Credentials>{members}</Credentials></{action}Result></Response>"
            )
        elif request.name == "federation/credentials":
            role = {name[0].lower() + name[1:]: value for name, value in keys.items()}
            expiry = int(self.expiries[keys["AccessKeyId"]] * 1000)
            text = json.dumps({"roleCredentials": role | {"expiration": expiry}})
        else:
            text = json.dumps(keys | {"Token": keys["SessionToken"]})
        request.reply(200, text.encode())
        request.close_connection = True


@pytest.fixture
def issuer(server, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    issuer = Issuer()
    server.files["data/a.tar"] = tar(SAMPLES)
    server.behave = issuer.serve_bucket
    with Server() as issuer.server:
        issuer.server.behave = issuer.serve_keys
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", issuer.server.url)
        yield issuer


def write_config(text):
    folder = Path.home() / ".aws"
    folder.mkdir(exist_ok=True)
    (folder / "config").write_text(text)


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def fetching_keys(issuer):
    """Returns a shell command that prints new keys. It carelessly logs them too."""
    fetch = (
        f"exec 3<>/dev/tcp/{issuer.server.host.replace(':', '/')}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; "
        "while read -r line <&3; do :; done; echo \\$line; echo \\$line >&2"
    )
    return f'{shutil.which("bash")} -c "{fetch}"'


def use_process(text):
    program = write_program(Path.home() / "my tools/keys", text)
    write_config(f'[default]\ncredential_process = "{program}" --secret "hush"\n')


def without_botocore(monkeypatch):
    """Hides botocore and the AWS CLI, and returns the only folder on the PATH."""
    folder = Path.home() / "hidden"
    folder.mkdir()
    (folder / "botocore.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def ignore_children(data):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    return bytes(data)


def load_in_steps(paths=ADDRESS, **options):
    """Returns a loader that looks so little ahead that it fetches samples again in each pass."""
    return load(sources.webdataset(paths), batch_size=2, capacity=2, **options)


WORKERS = {
    "native": {},
    "python": {"ops": {"bin": [ops.python(bytes)]}},
    "forked": {"ops": {"bin": [ops.python(ignore_children)]}, "start_method": "fork"},
}


@pytest.mark.parametrize("kind", WORKERS)
def test_keys_that_keep_expiring_interrupt_nothing_and_show_nowhere(kind, issuer, capfd, caplog):
    issuer.lifetime = 0.8
    use_process(fetching_keys(issuer))
    with load_in_steps("s3://data/*.tar", **WORKERS[kind]) as loader:

        def has_outlived_keys():
            assert rows(loader) == SAMPLES
            return len(issuer.used) >= 4

        eventually(has_outlived_keys)
        said = [json.dumps([loader.state_dict(), loader.stats()]), command("status", "--json").stdout]
    files = [file for file in Path(os.environ["STOKER_SOCKET"]).parent.rglob("*") if file.is_file()]
    said += [*capfd.readouterr(), caplog.text, *(file.read_text("latin-1") for file in files)]
    assert [text[:300] for text in said if "hush" in text.lower()] == []


def test_the_lanes_of_a_stream_share_each_renewal(issuer, server):
    issuer.lifetime = 0.8
    use_process(fetching_keys(issuer))
    server.files = {f"data/{sample['cls']}.tar": tar([sample]) for sample in SAMPLES}
    with load(
        sources.stream(sources.webdataset("s3://data/*.tar"), lanes=32, buffer="1MiB"), batch_size=8
    ) as loader:
        for batch in loader:
            assert [bytes(data) for data in batch["bin"]] == [SAMPLES[label]["bin"] for label in batch["cls"]]
            if len(issuer.used) >= 4 or len(issuer.expiries) >= 16:
                break
    assert len(issuer.expiries) < 16


def test_keys_are_fetched_once_for_a_loader_and_again_when_the_server_calls_them_expired(issuer):
    use_process(fetching_keys(issuer))
    with load_in_steps(["s3://data/*.tar", "s3://data/a*"], sampler=range(32), workers=2) as loader:
        assert rows(loader) == SAMPLES
        assert list(issuer.expiries) == ["HUSH0"]
        issuer.expiries["HUSH0"] = 0
        eventually(lambda: rows(loader) == SAMPLES and len(issuer.used) > 1)


def test_keys_are_renewed_before_they_expire(issuer, server):
    def serve_whatever_the_time(request):
        issuer.used.add(request.headers["x-amz-security-token"])
        request.serve()

    issuer.lifetime, server.behave = 0.8, serve_whatever_the_time
    use_process(fetching_keys(issuer))
    with load_in_steps() as loader:
        eventually(lambda: rows(loader) == SAMPLES and len(issuer.used) > 1)


@pytest.mark.parametrize(
    ("fault", "words"), [("exit 3", "exits with code 3"), ("exec sleep 600", "has not answered")]
)
def test_a_process_that_fails_or_hangs_ends_in_an_error_at_opening_and_later(fault, words, issuer):
    use_process(fetching_keys(issuer))
    with load(sources.webdataset(ADDRESS), sampler=range(32), timeout=1, on_error="skip") as loader:
        use_process(fault)
        issuer.expiries["HUSH0"] = 0
        with pytest.raises(stoker.QueueKilled, match=f'the AWS profile "default" {words}'):
            rows(loader)
    assert f'the AWS profile "default" {words}' in refusal(sources.webdataset(ADDRESS), timeout=1)


@pytest.mark.parametrize("victim", ["daemon", "trainer"])
def test_a_kill_leaves_no_credential_process(victim, issuer, tmp_path):
    use_process(f"sleep 600 & echo $$ $! >{tmp_path}/new; mv {tmp_path}/new {tmp_path}/pids; wait")
    trainer = start_script(
        f"import stoker; stoker.Loader(stoker.sources.webdataset({ADDRESS!r}), batch_size=1)"
    )
    try:
        eventually((tmp_path / "pids").exists)
        pids = (tmp_path / "pids").read_text().split()
        kill_daemon() if victim == "daemon" else kill(trainer.pid)
        eventually(lambda: all(map(gone, pids)))
    finally:
        trainer.kill()
        trainer.wait()


def test_a_public_bucket_asks_no_tool_for_keys(issuer, server, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer.server.url)
    server.behave = Handler.serve_bucket
    assert read_tar("s3://data/*.tar") == SAMPLES
    assert not issuer.server.requests


def use_role(issuer, monkeypatch):
    keys = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}"
    write_config(f"[profile lab]\nrole_arn = {ROLE}\nsource_profile = base\n[profile base]\n{keys}\n")
    monkeypatch.setenv("AWS_PROFILE", "lab")


def use_web_identity(issuer, monkeypatch):
    (Path.home() / "identity").write_text("hush-identity")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(Path.home() / "identity"))
    monkeypatch.setenv("AWS_ROLE_ARN", ROLE)


def use_sso(issuer, monkeypatch, logged_in=True):
    write_config(
        "[default]\nsso_start_url = start\nsso_region = us-east-1\n"
        "sso_account_id = 1\nsso_role_name = reader\n"
    )
    if logged_in:
        cache = Path.home() / ".aws/sso/cache"
        cache.mkdir(parents=True)
        token = {"accessToken": "hush-login", "expiresAt": "2999-01-01T00:00:00Z"}
        (cache / f"{hashlib.sha1(b'start').hexdigest()}.json").write_text(json.dumps(token))


def use_container(issuer, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer.server.url)


@pytest.mark.parametrize(
    "use",
    [
        use_role,
        use_container,
        *(pytest.param(use, marks=pytest.mark.slow) for use in (use_web_identity, use_sso)),
    ],
)
def test_botocore_finds_keys(use, issuer, tmp_path, monkeypatch):
    pytest.importorskip("botocore")
    use(issuer, monkeypatch)
    # A file in the job's directory must not replace a module that botocore imports.
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert read_tar(ADDRESS) == SAMPLES
    assert len(issuer.server.requests) == 1


@pytest.mark.slow
def test_a_role_that_keeps_expiring_is_assumed_again(issuer, monkeypatch):
    pytest.importorskip("botocore")
    issuer.lifetime = 4
    use_role(issuer, monkeypatch)
    with load_in_steps(workers=2) as loader:

        def has_outlived_keys():
            assert rows(loader) == SAMPLES
            return len(issuer.used) >= 5

        eventually(has_outlived_keys)


@pytest.mark.slow
def test_botocores_reason_is_given_without_secrets(issuer, monkeypatch):
    pytest.importorskip("botocore")
    use_sso(issuer, monkeypatch, logged_in=False)
    assert "Error loading SSO Token" in refusal(sources.webdataset(ADDRESS))
    use_role(issuer, monkeypatch)
    denial = b"<ErrorResponse><Error><Code>AccessDenied</Code><Message>hush</Message></Error></ErrorResponse>"
    issuer.server.behave = lambda request: request.reply(403, denial)
    error = refusal(sources.webdataset(ADDRESS))
    assert "AssumeRole answers AccessDenied" in error and "hush" not in error.lower()


def test_the_cli_is_asked_without_botocore_and_with_neither_the_error_says_what_to_install(
    issuer, monkeypatch
):
    script = f'[ "$*" = "configure export-credentials --format process" ] && {fetching_keys(issuer)}'
    folder = without_botocore(monkeypatch)
    error = refusal(sources.webdataset(ADDRESS))
    assert "no credentials were found" in error and "pip install botocore" in error
    use_role(issuer, monkeypatch)
    assert 'profile "lab" needs botocore or version 2.9 of the AWS CLI' in refusal(
        sources.webdataset(ADDRESS)
    )
    write_program(folder / "aws", script)
    assert read_tar(ADDRESS) == SAMPLES
