import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from paratune.storage.locate import locate
from support import attempt, paratune, wait_until, write


class Cluster:
    """A namespace of its own that enforces restricted Pod Security, and a folder in the bucket."""

    def __init__(self):
        self.namespace = f"paratune-test-{uuid.uuid4().hex[:8]}"
        self.bucket = locate(f"s3://test/{self.namespace}")
        self.image = os.environ["TEST_IMAGE"]

    def create(self, variables):
        self.kubectl("create", "namespace", self.namespace)
        self.kubectl(
            "label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted"
        )
        values = {**variables, "PARATUNE_BUCKET": self.bucket}
        literals = (f"--from-literal={name}={value}" for name, value in values.items())
        self.kubectl("create", "secret", "generic", "paratune-storage", *literals)
        wait_until(lambda: self.get("serviceaccounts"), pause=0.5)

    def kubectl(self, *arguments, stdin=None):
        own = "--kubeconfig", os.environ["TEST_KUBECONFIG"], "--namespace", self.namespace
        done = subprocess.run(
            ["kubectl", *own, *arguments], input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind, *arguments):
        return json.loads(self.kubectl("get", kind, *arguments, "--output", "json"))["items"]

    def apply_overlay(self, name):
        """As shipped, but for the images' registry and tag."""
        shutil.copytree(Path(__file__).parents[2] / "k8s", "k8s", dirs_exist_ok=True)
        controller, _, tag = self.image.rpartition(":")
        prefix = controller.removesuffix("controller")
        images = [
            {"name": f"localhost/paratune-{target}", "newName": prefix + target, "newTag": tag}
            for target in ("controller", "decode")
        ]
        write("kustomization.yaml", json.dumps({"resources": [f"k8s/{name}"], "images": images}))
        self.kubectl("apply", "-k", ".")

    def launch(self, name, steps, *options):
        """Renders and applies a pipeline. Returns its controller's name."""
        file = write(f"{name}.yaml", json.dumps({"steps": steps}))
        manifests = paratune(
            "render", file, "--out", self.bucket / name, "--image", self.image, *options
        )
        applied = self.kubectl("apply", "-f", "-", "--output", "name", stdin=manifests)
        return applied.split()[-1].removeprefix("job.batch/")

    def outcome(self, job, seconds=300):
        """Waits for a Job's end. Returns its last pod's exit code and log."""

        def ended():
            (found,) = self.get("jobs", "--field-selector", f"metadata.name={job}")
            return {c["type"] for c in found["status"].get("conditions", [])} & {
                "Complete",
                "Failed",
            }

        wait_until(ended, seconds, pause=2)
        pod = self.get("pods", "-l", f"job-name={job}", "--sort-by", ".metadata.creationTimestamp")[
            -1
        ]
        code = pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]
        return code, self.kubectl("logs", pod["metadata"]["name"])

    def steps(self, name):
        outcome = attempt("status", self.bucket / name, "--json")
        return {} if outcome.code else {s["name"]: s for s in json.loads(outcome.out)["steps"]}

    def read(self, path):
        return (self.bucket / path).read_if_present().decode()


@pytest.fixture
def cluster(monkeypatch):
    variables = dict(
        line.split("=", 1) for line in Path(os.environ["TEST_STORAGE"]).read_text().split()
    )
    assert {"AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} <= variables.keys()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    cluster = Cluster()
    cluster.create(variables)
    yield cluster
    print(cluster.kubectl("get", "jobs,pods"))  # pytest shows this if the test has failed
    cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
