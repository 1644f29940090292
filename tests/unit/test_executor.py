"""The controller meets the faults of a cloud, which a cluster of one node cannot produce."""

import json
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

import kubernetes_mock as pods
from paratune.commands.catalog import read_task
from paratune.errors import ParatuneError
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.kubernetes.api import Api
from paratune.pipeline.kubernetes.executor import KubernetesExecutor
from paratune.pipeline.kubernetes.names import Limits
from paratune.pipeline.plan import make_plan
from paratune.pipeline.record import Record, StepRecord
from paratune.storage.locate import locate
from paratune.storage.unfinished import PROGRESS
from support import paratune, write

DATA = {"command": "demo-data"}
CORPUS = {"data": "s3://b/data", "src-lang": "en", "tgt-lang": "de"}
TWO_NODES = {"command": "train", "options": CORPUS | {"max-steps": 9}, "resources": {"nodes": 2}}


@pytest.fixture
def cluster(monkeypatch):
    with pods.kubernetes_server() as cluster:
        cluster.clock = 0
        monkeypatch.setattr(time, "monotonic", lambda: cluster.clock)
        monkeypatch.setattr("urllib3.Retry.sleep", lambda *_: None)
        monkeypatch.setattr(
            "kubernetes.config.load_incluster_config", lambda own: setattr(own, "host", cluster.url)
        )
        monkeypatch.setattr("paratune.pipeline.kubernetes.api._NAMESPACE", Path("namespace"))
        Path("namespace").write_text("test")
        yield cluster


def start(cluster, **steps):
    """Returns a function that lets some seconds pass and polls, once the steps have their Jobs."""
    file = write("p.yaml", json.dumps({"steps": steps}))
    *_, controller = yaml.safe_load_all(paratune("render", file, "--out", "s3://b/run"))
    cluster.add_job(controller)
    executor = KubernetesExecutor(Api(), controller["metadata"]["name"], "out", Limits())
    for step in make_plan(load_pipeline(file), "s3://b/run", read_task).steps.values():
        executor.start(step, "key")

    def poll(seconds=1):
        cluster.clock += seconds
        return executor.poll()

    assert poll() == {}
    return poll, executor.remarks


def test_a_pod_that_a_node_refused_is_no_full_scratch_and_costs_no_retry(cluster):
    poll, remarks = start(cluster, step=DATA | {"kubernetes": {"retries": 0}})
    cluster.add_pod(pods.rejected())
    assert poll() == poll(20) == {}
    assert "node-1 refused its pod (The node had condition: [DiskPressure])" in remarks["step"]
    cluster.end_job("Failed", "BackoffLimitExceeded")
    assert poll() == poll() == {} and len(cluster.created) == 3
    cluster.end_job("Complete")
    assert poll() == {"step": None}


def test_a_node_that_refuses_every_pod_ends_the_step_after_the_timeout(cluster):
    poll, _ = start(cluster, step=DATA)
    for _ in range(20):
        cluster.add_pod(pods.rejected())
        cluster.end_job("Failed", "BackoffLimitExceeded")
        if ended := poll(100) or poll():
            break
    assert "refused its pod" in ended["step"].cause and cluster.clock > 1800


@pytest.mark.parametrize(("code", "reason"), [(2, "PodFailurePolicy"), (1, "BackoffLimitExceeded")])
def test_a_refused_pod_does_not_excuse_a_real_failure(cluster, code, reason):
    poll, _ = start(cluster, step=DATA | {"kubernetes": {"retries": 0 if code == 1 else 3}})
    cluster.add_pod(pods.rejected()), cluster.add_pod(pods.exited(code))
    cluster.end_job("Failed", reason)
    assert poll()["step"].cause.startswith(f"exit code {code}")


def test_a_pod_that_a_full_node_evicted_is_replaced_with_one_warning(cluster, monkeypatch):
    poll, _ = start(cluster, step=DATA)
    warn = Mock()
    monkeypatch.setattr("paratune.pipeline.kubernetes.executor.logger.warning", warn)
    cluster.add_pod(pods.evicted()), cluster.add_pod(pods.running())
    assert poll() == poll() == {} and warn.call_count == 1
    assert "The node was low on resource: ephemeral-storage" in warn.call_args.args


def test_a_pod_on_a_dead_node_is_named_and_then_replaced(cluster):
    poll, remarks = start(cluster, step=DATA)
    pod = cluster.add_pod(pods.cut_off())
    assert poll() == {} and remarks == {"step": "the node node-1 does not answer"}
    pod["metadata"]["deletionTimestamp"] = pods.ago(-100)  # It is within its grace period.
    assert poll() == poll() == {} and len(cluster.created) == 2
    pod["metadata"]["deletionTimestamp"] = pods.ago(100)
    assert poll() == poll() == {} and len(cluster.created) == 3
    cluster.add_pod(pods.running())
    assert poll(100) == poll() == remarks == {} and len(cluster.created) == 3


def test_a_dead_node_does_not_stop_the_other_shards(cluster):
    poll, _ = start(cluster, step={"command": "clean", "options": CORPUS, "shards": 2})
    cluster.add_pod(pods.cut_off())["metadata"]["deletionTimestamp"] = pods.ago(100)
    other = cluster.add_pod(pods.running())
    assert poll() == poll() == {} and len(cluster.created) == 2
    other["status"] = {"phase": "Succeeded"}
    assert poll() == poll() == {} and len(cluster.created) == 3


def test_a_failure_is_seen_while_a_dead_node_keeps_the_job_from_ending(cluster):
    poll, _ = start(cluster, step={"command": "clean", "options": CORPUS, "shards": 2})
    cluster.add_pod(pods.cut_off()), cluster.add_pod(pods.exited(2))
    cluster.end_job("FailureTarget", "PodFailurePolicy")
    assert poll()["step"].cause.startswith("exit code 2")


def test_the_controller_sits_out_errors_of_the_api_until_the_timeout(cluster):
    poll, remarks = start(cluster, first=DATA, second=DATA)
    cluster.end_job("Complete")
    cluster.errors = 2
    assert poll() == {"second": None}
    cluster.errors = 1000
    assert poll(1000) == {} and "500: etcdserver: leader changed" in remarks["first"]
    with pytest.raises(ParatuneError, match="leader changed"):
        poll(1000)


def test_a_pod_that_waited_long_for_room_has_its_whole_time_to_start(cluster):
    poll, _ = start(cluster, first=DATA, second=DATA)
    cluster.add_pod(pods.running(), cluster.created[1])
    pod = cluster.add_pod({"phase": "Pending"})
    for status in ({"phase": "Pending"}, pods.unschedulable(), {"phase": "Pending"}):
        pod["status"] = status
        assert poll(1000) == {}


def test_a_training_with_half_of_its_nodes_is_waiting_and_lets_no_other_begin(cluster):
    poll, remarks = start(cluster, first=TWO_NODES, second=TWO_NODES)
    cluster.add_pod(pods.running()), cluster.add_pod(pods.unschedulable())
    assert poll() == poll(20) == {} and len(cluster.created) == 2
    assert "unschedulable" in remarks["first"] and "first is still gathering" in remarks["second"]
    assert "unschedulable" in poll(1800)["first"].cause
    assert len(cluster.created) == 3


def test_a_running_program_is_at_work_though_its_pod_is_pending(cluster):
    poll, remarks = start(cluster, step={"run": ["sort"], "image": "mine:1"})
    fetched = pods.container("inputs", terminated={"exitCode": 0})
    statuses = [*fetched, *pods.container("command", running={"startedAt": pods.ago(0)})]
    cluster.add_pod({"phase": "Pending", "initContainerStatuses": statuses})
    assert poll() == poll(5000) == remarks == {}
    statuses[1]["state"] = {"waiting": {"reason": "ErrImagePull"}}
    assert poll() == {} and "image pull of mine:1 failed" in poll(200)["step"].cause


def test_the_status_says_why_a_step_with_progress_is_stuck():
    stuck = StepRecord(command="", needs=[], state="running", remark="the node does not answer")
    Record(steps={"model": stuck}).save(locate("run"))
    progress = {"activity": "training step", "done": 74, "total": 99}
    (locate("run/model") / PROGRESS / "all.json").write(json.dumps(progress).encode())
    assert "training step 74/99; the node does not answer" in paratune("status", "run")
