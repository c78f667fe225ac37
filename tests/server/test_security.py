"""Tokens, limits, and what a submitted manifest cannot do."""

import hashlib
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

import sigmar
from servers import Service
from sigmar_core.products.store import Store, StoreError
from sigmar_core.secrecy import redact
from support import Sigmar, manifest_with_files, small_manifest


@pytest.fixture(scope="module")
def strict(postgres):
    """Its limits are low, and it is on PostgreSQL, which is fussier than SQLite."""
    limits = ("runs=3", "body_mb=0.1", "upload_mb=0.5", "run_core_hours=0.1", "open_submissions=2")
    options = [f"--limit={limit}" for limit in limits]
    with Service(*options, "--actors=1", environment={"SIGMAR_DATABASE": postgres.new_database()}) as service:
        yield service


def plan(service, **sections):
    return service.http.post("/api/plan", json={"manifest": yaml.safe_dump(small_manifest(**sections))})


def test_every_route_but_health_needs_a_token(service):
    described = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in described.items() for method in methods]
    routes += [
        ("get", path) for path in ("/", "/submit", "/compare", "/openapi.json", "/static/style.css", "/x")
    ]
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "sigmar_token="}):
            admitted = {
                path
                for method, path in routes
                if stranger.request(method, path, headers=headers).status_code != 401
            }
            assert admitted == {"/health", "/health/ready"}
        cookie = {"Cookie": f"sigmar_token={service.token}"}
        assert stranger.get("/api/runs", headers=cookie).status_code == 200
        assert stranger.post("/api/submissions/small/cancel", headers=cookie).status_code == 401
    assert next(service.folder.glob("sigmar/token-*")).stat().st_mode & 0o077 == 0
    assert service.token.encode() not in (service.store / "service.sqlite").read_bytes()


def test_named_tokens_are_recorded_and_can_be_revoked(service, remote):
    ada = sigmar.Client(service.url, remote("token", "add", "ada", "--store", service.store).stdout)
    (row,) = ada.run(small_manifest(name="by-ada", realizations=2))
    assert row["submitted_by"] == "ada"
    assert [row["name"] for row in service.client.query("submitted_by=ada")] == ["by-ada"]
    with pytest.raises(sigmar.BadInput, match="ask them or an admin"):
        ada.cancel("small")
    remote("token", "revoke", "ada", "--store", service.store)
    with pytest.raises(sigmar.BadInput, match="not valid"):
        ada.query()


@pytest.mark.parametrize(
    ("foregrounds", "message"),
    [
        ([{"class": "os.system", "map_I": "/etc/hostname"}], "must be text"),
        (["/etc/hostname"], "not a foreground model"),
        (["http://127.0.0.1:1/dust.fits"], "not a foreground model"),
        (["d1"], "sigmar templates d1"),  # it has not been preloaded
    ],
)
def test_a_manifest_names_only_preloaded_presets(strict, foregrounds, message):
    answer = plan(strict, sky={"foregrounds": foregrounds})
    assert answer.status_code == 400
    assert message in answer.text


def test_a_manifest_is_only_ever_data(strict, tmp_path):
    (tmp_path / "design.yaml").write_text(yaml.safe_dump(small_manifest()))
    for text in (
        f"!!python/object/apply:os.mkdir ['{tmp_path}/made']",
        str(tmp_path / "design.yaml"),
        "quickstart",
    ):
        assert strict.http.post("/api/plan", json={"manifest": text}).status_code == 400
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("key", ["survey.footprint.path", "inference.noise_covariance"])
def test_a_path_stands_for_an_upload_and_never_for_a_file_of_the_server(strict, tmp_path, key):
    manifest, files = manifest_with_files(tmp_path)
    uploads = {
        str(path): strict.http.post("/api/files", params={"name": path.name}, content=path.read_bytes())
        for path in files.values()
    }
    request = {
        "manifest": yaml.safe_dump(manifest),
        "files": {p: a.json()["reference"] for p, a in uploads.items()},
    }
    assert strict.http.post("/api/plan", json=request).status_code == 200
    private, store = str(files[key]), Store(strict.store)  # the server could read it, and it is valid
    for forged in ("", private, "service.sqlite", f"inputs/{'0' * 24}/../../sigmar-store.json"):
        answer = strict.http.post("/api/plan", json=request | {"files": request["files"] | {private: forged}})
        assert f"{key}: `{private}` was not uploaded" in answer.json()["detail"]
        with pytest.raises(StoreError, match="not an input file"):
            store.file(forged)


def test_the_files_that_a_table_names_are_uploads_too(strict, tmp_path):
    (tmp_path / "bands.csv").write_text("freq_ghz,depth_p,bandpass\n100,3,pass.txt\n")
    (tmp_path / "pass.txt").write_text("".join(f"{freq} 1\n" for freq in range(90, 111)))
    manifest = small_manifest(instrument={"table": str(tmp_path / "bands.csv")}, cleaning={"method": "none"})
    assert strict.client.plan(manifest)["runs"] == 1
    table = strict.http.post("/api/files?name=bands.csv", content=(tmp_path / "bands.csv").read_bytes())
    request = {"manifest": yaml.safe_dump(manifest), "files": {"bands.csv": table.json()["reference"]}}
    assert "pass.txt` was not uploaded" in strict.http.post("/api/plan", json=request).text


def test_an_upload_cannot_choose_its_folder(strict):
    escape = strict.http.post("/api/files", params={"name": "../../x"}, content=b"").json()["reference"]
    assert Path(escape).parent == Path("inputs", hashlib.sha256().hexdigest()[:24])


def test_limits(strict):
    assert plan(strict).status_code == 200
    assert "the limit is 3" in plan(strict, sweep={"seed": [1, 2, 3, 4]}).text
    assert (
        "core-hours"
        in plan(strict, realizations=10_000, survey=small_manifest()["survey"] | {"nside": 128}).text
    )
    assert strict.http.post("/api/plan", content=bytes(150_000)).status_code == 413
    for size, code in ((450_000, 201), (550_000, 413)):
        unannounced = iter([bytes(size)])
        assert strict.http.post("/api/files?name=x", content=unannounced).status_code == code
    request = {"manifest": yaml.safe_dump(small_manifest(realizations=100))}
    answers = [strict.http.post("/api/submissions", json=request) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429]
    for answer in answers[:2]:
        strict.client.cancel(answer.json()["id"])


def test_errors_do_not_repeat_secrets(tmp_path, monkeypatch):
    command = Sigmar(tmp_path)
    database = {"SIGMAR_DATABASE": "mysql://user:hunter2-secret@127.0.0.1/x"}
    assert "hunter2" not in Sigmar(tmp_path, database)("results", code=2).stderr
    assert "hunter2" not in command("results", "--store=s3://key:hunter2-secret@bucket", code=2).stderr
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2-secret")
    assert redact("sent hunter2-secret to postgresql://u:p@ss@h/d") == "sent *** to postgresql://u:***@h/d"


def test_schemathesis_finds_no_server_error(strict, tmp_path):
    strict.client.run(small_manifest(name="quickstart"))  # the name in the examples
    options = (
        "--checks=not_a_server_error,response_schema_conformance --max-examples=10 --seed=1 "
        "--request-timeout=120 --suppress-health-check=all --phases=examples,coverage,fuzzing"
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{strict.url}/openapi.json",
        *options.split(),
    ]
    done = subprocess.run(
        [*command, f"--header=Authorization: Bearer {strict.token}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    assert "Traceback" not in strict.log
