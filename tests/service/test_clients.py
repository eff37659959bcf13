"""The examples' clients, and one that is generated from the OpenAPI document."""

import json
import os
import re
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = "openapi-typescript@7", "openapi-fetch@0.17", "typescript@5"


@pytest.fixture
def unreliable(start):
    """A service that acts on every request, but loses its first answer and spoils its second."""
    client, faults = start(token="s3cret"), [503, None]

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = client.post(self.path, content=body, headers=dict(self.headers))
            client.statuses.append(answer.status_code)
            if status := faults.pop() if faults else answer.status_code:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(answer.content)

    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        Thread(target=relay.serve_forever, args=[0.01]).start()
        client.address, client.statuses = f"127.0.0.1:{relay.server_port}", []
        yield client
        relay.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "script"), [(sys.executable, "client.py"), ("node", "client.mjs")], ids=["py", "js"]
)
def test_an_example_retries_and_its_event_counts_once(unreliable, program, script):
    def run(token):
        command = [program, ROOT / "examples" / script, unreliable.address, "zoë?", "100"]
        variables = os.environ | {"NEARWISE_TOKEN": token}
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    assert run("s3cret").stdout.count("Film") == 3
    stored = unreliable.get("/v1/people/zoë%3F/events", headers={"Authorization": "Bearer s3cret"})
    assert (len(stored.json()["events"]), len(unreliable.statuses)) == (1, 4)
    assert "401" in run("wrong").stderr
    assert unreliable.statuses[4:] == [401]


def test_operation_ids_stay(start):
    """Generated clients name their methods after them. Add a new route's line, and change none."""
    paths = start().get("/openapi.json").json()["paths"]
    found = [
        f"{route['operationId']} {method.upper()} {path}"
        for path in paths
        for method, route in paths[path].items()
    ]
    assert sorted(found) == Path(__file__).with_name("operations.txt").read_text().splitlines()
    assert len({line.split()[0] for line in found}) == len(found)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_the_manuals_typescript_client_compiles(start, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    manual = next(ROOT.glob("docs/**/deploy.md")).read_text(encoding="utf-8")
    (tmp_path / "openapi.json").write_text(start().get("/openapi.json").text)
    (tmp_path / "package.json").write_text(json.dumps({"type": "module"}))
    (tmp_path / "use.ts").write_text(re.search(r"```ts\n(.*?)```", manual, re.DOTALL)[1])
    run("npm", "install", "--no-audit", "--ignore-scripts", *PACKAGES)
    generate = re.search(r"^npx .*", manual, re.MULTILINE)[0]
    run(*generate.replace("http://localhost:8000/", "").split())
    settings = "--strict --noEmit --target es2022 --module esnext --moduleResolution bundler"
    run("npx", "tsc", *settings.split(), "use.ts")
