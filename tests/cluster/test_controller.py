import json
import uuid

import pytest
import yaml

from paratune.commands.catalog import read_task
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.kubernetes.jobs import step_jobs
from paratune.pipeline.kubernetes.names import main_container
from paratune.pipeline.plan import make_plan
from support import EN_DE, paratune, wait_until

SMALL = {"cpus": 0.1}
LANGUAGES = {"src-lang": "en", "tgt-lang": "de"}
DATA = {"command": "demo-data", "options": {"pairs": 300, "test-size": 5}, "resources": SMALL}
CLEAN = {"data": "${steps.data}/crawl", "no-langid": True, **LANGUAGES}
ENDLESS = {
    "command": "train",
    "options": {"data": "${steps.data}/trusted", "preset": "tiny", "max-steps": 10**6, **LANGUAGES},
    "resources": SMALL,
}


def test_twelve_shards_beside_another_pipeline_with_the_same_steps(cluster):
    sharded = {"command": "clean", "options": CLEAN, "resources": SMALL, "shards": 12}
    controllers = [
        cluster.launch("sharded", {"data": DATA, "clean": sharded}),
        cluster.launch("whole", {"data": DATA, "clean": sharded | {"shards": 1}}),
    ]
    assert [cluster.outcome(name)[0] for name in controllers] == [0, 0]
    assert cluster.read("sharded/logs/clean.log").count("# pod") == 13
    files = [
        json.loads(cluster.read(f"{n}/clean/manifest.json"))["files"] for n in ("sharded", "whole")
    ]
    assert files[0] == files[1]


def test_placement_the_job_limit_eviction_and_deletion(cluster):
    cluster.kubectl("create", "serviceaccount", "trainer")
    placed = ENDLESS | {
        "resources": {"gpus": 1, "cpus": 0.2, "memory": "2Gi", "scratch": "1Gi"},
        "kubernetes": {
            "node_selector": {"kubernetes.io/os": "linux"},
            "tolerations": [
                {"key": "spot", "value": True, "effect": "NoExecute", "tolerationSeconds": 9}
            ],
            "labels": {"team": "y"},
            "service_account": "trainer",
            "pull_secrets": ["registry"],
            "retries": 0,
        },
    }
    steps = {"data": DATA, "gpu": placed, "queued": ENDLESS}
    controller = cluster.launch("run", steps, "--max-jobs", 1)

    def running():
        pods = cluster.get("pods", "-l", "team=y", "--field-selector", "status.phase=Running")
        return {pod["metadata"]["name"]: pod["spec"] for pod in pods}

    wait_until(lambda: cluster.steps("run").get("gpu", {}).get("progress"), pause=1)
    ((name, spec),) = running().items()
    requests = {"cpu": "200m", "memory": "2Gi", "ephemeral-storage": "1Gi", "nvidia.com/gpu": "1"}
    assert spec["containers"][0]["resources"]["requests"] == requests
    assert (spec["serviceAccountName"], spec["imagePullSecrets"]) == (
        "trainer",
        [{"name": "registry"}],
    )
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert spec["tolerations"][0]["value"] == "true"
    assert cluster.steps("run")["queued"]["state"] == "waiting"

    # The step has no retries, so it goes on only if an eviction costs none.
    eviction = json.dumps(
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    )
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/{name}/eviction"
    cluster.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
    (successor,) = wait_until(lambda: running().keys() - {name}, pause=1)
    wait_until(lambda: "Resuming after step" in cluster.kubectl("logs", successor), pause=1)

    cluster.kubectl("delete", "job", controller)
    wait_until(lambda: not cluster.get("jobs") and not cluster.get("pods"), pause=1)


def test_a_changed_pipeline_replaces_the_running_one(cluster):
    cluster.launch("run", {"data": DATA, "model": ENDLESS})
    wait_until(lambda: cluster.steps("run").get("model", {}).get("progress"), pause=1)
    short = ENDLESS | {"options": ENDLESS["options"] | {"max-steps": 2}}
    controller = cluster.launch("run", {"data": DATA, "model": short})
    code, log = cluster.outcome(controller)
    assert code == 0 and "data: up to date" in log
    assert [job["metadata"]["name"] for job in cluster.get("jobs")] == [controller]
    assert "2 of 2 steps done" in paratune("status", cluster.bucket / "run")


def test_bad_input_fails_without_a_retry(cluster):
    name = "$(AWS_SECRET_ACCESS_KEY) $$"  # must arrive as it is
    (cluster.bucket / f"{name}.en").write(b"a\nb\n")
    (cluster.bucket / f"{name}.de").write(b"c\n")
    options = CLEAN | {"data": str(cluster.bucket / name).replace("$", "$$")}
    controller = cluster.launch("run", {"clean": {"command": "clean", "options": options}})
    code, log = cluster.outcome(controller)
    assert code == 2 and "Step clean failed: exit code 2" in log
    assert f"{name}.en has 2 lines" in paratune("status", cluster.bucket / "run")
    assert len(cluster.get("pods")) == 2  # the controller's and the step's


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"resources": {"memory": "100Mi"}, "kubernetes": {"retries": 0}},
            "out of memory (limit: 100Mi)",
        ),
        ({"resources": {"gpus": 99}}, "unschedulable (0/"),
        ({"kubernetes": {"image": "Not/An:Image"}}, "image pull of Not/An:Image failed"),
        ({"kubernetes": {"service_account": "absent"}}, 'serviceaccount "absent" not found'),
        ({"kubernetes": {"labels": {"a": "not valid"}}}, "Invalid value"),
        ({"resources": {"scratch": "1Ki"}}, "Raise its scratch"),
    ],
    ids=["memory", "unschedulable", "image", "account", "label", "scratch"],
)
def test_a_failure_is_named_and_is_no_endless_wait(cluster, changes, cause):
    paratune("demo-data", "--pairs", 300, "--out", "toy")
    paratune("select", "--data", "toy/trusted", *EN_DE, "--out", cluster.bucket / "data")
    step = ENDLESS | {"options": ENDLESS["options"] | {"data": str(cluster.bucket / "data")}}
    timeout = 120 if "Mi" in cause or "scratch" in cause else 5
    code, log = cluster.outcome(
        cluster.launch("run", {"model": step | changes}, "--start-timeout", timeout)
    )
    assert code == 2 and "Step model failed" in log and cause in log, log
    assert cause in cluster.steps("run")["model"]["error"]


def test_marian_runs_as_jobs_in_its_own_image(cluster):
    marian = {"engine": "marian"}
    text = {"model": "${steps.model}", "input": "${steps.data}/dev-ende.en"}
    steps = {
        "data": DATA,
        "model": ENDLESS | {"options": ENDLESS["options"] | marian | {"max-steps": 30}},
        "text": {"command": "decode", "options": text | marian, "resources": SMALL},
    }
    controller = cluster.launch("run", steps)
    (job,) = wait_until(lambda: cluster.get("jobs", "-l", "paratune/step=model"), pause=0.5)
    assert "paratune-marian:" in main_container(job)["image"]
    assert cluster.outcome(controller)[0] == 0
    assert json.loads(cluster.read("run/text/manifest.json"))["engines"][0]["engine"] == "marian"
    assert cluster.read("run/text/translations.txt").count("\n") == 5


@pytest.mark.parametrize("engine", ["auto", "marian"])
def test_the_papers_jobs_pass_the_servers_dry_run_at_full_size(cluster, engine):
    settings, out = ["data=s3://test/data", f"engine={engine}"], "s3://test/wmt19"
    rendered = paratune("render", "wmt19-ende", "--out", out, *(f"--set={s}" for s in settings))
    # As errors, since Pod Security only warns about a Job's template.
    cluster.kubectl(
        "label", "namespace", cluster.namespace, "pod-security.kubernetes.io/warn=restricted"
    )
    dry_run = "create", "--dry-run=server", "--warnings-as-errors", "--output", "name", "-f", "-"
    cluster.kubectl(*dry_run, stdin=rendered)
    *_, controller = yaml.safe_load_all(rendered)
    controller["metadata"]["uid"] = str(uuid.uuid4())
    steps = make_plan(load_pipeline("wmt19-ende", settings), out, read_task).steps.values()
    jobs = [job for step in steps for job in step_jobs(step, "key", controller)]
    accepted = cluster.kubectl(*dry_run, stdin="\n".join(map(json.dumps, jobs)))
    assert len(set(accepted.split())) == len(jobs) > 60
