"""Runs steps as Jobs. A Job is named after its step, so a restarted controller finds it again."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from paratune.errors import InputError
from paratune.pipeline.kubernetes import diagnosis
from paratune.pipeline.kubernetes.api import Api, Outage, Refusal
from paratune.pipeline.kubernetes.diagnosis import Obstacle, Wait, is_working, phase
from paratune.pipeline.kubernetes.jobs import step_jobs
from paratune.pipeline.kubernetes.names import CONTROLLER, JOB_UID, RUN, Limits, Resource
from paratune.pipeline.plan import LOGS
from paratune.pipeline.runner import Failure
from paratune.pipeline.step import Step
from paratune.storage.locate import locate

logger = logging.getLogger(__name__)
_RENEWAL_SECONDS = 30  # A node that refuses pods gets this long to recover or to be tainted.


@dataclass
class _Work:
    step: str
    nodes: int
    jobs: list[Resource]
    wait: Wait
    renewed: float = -math.inf  # This is when a Job of the step was last deleted to start anew.
    evicted: set[str] = field(default_factory=set)  # The log has named these pods.


class KubernetesExecutor:
    poll_seconds = 1.0

    def __init__(self, api: Api, own_job: str, out: str, limits: Limits) -> None:
        self._api, self._logs, self._limits = api, locate(out) / LOGS, limits
        self._jobs, self._pods = api.jobs(), list[Resource]()
        if own_job not in self._jobs:
            raise InputError(f"The controller cannot find its Job {own_job}. Has it lost a label?")
        self._controller = self._jobs[own_job]
        self._work: dict[str, _Work] = {}
        self._answered = time.monotonic()
        self.remarks: dict[str, str] = {}
        self._replace_earlier_controllers()

    def launched(self) -> datetime:
        """Returns when the controller's Job was created, which is the same for all of its pods."""
        return datetime.fromisoformat(self._controller["metadata"]["creationTimestamp"])

    def start(self, step: Step, key: str) -> bool:
        jobs = step_jobs(step, key, self._controller)
        if _name(jobs[0]) in self._jobs:
            logger.info("%s: adopted its Job", step.name)
        elif self._busy() >= self._limits.max_jobs:
            return False
        wait = Wait(self._limits.start_timeout)
        self._work[step.name] = _Work(step.name, step.fields.resources.nodes, jobs, wait)
        return True

    def poll(self) -> dict[str, Failure | None]:
        """The steps work on without the API, so the controller sits out an outage of it."""
        ended: dict[str, Failure | None] = {}
        try:
            self._jobs, self._pods = self._api.jobs(), self._api.pods()
            for name, work in list(self._work.items()):
                self.remarks.pop(name, None)
                job = next((job for job in work.jobs if not self._is_complete(_name(job))), None)
                failure = self._advance(work, job) if job else None
                if failure or not job:
                    self._finish(work, failure)
                    ended[name] = failure
            self._answered = time.monotonic()
        except Outage as outage:
            if time.monotonic() - self._answered >= self._limits.start_timeout:
                raise
            self.remarks.update(dict.fromkeys(self._work, str(outage)))
        return ended

    def close(self) -> None:
        """Leaves running Jobs for the next pod of this controller to adopt.

        Kubernetes deletes them if the controller's own Job is deleted.
        """
        for name in filter(self._is_complete, self._untracked_jobs()):
            with suppress(Outage):
                self._api.delete_job(name)

    def _replace_earlier_controllers(self) -> None:
        """Deletes older controllers that write the same folder, such as a changed pipeline's."""
        own = self._controller["metadata"]
        for name, job in self._jobs.items():
            other = job["metadata"]
            same_folder = RUN in own["labels"] and other["labels"].get(RUN) == own["labels"][RUN]
            is_older = (other["creationTimestamp"], name) < (own["creationTimestamp"], own["name"])
            if same_folder and is_older:
                logger.info("Replacing the controller %s", name)
                self._api.delete_job(name)

    def _untracked_jobs(self) -> list[str]:
        """Returns the Jobs that an earlier pod of this controller left, and no step has adopted."""
        uid = self._controller["metadata"]["uid"]
        tracked = {_name(job) for work in self._work.values() for job in work.jobs}
        own = (j for j in self._jobs.values() if j["metadata"]["labels"].get(CONTROLLER) == uid)
        return [name for name in map(_name, own) if name not in tracked]

    def _busy(self) -> int:
        others = (self._jobs[name]["status"].get("active") for name in self._untracked_jobs())
        return len(self._work) + sum(map(bool, others))

    def _is_complete(self, name: str) -> bool:
        return diagnosis.has_succeeded(self._jobs.get(name, {}))

    def _pods_of(self, job: Resource) -> list[Resource]:
        """Returns the pods of the cluster's Job that has this one's name, oldest first."""
        if _name(job) not in self._jobs:
            return []
        uid = self._jobs[_name(job)]["metadata"]["uid"]
        pods = (pod for pod in self._pods if pod["metadata"]["labels"].get(JOB_UID) == uid)
        return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def _advance(self, work: _Work, wanted: Resource) -> Failure | None:
        if not (job := self._jobs.get(_name(wanted))):
            return self._create(work, wanted)
        pods = self._pods_of(job)
        _warn_of_evictions(work, pods)
        if evicted := next(filter(diagnosis.outgrew_its_disk, pods), None):
            return self._failure(evicted)
        if failed := diagnosis.job_failure(job):
            return self._after_failure(work, job, failed)
        if job["spec"].get("suspend"):
            self.remarks[work.step] = "its Job is suspended, as it is in a queue"
        elif cut_off := [pod for pod in pods if diagnosis.is_cut_off(pod)]:
            self._leave_dead_node(work, job, cut_off)
        elif not self._is_under_way(work, job):
            obstacle = self._obstacle(job, pods)
            return self._wait(work, obstacle) if obstacle else None
        work.wait.end()
        return None

    def _create(self, work: _Work, job: Resource) -> Failure | None:
        if work.nodes > 1 and (other := self._gathering_step()):
            # Otherwise each of the two could hold some of the nodes, and wait for the rest.
            self.remarks[work.step] = f"{other} is still gathering its nodes"
            return None
        try:
            self._api.create_job(job)
        except Refusal as refusal:
            if refusal.status in (400, 422):
                return Failure(str(refusal), 2)
            return self._wait(work, _refused(str(refusal)))
        except Outage as outage:  # An admission webhook that is down gives a 500 too.
            return self._wait(work, Obstacle("slow", str(outage)))
        if work.nodes > 1:  # The next such step must see this Job.
            self._jobs = self._api.jobs()
        return None

    def _gathering_step(self) -> str | None:
        """Returns a step of several nodes whose Job does not have all of its pods at work."""
        for work in self._work.values():
            job = self._jobs.get(_name(work.jobs[0]))
            if job and not self._is_under_way(work, job) and work.nodes > 1:
                return work.step
        return None

    def _is_under_way(self, work: _Work, job: Resource) -> bool:
        """One shard makes progress alone, but a training needs all of its nodes."""
        return sum(map(is_working, self._pods_of(job))) >= work.nodes

    def _after_failure(self, work: _Work, job: Resource, failed: Resource) -> Failure | None:
        pods = self._pods_of(job)
        # Once one shard has failed, Kubernetes stops the others. They are not the cause.
        culprits = [pod for pod in pods if diagnosis.is_at_fault(pod)]
        rejected = [pod for pod in pods if diagnosis.was_rejected(pod)]
        retries = job["spec"].get("backoffLimitPerIndex", job["spec"].get("backoffLimit"))
        # Kubernetes spends a retry on a pod that a node refused, though the step has not run.
        if rejected and len(culprits) <= retries and failed.get("reason") != "PodFailurePolicy":
            obstacle = diagnosis.obstacle(rejected[-1])
            if not (failure := self._wait(work, obstacle)):
                self._renew(work, job, obstacle.description)
            return failure
        return self._failure(culprits[-1]) if culprits else Failure(failed["message"], 2)

    def _leave_dead_node(self, work: _Work, job: Resource, cut_off: list[Resource]) -> None:
        silence = f"the node {cut_off[0]['spec']['nodeName']} does not answer"
        self.remarks[work.step] = silence
        # A new Job would stop the other shards too, so those that work may finish first.
        if any(map(diagnosis.is_lost, cut_off)) and not self._is_under_way(work, job):
            self._renew(work, job, silence)

    def _renew(self, work: _Work, job: Resource, reason: str) -> None:
        """Deletes the Job, so that the next poll creates it again. The step resumes its work."""
        if time.monotonic() - work.renewed >= _RENEWAL_SECONDS:
            logger.info("%s: starting its Job anew, since %s", work.step, reason)
            self._api.delete_job(_name(job))
            work.renewed = time.monotonic()

    def _obstacle(self, job: Resource, pods: list[Resource]) -> Obstacle | None:
        if pending := [pod for pod in pods if phase(pod) == "Pending" and not is_working(pod)]:
            return diagnosis.obstacle(pending[0])
        if pods and diagnosis.was_rejected(pods[-1]):
            return diagnosis.obstacle(pods[-1])
        warnings = [text for text in self._api.warnings(job) if text.startswith("Error creating")]
        return _refused(warnings[-1]) if warnings else None

    def _wait(self, work: _Work, obstacle: Obstacle) -> Failure | None:
        own = [pod for job in work.jobs for pod in self._pods_of(job)]
        others = (p for p in self._pods if CONTROLLER in p["metadata"]["labels"] and p not in own)
        work.wait.note(obstacle, others_work=any(map(is_working, others)))
        if work.wait.is_worth_a_remark():
            self.remarks[work.step] = obstacle.description
        if not work.wait.is_too_long(obstacle):
            return None
        limit = work.wait.limit(obstacle)
        return Failure(f"{obstacle.description}. It waited {limit} s (--start-timeout)", 2)

    def _failure(self, pod: Resource) -> Failure:
        # The step has had its retries, so 2 tells Kubernetes not to retry the controller.
        code = 3 if diagnosis.exit_code(pod) == 3 else 2
        return Failure(f"{diagnosis.cause(pod)}. Its pod is {_name(pod)}", code, self._log(pod))

    def _log(self, pod: Resource) -> str:
        containers = [] if diagnosis.is_cut_off(pod) else diagnosis.own_containers(pod)
        return "".join(self._api.log(pod, container["name"]) for container in containers)

    def _finish(self, work: _Work, failure: Failure | None) -> None:
        """Saves the step's log in the bucket, and deletes its Jobs except for one that failed."""
        pods = [pod for job in work.jobs for pod in self._pods_of(job)]
        log = "".join(f"# pod {_name(pod)}\n{self._log(pod)}" for pod in pods)
        (self._logs / f"{work.step}.log").write(log.encode())
        for name in map(_name, work.jobs):
            if not (failure and diagnosis.job_failure(self._jobs.get(name, {}))):
                with suppress(Outage):  # The Job then goes with the controller's.
                    self._api.delete_job(name)
                    self._jobs.pop(name, None)
        del self._work[work.step]
        self.remarks.pop(work.step, None)


def _warn_of_evictions(work: _Work, pods: list[Resource]) -> None:
    """Such a pod costs no retry, so a step that itself fills its node never ends."""
    for pod in pods:
        if (why := diagnosis.shortage(pod)) and _name(pod) not in work.evicted:
            work.evicted.add(_name(pod))
            logger.warning(
                "%s: the node %s evicted its pod (%s). If it recurs, raise its scratch or memory.",
                work.step, pod["spec"]["nodeName"], why,
            )  # fmt: skip


def _name(resource: Resource) -> str:
    return str(resource["metadata"]["name"])


def _refused(message: str) -> Obstacle:
    is_full = "exceeded quota" in message
    return Obstacle("room" if is_full else "broken", f"it was refused ({message})")
