"""The steps of the Dockerfile and the Compose file, without a container engine.

    python tests/deployment.py [PYTHON]

A folder stands for the image, and a new virtual environment for its Python. It takes some minutes.
Root serves as the image's user, and must name a Python that this user can run.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from servers import Postgres, free_port, wait_for

ROOT = Path(__file__).parent.parent
call = runpy.run_path(str(ROOT / "examples/client.py"))["call"]
# Every Python process of the image runs this, and so notes each kernel that it compiles.
WATCH = """import logging
log = logging.getLogger("nearwise.core.kernel_cache")
log.setLevel(logging.DEBUG)
log.addHandler(logging.FileHandler({path!r}))
"""


class Image:
    def __init__(self, root, python=sys.executable):
        self.root, self.said = root, {}
        subprocess.run([python, "-m", "venv", root / "python"], check=True)
        self.variables = {"PATH": f"{root}/python/bin:{os.defpath}"}

    def build(self, dockerfile):
        dockerfile = re.sub(r"FROM \S+ AS arm64\n.*\n", "", dockerfile)
        for instruction, rest in re.findall(r"^([A-Z]+) (.*)", dockerfile, re.MULTILINE):
            self.said[instruction] = rest = re.sub(r"/(source|data)", rf"{self.root}\g<0>", rest)
            if instruction == "ENV":
                self.variables |= dict(pair.split("=") for pair in shlex.split(rest))
            elif instruction == "COPY":
                self._copy(*rest.split())
            elif instruction == "RUN":
                rest = rest if os.geteuid() == 0 else re.sub(r" -o \d+", "", rest)
                inherited = {
                    name: value
                    for name, value in os.environ.items()
                    if not name.startswith(("PYTHON", "NUMBA"))
                }
                subprocess.run(rest, shell=True, check=True, env=inherited | self.variables)

    def _copy(self, *names):
        for name in names[:-1]:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, names[-1], ignore=shutil.ignore_patterns("__pyc*"))
            else:
                Path(names[-1]).mkdir(exist_ok=True)
                shutil.copy(ROOT / name, names[-1])

    def start(self, command):
        user = int(self.said["USER"]) if os.geteuid() == 0 else None
        return subprocess.Popen(command, cwd=self.said["WORKDIR"], env=self.variables, user=user)

    def nearwise(self, *arguments):
        return self.start([*json.loads(self.said["ENTRYPOINT"]), *map(str, arguments)])

    def is_healthy(self):
        return self.start(json.loads(self.said["HEALTHCHECK"].partition("CMD ")[2])).wait() == 0


def use(address):
    """Picks, a page of each kind, and a new item."""

    def post(path, body):
        return call(address, "POST", f"/v1/{path}", body)

    wait_for(lambda: post("people/C002/picks", {"reasons": 2})["picks"])
    call(address, "PUT", "/v1/items/P500", {"title": "Can", "shelf": "garden", "price": 24})
    post("people/C002/events", {"item": "P062", "event": "purchase", "value": 5})
    post("people/C002/rerank", {"items": ["P001", "P062"]})
    post("picks", {"basket": ["P062"], "at_most": {"shelf": 1}, "boost": [{"column": "price"}]})
    post("items/P062/similar", {})
    pages = {"slots": 2}, {"slots": 2, "goal": "value"}, {"slots": 2, "items": [*"abc"]}
    for name, page in enumerate([*pages, {"parts": {"headline": [*"ab"]}}]):
        call(address, "PUT", f"/v1/pages/{name}", page)
        visits = {}, {"person": "C002"}, {"context": {"device": "phone"}}
        for visit in (visits if "slots" in page else visits[:2]) * 50:
            served = post(f"pages/{name}/served", visit)["id"]
            sale = {"value": 3} | ({"slot": 0} if "slots" in page else {})
            post(f"pages/{name}/served/{served}/conversions", sale)
    for name in range(len(pages) + 1):
        call(address, "GET", f"/v1/pages/{name}/estimates")


def serve(image, database, scratch):
    service = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["nearwise"]
    image.variables |= {
        name: re.sub(r"\$\{.*\}", "s3cret", value) for name, value in service["environment"].items()
    }
    image.variables |= {"HOME": "/nonexistent", "TMPDIR": str(scratch)}
    image.variables |= {"NEARWISE_DATABASE": database, "NEARWISE_HOST": "127.0.0.1"}
    image.variables["NEARWISE_PORT"] = port = str(free_port())
    os.environ["NEARWISE_TOKEN"] = "s3cret"
    subprocess.run([sys.executable, ROOT / "examples/sample_files.py"], cwd=scratch, check=True)
    for flag, file in ("--features", "products.csv"), ("--events", "orders.csv"):
        assert image.nearwise("import", flag, scratch / file).wait() == 0
    assert image.nearwise("refit").wait() == 0
    server = image.nearwise(*service["command"])
    try:
        use(f"127.0.0.1:{port}")
        assert image.is_healthy()
    finally:
        server.terminate()
    assert server.wait(15) == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        (image := Image(root := Path(folder), *sys.argv[1:])).build(
            (ROOT / "Dockerfile").read_text()
        )
        (scratch := root / "tmp").mkdir()
        packages = next(root.glob("python/lib/*/site-packages"))
        (packages / "watch.py").write_text(WATCH.format(path=str(scratch / "compiled")))
        (packages / "watch.pth").write_text("import watch\n")
        subprocess.run(["chmod", "-R", "a+rX,a-w", root], check=True)
        scratch.chmod(0o1777)
        serve(image, postgres.new_database(), scratch)
        assert not (compiled := (scratch / "compiled").read_text()), compiled
        print("It served from a read-only install, and compiled nothing.")
