import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from kubernetes import client, config

from paratune.pipeline.kubernetes.diagnosis import condition, exit_code
from paratune.pipeline.record import step_progress
from paratune.storage.locate import locate
from support import attempt, paratune, wait_until, write

# The tests wait on conditions. This limit only ends a test that hangs, on however busy a machine.
HUNG_SECONDS = 1800


class Cluster:
    """Gives a test a folder in the bucket, and a namespace with restricted Pod Security."""

    def __init__(self):
        self.namespace = f"paratune-test-{uuid.uuid4().hex[:8]}"
        self.bucket = locate(f"s3://test/{self.namespace}")
        self.image = os.environ["TEST_IMAGE"]
        # Polling with kubectl would take a quarter of a core from the pods.
        connection = config.new_client_from_config(os.environ["TEST_KUBECONFIG"])
        self._core, self._batch = client.CoreV1Api(connection), client.BatchV1Api(connection)

    def create(self, variables):
        self.kubectl("create", "namespace", self.namespace)
        self.kubectl(
            "label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted"
        )
        values = {**variables, "PARATUNE_BUCKET": self.bucket}
        literals = (f"--from-literal={name}={value}" for name, value in values.items())
        self.kubectl("create", "secret", "generic", "paratune-storage", *literals)
        self.wait(lambda: self.get("service_account"))

    def wait(self, is_met, controller=None):
        """Returns the first true value of `is_met`, or fails if the controller ends before it."""

        def holds():
            too_late = controller and self.has_ended(controller)
            found = is_met()
            assert found or not too_late, self.log(controller)
            return found

        return wait_until(holds, HUNG_SECONDS, pause=1)

    def kubectl(self, *arguments, stdin=None):
        own = "--kubeconfig", os.environ["TEST_KUBECONFIG"], "--namespace", self.namespace
        done = subprocess.run(
            ["kubectl", *own, *arguments], input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind, **selectors):
        """Lists the namespace's resources of a kind such as job or pod, as the API gives them."""
        find = getattr(self._batch if kind == "job" else self._core, f"list_namespaced_{kind}")
        return json.loads(find(self.namespace, _preload_content=False, **selectors).data)["items"]

    def job_names(self):
        return [job["metadata"]["name"] for job in self.get("job")]

    def apply_overlay(self, name):
        """Applies a shipped overlay, changing only the images' registry and tag."""
        shutil.copytree(Path(__file__).parents[2] / "k8s", "k8s", dirs_exist_ok=True)
        controller, _, tag = self.image.rpartition(":")
        prefix = controller.removesuffix("controller")
        images = [
            {"name": f"localhost/paratune-{target}", "newName": prefix + target, "newTag": tag}
            for target in ("controller", "decode")
        ]
        write("kustomization.yaml", json.dumps({"resources": [f"k8s/{name}"], "images": images}))
        self.kubectl("apply", "-k", ".")

    def launch(self, name, steps, *options, **fields):
        """Renders and applies a pipeline, and returns the name of its controller's Job."""
        file = write(f"{name}.yaml", json.dumps({"steps": steps, **fields}))
        manifests = paratune(
            "render", file, "--out", self.bucket / name, "--image", self.image, *options
        )
        applied = self.kubectl("apply", "-f", "-", "--output", "name", stdin=manifests)
        return applied.split()[-1].removeprefix("job.batch/")

    def has_ended(self, job):
        (found,) = self.get("job", field_selector=f"metadata.name={job}")
        return any(condition(found, name) for name in ("Complete", "Failed"))

    def last_pod(self, job):
        pods = self.get("pod", label_selector=f"job-name={job}")
        return max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def log(self, job):
        return self.kubectl("logs", self.last_pod(job)["metadata"]["name"])

    def outcome(self, job):
        """Waits for a Job to end, and returns the exit code and the log of its last pod."""
        self.wait(lambda: self.has_ended(job))
        return exit_code(self.last_pod(job)), self.log(job)

    def running(self, labels):
        """Returns the running pods with these labels, by name."""
        pods = self.get("pod", label_selector=labels, field_selector="status.phase=Running")
        return {pod["metadata"]["name"]: pod for pod in pods}

    def has_run(self, target):
        """Tells whether a pod has used this image. Events outlast a finished step's Job."""
        return any(f"paratune-{target}:" in event["message"] for event in self.get("event"))

    def is_training(self, name, step):
        progress = step_progress(self.bucket / name / step)
        return progress and progress.activity == "training step"

    def steps(self, name):
        outcome = attempt("status", self.bucket / name, "--json")
        return {} if outcome.code else {s["name"]: s for s in json.loads(outcome.out)["steps"]}

    def upload(self, folder, path):
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            (self.bucket / path / str(file.relative_to(folder))).write(file.read_bytes())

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
    print(cluster.kubectl("get", "jobs,pods"))  # pytest shows this if the test has failed.
    cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
