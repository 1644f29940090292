"""Works out from a Job's pods why they failed or have not started, and how long to wait."""

import time
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from paratune.pipeline.kubernetes.names import COMMAND, INPUTS, Resource
from paratune.pipeline.record import now

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError")
_REJECTED = "Pod was rejected: "  # The kubelet's message for a pod that it will not start.
_OVERDUE = timedelta(seconds=30)  # A live node reports a pod's end sooner after its grace period.
_SILENT = timedelta(minutes=10)  # Kubernetes evicts after five, unless the pod tolerates it.
_BROKEN_SECONDS = 120  # This outlasts a brief outage of a registry.
_WORTH_A_REMARK_SECONDS = 10


class Obstacle(NamedTuple):
    """Says why a pod is not running.

    The kind is `room` if the cluster or the quota has no capacity for it now, `slow` if it is still
    starting, and `broken` if it has a fault that waiting will rarely mend.
    """

    kind: Literal["room", "slow", "broken"]
    description: str


def condition(resource: Resource, name: str, status: str = "True") -> Resource | None:
    conditions = resource.get("status", {}).get("conditions", [])
    return next((c for c in conditions if c["type"] == name and c["status"] == status), None)


def job_failure(job: Resource) -> Resource | None:
    """A Job gets `Failed` only once all its pods have ended. One on a dead node never does."""
    return condition(job, "Failed") or condition(job, "FailureTarget")


def has_succeeded(job: Resource) -> bool:
    return bool(condition(job, "Complete") or condition(job, "SuccessCriteriaMet"))


def phase(pod: Resource) -> str:
    return str(pod["status"].get("phase"))


def own_containers(pod: Resource) -> list[Resource]:
    """Returns the step's containers in the order in which they run, without injected sidecars."""
    first = (c for c in pod["spec"].get("initContainers", []) if c["name"] in (INPUTS, COMMAND))
    return [*first, pod["spec"]["containers"][0]]


def _current(pod: Resource) -> tuple[Resource, Resource]:
    """Returns the first container that has not succeeded, or else the last, and its state."""
    lists = (pod["status"].get(key, []) for key in ("initContainerStatuses", "containerStatuses"))
    states = {status["name"]: status.get("state", {}) for each in lists for status in each}
    found = [(container, states.get(container["name"], {})) for container in own_containers(pod)]
    return next((p for p in found if p[1].get("terminated", {}).get("exitCode") != 0), found[-1])


def _state(pod: Resource, name: str) -> Resource:
    return dict(_current(pod)[1].get(name, {}))


def exit_code(pod: Resource) -> int | None:
    return _state(pod, "terminated").get("exitCode")


def is_working(pod: Resource) -> bool:
    """A pod is still `Pending` while its init containers run, as a user's program does."""
    started = phase(pod) == "Running" or (phase(pod) == "Pending" and _state(pod, "running"))
    return bool(started) and not is_cut_off(pod)


def is_cut_off(pod: Resource) -> bool:
    """Tells whether the pod's node has stopped answering."""
    return bool(_silent_since(pod)) or is_lost(pod)


def is_lost(pod: Resource) -> bool:
    """Tells whether the pod's node is dead. Its Job would wait for ever for the pod to end."""
    deadline, silent = pod["metadata"].get("deletionTimestamp"), _silent_since(pod)
    overdue = deadline and now() - datetime.fromisoformat(deadline) > _OVERDUE
    ended = phase(pod) in ("Succeeded", "Failed")
    return not ended and bool(overdue or (silent and now() - silent > _SILENT))


def _silent_since(pod: Resource) -> datetime | None:
    # When a node stops reporting, Kubernetes changes its pods' Ready, and leaves ContainersReady.
    unready = condition(pod, "Ready", "False")
    if unready and phase(pod) == "Running" and condition(pod, "ContainersReady"):
        return datetime.fromisoformat(unready["lastTransitionTime"])
    return None


def obstacle(pod: Resource) -> Obstacle:
    if was_rejected(pod):
        why = pod["status"]["message"].removeprefix(_REJECTED).strip(" .")
        return Obstacle("room", f"the node {pod['spec']['nodeName']} refused its pod ({why})")
    if unscheduled := condition(pod, "PodScheduled", "False"):
        why = unscheduled.get("message", "").rstrip(".")
        return Obstacle("room", f"it is unschedulable ({why})")
    waiting = _state(pod, "waiting")
    detail = waiting.get("message") or waiting.get("reason")
    if waiting.get("reason") in _PULL_FAILURES:
        image = _current(pod)[0]["image"]
        return Obstacle("broken", f"the image pull of {image} failed ({detail})")
    if waiting.get("reason") in _START_FAILURES:
        return Obstacle("broken", f"its container cannot be created ({detail})")
    return Obstacle("slow", "its container has not started")


def was_rejected(pod: Resource) -> bool:
    """Tells whether a node refused the pod, as one under disk pressure does."""
    return bool(pod["status"].get("message", "").startswith(_REJECTED))


def outgrew_its_disk(pod: Resource) -> bool:
    """Tells whether the pod was evicted for filling its scratch space.

    Such a pod may exit as cleanly as a preempted one, so Kubernetes would replace it for ever.
    """
    blameless = condition(pod, "DisruptionTarget") or was_rejected(pod)
    return pod["status"].get("reason") == "Evicted" and not blameless


def shortage(pod: Resource) -> str | None:
    """Says what the pod's node lacked, if it evicted the running pod to make room."""
    if pod["status"].get("reason") == "Evicted" and condition(pod, "DisruptionTarget"):
        return str(pod["status"].get("message", "").strip(" ."))
    return None


def is_at_fault(pod: Resource) -> bool:
    """Tells whether the pod failed by itself, and was not just stopped from outside."""
    stopped = exit_code(pod) in (None, 0, 143) or condition(pod, "DisruptionTarget")
    return not stopped and not was_rejected(pod)


def cause(pod: Resource) -> str:
    if outgrew_its_disk(pod):
        return f"it was evicted ({pod['status'].get('message', '').strip(' .')}). Raise its scratch"
    ended = _state(pod, "terminated")
    if ended.get("reason") == "OOMKilled" or ended.get("exitCode") == 137:
        limit = _current(pod)[0]["resources"].get("limits", {}).get("memory", "none")
        certain = "" if ended.get("reason") == "OOMKilled" else "was killed, and most likely "
        return f"it {certain}ran out of memory (limit: {limit}). Raise its memory"
    if ended.get("reason") == "Error":
        return f"exit code {ended['exitCode']}"
    return str(ended.get("message") or pod["status"].get("message") or "its pod failed")


class Wait:
    """Keeps the time for which a step has been unable to work, and says when to give up."""

    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        self._since: dict[str, float] = {}  # The keys are the kinds of obstacle, and "any".

    def end(self) -> None:
        self._since.clear()

    def note(self, obstacle: Obstacle, others_work: bool) -> None:
        now = time.monotonic()
        if obstacle.kind == "room":  # A pod that gets room later has its whole time to start.
            self._since = {k: t for k, t in self._since.items() if k in ("any", "room")}
            if others_work:  # They may hold the capacity that this step needs.
                self._since["room"] = now
        self._since = {"any": now, obstacle.kind: now} | self._since

    def is_worth_a_remark(self) -> bool:
        return time.monotonic() - self._since["any"] >= _WORTH_A_REMARK_SECONDS

    def limit(self, obstacle: Obstacle) -> int:
        return min(self._timeout, _BROKEN_SECONDS) if obstacle.kind == "broken" else self._timeout

    def is_too_long(self, obstacle: Obstacle) -> bool:
        return time.monotonic() - self._since[obstacle.kind] >= self.limit(obstacle)
