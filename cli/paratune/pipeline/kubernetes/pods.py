"""Builds a step's pod from its own settings and from what it inherits from the controller."""

import math
from collections.abc import Iterable

from paratune.engines.devices.hardware import GPUS_VARIABLE
from paratune.pipeline.kubernetes.images import image_for
from paratune.pipeline.kubernetes.names import (
    COMMAND,
    INPUTS,
    PIPELINE_VOLUME,
    STEP_ACCOUNT,
    Resource,
    literal,
    main_container,
)
from paratune.pipeline.program import POD_FOLDER
from paratune.pipeline.schema import Resources
from paratune.pipeline.step import THREAD_VARIABLES, Step

# These stand in for the pod's index and address while the arguments are escaped.
INDEX, ADDRESS = "\0index", "\0address"
_GRACE_SECONDS = 120  # Training needs this time to upload its state when it is stopped.
_USER = 65532  # paratune's images run as this user.
_OWN_MOUNTS = {"scratch": "/tmp", "shared-memory": "/dev/shm"}
# Keys and certificates come in such volumes. A claim is left out, since it may serve one node only.
_INHERITED_VOLUMES = {"secret", "configMap", "projected", "csi", "hostPath"}
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


def command_pod(
    step: Step, arguments: list[str], controller: Resource, with_gpus: bool = True
) -> Resource:
    resources = step.fields.resources.model_copy(update={} if with_gpus else {"gpus": 0})
    container = _inheriting(_container(step, resources, controller), controller)
    container["args"] = _escaped(arguments)
    if resources.nodes > 1:
        container["env"].append(_POD_IP)
    return _pod(step, controller) | {"containers": [container]}


def program_pod(step: Step, controller: Resource) -> Resource:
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
    variables = {INDEX: "$(JOB_COMPLETION_INDEX)", ADDRESS: "$(POD_IP)"}
    return [variables.get(word) or literal(word) for word in words]


def _present(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
