import json
from pathlib import Path
from unittest import mock

import pytest
import yaml

from paratune import __version__
from paratune.commands.catalog import read_task
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.kubernetes.jobs import step_jobs
from paratune.pipeline.kubernetes.names import main_container
from paratune.pipeline.plan import make_plan
from support import paratune, refusal, write

OUT = "s3://bucket/run"


def rendered(*arguments, out=OUT):
    documents = yaml.safe_load_all(paratune("render", *arguments, "--out", out))
    return {document["kind"]: document for document in documents}


def test_the_controller_gets_the_plan_that_was_checked(monkeypatch):
    monkeypatch.setenv("PARATUNE_DATA", "s3://bucket/$(data)")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hidden")
    found = rendered("multi30k", "--set", "second_system=ä 😀 $x")
    assert "hidden" not in json.dumps(found)
    assert {"name": "PARATUNE_DATA", "value": "s3://bucket/$$(data)"} in main_container(
        found["Job"]
    )["env"]
    mounted = load_pipeline(write("mounted.yaml", found["ConfigMap"]["data"]["pipeline.yaml"]))
    original = load_pipeline("multi30k", ["second_system=ä 😀 $x"])
    assert make_plan(mounted, OUT, read_task).steps == make_plan(original, OUT, read_task).steps


def test_two_pipelines_share_no_name_and_a_change_renames_only_the_job():
    def names(*arguments, **settings):
        return {
            k: r["metadata"]["name"] for k, r in rendered("demo", *arguments, **settings).items()
        }

    first, changed, other = names(), names("--set", "nbest=5"), names(out="s3://other/run")
    assert first == names()
    assert [kind for kind in first if first[kind] != changed[kind]] == ["Job"]
    assert not set(first.values()) & set(other.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "folder"], "this is a URL"),
        (["--out", OUT, "--set", "mono=news.de"], "pods cannot see news.de"),
        (["--out", OUT, "--set", "mono=s3://id:key@bucket/a"], "holds credentials"),
        (["--out", OUT, "--image", "mine:1"], "its image cannot be told"),
    ],
)
def test_what_cannot_work_in_a_cluster_is_refused(arguments, message):
    assert message in refusal("render", "demo", *arguments)


def test_the_controller_is_told_which_steps_to_compute_again():
    for flags, pattern in ((["--recompute"], "*"), (["--recompute-step", "vocab"], "vocab")):
        arguments = main_container(rendered("demo", *flags)["Job"])["args"]
        assert f"--recompute-step={pattern}" in arguments
    assert "unknown step" in refusal("render", "demo", "--out", OUT, "--recompute-step", "vocb")


def test_a_restarted_controller_does_not_compute_a_step_a_third_time(monkeypatch):
    step = {"command": "paraphrase export", "options": {"ref": write("ref", "Ein Satz.")}}
    file = write("p.yaml", json.dumps({"steps": {"sheets": step}}))
    paratune("paraphrase", "export", "--ref", "ref", "--out", "out/sheets")
    monkeypatch.setenv("PARATUNE_JOB", "own")
    monkeypatch.setattr("paratune.pipeline.kubernetes.render.require_bucket", lambda _: None)
    for created, due in (("2001-01-01T00:00:00Z", False), ("2999-01-01T00:00:00Z", True)):
        with (
            mock.patch("paratune.pipeline.kubernetes.api.Api") as api,
            mock.patch("paratune.commands.cluster.execute") as execute,
        ):
            api().jobs.return_value = {
                "own": {"metadata": {"name": "own", "labels": {}, "creationTimestamp": created}}
            }
            paratune("controller", file, "--out", "out", "--force", "--recompute")
        assert execute.call_args.args[0].must_run("sheets") == due


def jobs_of(step, name="step", image="localhost/paratune-controller:7", flags=()):
    file = write("p.yaml", json.dumps({"steps": {name: step}}))
    controller = rendered(file, "--image", image, *flags)["Job"]
    controller["metadata"]["uid"] = "uid"
    (planned,) = make_plan(load_pipeline(file), OUT, read_task).steps.values()
    return step_jobs(planned, "key", controller)


def test_a_sharded_gpu_step():
    step = {
        "command": "decode",
        "options": {"model": "s3://b/$(AWS_SECRET_ACCESS_KEY)", "input": "s3://b/in"},
        "shards": 10_000,
        "resources": {"gpus": 1, "cpus": 1.5, "memory": "2Gi"},
        "kubernetes": {"parallel_shards": 4},
    }
    shards, merge = jobs_of(step, "A_" * 50, "host:5000/team/paratune-controller:7")
    container = main_container(shards)
    assert container["image"] == "host:5000/team/paratune-decode:7"
    assert {"s3://b/$$(AWS_SECRET_ACCESS_KEY)", "$(JOB_COMPLETION_INDEX)"} <= set(container["args"])
    assert container["resources"]["limits"] == {"memory": "2Gi", "nvidia.com/gpu": "1"}
    assert main_container(merge)["resources"]["limits"] == {"memory": "2Gi"}
    assert (shards["spec"]["completions"], shards["spec"]["parallelism"]) == (10_000, 4)
    assert len(shards["metadata"]["name"] + "-9999") <= 63
    assert shards["metadata"]["name"] != merge["metadata"]["name"]


COMET = "comet:s3://b/comet"
SCORING = {"src": "s3://b/src", "ref": "s3://b/ref"}
CLEANING = {"data": "s3://b/data", "src-lang": "en", "tgt-lang": "de"}


@pytest.mark.parametrize(
    ("command", "options", "image"),
    [
        ("score", SCORING | {"metric": ["bleu", "ter"]}, "score"),
        ("score", SCORING | {"metric": ["bleu", COMET]}, "rerank"),
        ("score", SCORING | {"metric": "metricx:google/metricx-24-hybrid-large-v2p6"}, "rerank"),
        ("clean", CLEANING | {"filter": f"quality={COMET},70%"}, "clean"),
        ("clean", CLEANING | {"engine": "marian"}, "marian"),
    ],
)
def test_a_step_with_a_learned_metric_gets_torch_and_its_gpu(command, options, image):
    step = {"command": command, "options": options, "resources": {"gpus": 1}}
    (job,) = jobs_of(step | ({"arguments": "s3://b/output"} if command == "score" else {}))
    assert main_container(job)["image"] == f"localhost/paratune-{image}:7"
    assert main_container(job)["resources"]["limits"] == {"nvidia.com/gpu": "1"}


def test_marian_with_a_learned_metric_needs_an_image_of_its_own():
    options = CLEANING | {"engine": "marian", "filter": f"quality={COMET},70%"}
    step = {"command": "clean", "options": options}
    file = write("p.yaml", json.dumps({"steps": {"step": step}}))
    assert "Marian's image has no torch" in refusal("render", file, "--out", OUT)
    (job,) = jobs_of(step | {"kubernetes": {"image": "mine:1"}})
    assert main_container(job)["image"] == "mine:1"


def test_a_secret_reaches_a_step_by_its_name_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hidden")
    step = {"command": "demo-data", "kubernetes": {"secrets": ["llm"]}}
    (job,) = jobs_of(step)
    sources = [each["secretRef"]["name"] for each in main_container(job)["envFrom"]]
    assert sources == ["paratune-storage", "llm"]
    assert "hidden" not in json.dumps([job, rendered("p.yaml")])
    assert len(main_container(rendered("p.yaml")["Job"])["envFrom"]) == 1
    write("p.yaml", json.dumps({"steps": {"a": step | {"arguments": "${env.OPENAI_API_KEY}"}}}))
    assert "only variables named PARATUNE_*" in refusal("render", "p.yaml", "--out", OUT)


def pod_of(job):
    return job["spec"]["template"]["spec"]


def variables(container):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container["env"]}


def test_a_cloud_identity_needs_no_secret_and_serves_the_steps_too():
    (job,) = jobs_of({"command": "demo-data"}, flags=["--service-account", "cloud"])
    optional = [{"secretRef": {"name": "paratune-storage", "optional": True}}]
    assert main_container(job)["envFrom"] == optional
    assert pod_of(job)["serviceAccountName"] == "cloud"
    named = rendered("demo", "--service-account", "cloud", "--secret", "keys")["Job"]
    assert main_container(named)["envFrom"] == [{"secretRef": {"name": "keys"}}]


def test_steps_inherit_mounted_keys_and_certificates():
    file = write("p.yaml", "steps: {a: {command: demo-data}}")
    controller = rendered(file)["Job"]
    controller["metadata"]["uid"] = "uid"
    key = {"name": "key", "secret": {"secretName": "gcs"}}
    claim = {"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("key", "disk")]
    pod_of(controller)["volumes"] += [key, claim]
    main_container(controller)["volumeMounts"] += mounts
    (job,) = step_jobs(make_plan(load_pipeline(file), OUT, read_task).steps["a"], "k", controller)
    assert pod_of(job)["volumes"][2:] == [key]
    assert main_container(job)["volumeMounts"][2:] == mounts[:1]
    assert "write secret:NAME" in refusal("render", file, "--out", OUT, "--mount", "gcs=/key")
    assert "in use" in refusal("render", file, "--out", OUT, "--mount", "secret:gcs=/tmp/")


@pytest.mark.parametrize(("limit", "quantity"), [(True, "1.5"), (4, "4"), (False, None)])
def test_a_cpu_limit(limit, quantity):
    (job,) = jobs_of({"command": "demo-data", "resources": {"cpus": 1.5, "cpu_limit": limit}})
    assert main_container(job)["resources"]["limits"].get("cpu") == quantity
    assert "cpu" in main_container(rendered("p.yaml")["Job"])["resources"]["limits"]


def test_only_the_shards_hold_gpus_and_they_are_told_so():
    options = {"model": "s3://b/model", "mono": "s3://b/mono.de"}
    step = {"command": "backtranslate", "options": options, "shards": 3, "resources": {"gpus": 2}}
    jobs = jobs_of(step | {"kubernetes": {"runtime_class": "nvidia"}})
    assert [variables(main_container(job))["PARATUNE_GPUS"] for job in jobs] == ["0", "2", "0"]
    assert "--prepare-shards" in main_container(jobs[0])["args"]
    assert len({job["metadata"]["name"] for job in jobs}) == 3
    assert pod_of(jobs[1])["runtimeClassName"] == "nvidia"


def test_a_training_on_several_nodes_keeps_its_key():
    step = {"command": "train", "options": CLEANING | {"max-steps": 9}}
    (job,) = jobs_of(step | {"resources": {"nodes": 3}})
    assert (job["spec"]["completions"], job["spec"]["parallelism"]) == (3, 3)
    assert variables(main_container(job))["POD_IP"] == {"fieldRef": {"fieldPath": "status.podIP"}}
    values = {"$(JOB_COMPLETION_INDEX)": "2", "$(POD_IP)": "10.0.0.9"}
    there = read_task([values.get(word, word) for word in main_container(job)["args"]])
    alone = read_task(main_container(jobs_of(step)[0])["args"])
    assert there.key_at(1, str) == alone.key_at(1, str)


def test_a_program_runs_in_its_own_image_and_gets_no_keys():
    step = {"run": ["awk", "{print $(NF)}", "in"], "inputs": {"in": "s3://b/in"}, "image": "awk:1"}
    step |= {"resources": {"gpus": 1}, "kubernetes": {"image": "a-default:1"}}
    (job,) = jobs_of(step, flags=["--mount", "secret:gcs=/key"])
    fetch, program, store = *pod_of(job)["initContainers"], main_container(job)
    assert (program["image"], program["command"]) == ("awk:1", ["awk", "{print $$(NF)}", "in"])
    assert "args" not in program and program["resources"]["limits"] == {"nvidia.com/gpu": "1"}
    assert not program["envFrom"] and "/key" not in json.dumps(program)
    for helper in (fetch, store):
        assert helper["image"].endswith("controller:7") and "/key" in json.dumps(helper)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"command": "demo-data", "resources": {"cpus": 2, "cpu_limit": 1}}, "below cpus"),
        ({"command": "demo-data", "resources": {"nodes": 2}}, "only train and finetune"),
        ({"run": ["cat", "a"], "inputs": "a"}, "pods cannot see a"),
    ],
)
def test_a_step_that_no_cluster_can_run_is_refused(step, message):
    file = write("p.yaml", json.dumps({"steps": {"step": step}}))
    assert message in refusal("render", file, "--out", OUT)


def test_the_manifests_name_this_versions_images():
    files = Path(__file__).parents[2].glob("k8s/**/*.yaml")
    lines = [line for file in files for line in file.read_text().splitlines() if " image: " in line]
    assert {line.rpartition(":")[2] for line in lines} == {__version__}
