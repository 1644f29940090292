"""Builds a step's Jobs and pods from the controller's own, so one overlay configures them all."""

import copy
import math
import re
from collections.abc import Iterable

from paratune.engines.devices.hardware import GPUS_VARIABLE
from paratune.errors import InputError
from paratune.metrics.table import METRICS
from paratune.pipeline.kubernetes.names import (
    APP,
    COMMAND,
    CONTROLLER,
    INPUTS,
    PIPELINE_VOLUME,
    STEP,
    STEP_ACCOUNT,
    Resource,
    literal,
    main_container,
    slug,
    unique_name,
)
from paratune.pipeline.program import POD_FOLDER
from paratune.pipeline.schema import PROGRAM, Resources
from paratune.pipeline.step import PREPARE, THREAD_VARIABLES, Step

# These stand in for the pod's index and address while the arguments are escaped.
_INDEX, _ADDRESS = "\0index", "\0address"
_GRACE_SECONDS = 120  # Training needs this time to upload its state when it is stopped.
_USER = 65532  # paratune's images run as this user.
_OWN_MOUNTS = {"scratch": "/tmp", "shared-memory": "/dev/shm"}
# Keys and certificates come in such volumes. A claim is left out, since it may serve one node only.
_INHERITED_VOLUMES = {"secret", "configMap", "projected", "csi", "hostPath"}
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
_CONTROLLER = "paratune-controller"
_WITH_TORCH = ("clean", "backtranslate", "train", "finetune", "decode", "rerank")
# This finds `comet` in comet:MODEL, and also in NAME=comet:MODEL.
_PREFIX = re.compile(r"(?:[^=:]+=)?([\w-]+):.")


def step_jobs(step: Step, key: str, controller: Resource) -> list[Resource]:
    """Returns the Jobs to run in turn. Shards are an Indexed Job, and another Job merges them."""
    fields, owner, nodes = step.fields, controller["metadata"], step.fields.resources.nodes

    def job(role: str, pod: Resource) -> Resource:
        identity = [owner["uid"], step.name, key, fields.shards, nodes, role]
        name = unique_name(f"{owner['name'][:20]}-{step.name}-{role}", identity)
        return _job(name, step, pod, controller)

    def command(role: str, arguments: list[str], with_gpus: bool = True) -> Resource:
        return job(role, _command_pod(step, arguments, controller, with_gpus))

    if fields.command == PROGRAM:
        program = job("", _program_pod(step, controller))
        shown = {"kubectl.kubernetes.io/default-container": COMMAND}  # For `kubectl logs`.
        program["spec"]["template"]["metadata"]["annotations"] = shown
        return [program]
    if nodes > 1:
        training = _indexed(command("nodes", step.node_arguments(_INDEX, _ADDRESS)), nodes, nodes)
        training["spec"]["successPolicy"] = {"rules": [{"succeededIndexes": "0"}]}  # It publishes.
        return [training]
    if fields.shards == 1:
        return [command("", step.arguments())]
    at_once = min(fields.shards, fields.kubernetes.parallel_shards or fields.shards)
    shards = _indexed(command("shards", step.arguments(_INDEX)), fields.shards, at_once)
    # Preparing the shards and merging them load no model, so they hold no GPU.
    prepare = command("prepare", step.arguments(extra=[PREPARE]), with_gpus=False)
    merge = command("", step.arguments(), with_gpus=False)
    return [prepare, shards, merge] if step.prepares_shards else [shards, merge]


def _indexed(job: Resource, completions: int, parallelism: int) -> Resource:
    job["spec"] |= {
        "completionMode": "Indexed",
        "completions": completions,
        "parallelism": parallelism,
        "backoffLimitPerIndex": job["spec"].pop("backoffLimit"),
        "maxFailedIndexes": 0,
    }
    return job


def _job(name: str, step: Step, pod: Resource, controller: Resource) -> Resource:
    owner, placement = controller["metadata"], step.fields.kubernetes
    labels = {**placement.labels, APP: "paratune", CONTROLLER: owner["uid"], STEP: slug(step.name)}
    kind = {"apiVersion": "batch/v1", "kind": "Job"}
    parent = {**kind, "name": owner["name"], "uid": owner["uid"]}
    return {
        **kind,
        "metadata": {"name": name, "labels": labels, "ownerReferences": [parent]},
        "spec": {
            "backoffLimit": placement.retries,
            "podFailurePolicy": copy.deepcopy(controller["spec"]["podFailurePolicy"]),
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _command_pod(
    step: Step, arguments: list[str], controller: Resource, with_gpus: bool
) -> Resource:
    resources = step.fields.resources.model_copy(update={} if with_gpus else {"gpus": 0})
    container = _inheriting(_container(step, resources, controller), controller)
    container["args"] = _escaped(arguments)
    if resources.nodes > 1:
        container["env"].append(_POD_IP)
    return _pod(step, controller) | {"containers": [container]}


def _program_pod(step: Step, controller: Resource) -> Resource:
    """Runs a user's program between two containers that fetch its inputs and store its outputs.

    So its image needs no paratune, and the program gets none of the bucket's keys.
    """
    pod = _pod(step, controller)
    program: Resource = _container(step, step.fields.resources, controller) | {
        "name": COMMAND,
        "command": _escaped(step.positional()),
        "workingDir": str(POD_FOLDER),
    }
    program["env"].append({"name": "HOME", "value": "/tmp"})
    return pod | {
        # Most images default to root, and the three containers must own the same files.
        "securityContext": {"runAsUser": _USER} | pod["securityContext"],
        # As process 1, a program would ignore SIGTERM unless it had a handler for it.
        "shareProcessNamespace": True,
        "initContainers": [_helper(step, "inputs", controller) | {"name": INPUTS}, program],
        "containers": [_helper(step, "outputs", controller)],
    }


def _helper(step: Step, stage: str, controller: Resource) -> Resource:
    own = {key: main_container(controller)[key] for key in ("image", "resources")}
    container = _container(step, Resources(), controller) | own
    container["args"] = _escaped(step.arguments(extra=["--stage", stage]))
    return _inheriting(container, controller)


def _pod(step: Step, controller: Resource) -> Resource:
    placement, inherited = step.fields.kubernetes, controller["spec"]["template"]["spec"]
    secrets = [secret["name"] for secret in inherited.get("imagePullSecrets", [])]
    account = controller["metadata"].get("annotations", {}).get(STEP_ACCOUNT, "default")
    return {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": inherited.get("securityContext", {}),
        "serviceAccountName": placement.service_account or account,
        "imagePullSecrets": [{"name": n} for n in dict.fromkeys(secrets + placement.pull_secrets)],
        "nodeSelector": placement.node_selector,
        "tolerations": [each.model_dump(exclude_none=True) for each in placement.tolerations],
        **_present(runtimeClassName=placement.runtime_class or inherited.get("runtimeClassName")),
        "volumes": [
            {"name": "scratch", "emptyDir": _present(sizeLimit=step.fields.resources.scratch)},
            # The default /dev/shm of 64 MiB is too small for processes that share tensors.
            {"name": "shared-memory", "emptyDir": {"medium": "Memory"}},
            *_inherited_volumes(controller),
        ],
    }


def _container(step: Step, resources: Resources, controller: Resource) -> Resource:
    inherited = main_container(controller)
    # torch would otherwise start a thread for each core of the node.
    variables = dict.fromkeys(THREAD_VARIABLES, math.ceil(resources.cpus))
    variables[GPUS_VARIABLE] = resources.gpus
    kept = ("name", "command", "imagePullPolicy", "securityContext")
    return {key: inherited[key] for key in kept if key in inherited} | {
        "image": image_for(step, inherited["image"]),
        "env": [{"name": name, "value": str(value)} for name, value in variables.items()],
        "envFrom": [{"secretRef": {"name": name}} for name in step.fields.kubernetes.secrets],
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in _OWN_MOUNTS.items()],
        "resources": _requirements(resources),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _requirements(resources: Resources) -> Resource:
    limits = _present(memory=resources.memory, **{"nvidia.com/gpu": str(resources.gpus or "")})
    requests = _present(cpu=f"{resources.cpus:g}", **{"ephemeral-storage": resources.scratch})
    cpus = resources.cpus if resources.cpu_limit is True else resources.cpu_limit
    return {
        "requests": requests | limits,
        "limits": limits | ({"cpu": f"{cpus:g}"} if cpus else {}),
    }


def _inheriting(container: Resource, controller: Resource) -> Resource:
    """Adds the controller's environment and mounted files, which hold the bucket's keys."""
    inherited = main_container(controller)
    volumes = {volume["name"] for volume in _inherited_volumes(controller)}
    mounts = [mount for mount in inherited.get("volumeMounts", []) if mount["name"] in volumes]
    return container | {
        "env": [*container["env"], *inherited.get("env", [])],
        "envFrom": [*inherited.get("envFrom", []), *container["envFrom"]],
        "volumeMounts": [*container["volumeMounts"], *mounts],
    }


def _inherited_volumes(controller: Resource) -> list[Resource]:
    mounted = {mount["name"] for mount in main_container(controller).get("volumeMounts", [])}
    mounted -= {PIPELINE_VOLUME, *_OWN_MOUNTS}
    volumes = controller["spec"]["template"]["spec"].get("volumes", [])
    return [v for v in volumes if v["name"] in mounted and not _INHERITED_VOLUMES.isdisjoint(v)]


def _escaped(words: Iterable[str]) -> list[str]:
    variables = {_INDEX: "$(JOB_COMPLETION_INDEX)", _ADDRESS: "$(POD_IP)"}
    return [variables.get(word) or literal(word) for word in words]


def _present(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}


def image_for(step: Step, controller_image: str) -> str:
    """Unless the step names its own image, this has the controller's registry and tag."""
    if own := step.fields.options.get("image") or step.fields.kubernetes.image:
        return str(own)
    if (target := _target(step)) == "controller":
        return controller_image
    before, found, after = controller_image.rpartition(_CONTROLLER)
    if not found or "@" in after:
        raise InputError(
            f"Step {step.name}: its image cannot be told from {controller_image}. Name that one "
            f"REGISTRY/{_CONTROLLER}:TAG, or give the step a kubernetes.image."
        )
    return f"{before}paratune-{target}{after}"


def _target(step: Step) -> str:
    """Returns the Dockerfile's target that has all the libraries which the step needs."""
    if step.fields.command == PROGRAM:
        return "controller"
    command, learned = step.fields.command.split()[0], _learned_metric(step)
    if command == "distil":  # It has no image of its own, and runs the same models.
        command = "rerank"
    if command not in _WITH_TORCH:
        if learned:
            return "rerank"  # Any image with torch would do.
        return "score" if command == "score" else "controller"
    if step.fields.options.get("engine") != "marian":
        return command
    if learned:
        raise InputError(
            f"Step {step.name}: Marian's image has no torch, which the metric {learned} needs. "
            "Choose another engine, or give the step a kubernetes.image that has both."
        )
    return "marian"


def _learned_metric(step: Step) -> str | None:
    """Returns the first metric with a network that any of the step's options names."""
    prefixes = (found[1] for found in map(_PREFIX.match, step.arguments()) if found)
    rows = {prefix: METRICS.load(prefix) for prefix in prefixes if prefix in METRICS}
    return next((name for name, row in rows.items() if row.takes_model and row.loads_network), None)
