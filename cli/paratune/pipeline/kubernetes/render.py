"""Fills in the manifests of `k8s/base` for one pipeline and one output folder."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.pipeline.kubernetes.jobs import image_for
from paratune.pipeline.kubernetes.names import (
    PIPELINE_VOLUME,
    RUN,
    STEP_ACCOUNT,
    Limits,
    Resource,
    literal,
    main_container,
    unique_name,
)
from paratune.pipeline.plan import Plan
from paratune.pipeline.schema import PipelineFile
from paratune.storage.locate import locate

_BASE = Path(__file__).parent / "base"
_MOUNT, _FILE = "/pipeline", "pipeline.yaml"
_MOUNTED = re.compile(r"(secret|configmap):([a-z0-9.-]+)=(/.+)")


@dataclass(frozen=True)
class Launch:
    image: str | None = None  # This is the controller's. The steps' images are named after it.
    secret: str | None = None  # This Secret holds the bucket's keys.
    namespace: str | None = None
    service_account: str | None = None  # It must exist already, and may have a cloud identity.
    limits: Limits = field(default_factory=Limits)
    recomputed: tuple[str, ...] = ()  # Steps that match these patterns are computed again.
    mounts: tuple[str, ...] = ()  # Each is secret:NAME=FOLDER or configmap:NAME=FOLDER.


def require_bucket(plan: Plan) -> None:
    """Refuses local paths, since pods share no disk with the user or with each other."""
    if "://" not in plan.out:
        raise InputError(f"--out {plan.out}: on Kubernetes this is a URL, such as s3://BUCKET/run.")
    for name, task in plan.tasks.items():
        paths = (side for item in task.inputs() for p in item.paths() for side in p.split("::"))
        for path in (path for path in paths if not Model(path).hub_name()):
            if "://" not in path:
                raise InputError(f"Step {name}: pods cannot see {path}. Put it in a bucket.")
            locate(path)  # This refuses a URL with credentials in it.


def render(pipeline: PipelineFile, plan: Plan, launch: Launch) -> str:
    require_bucket(plan)
    plan.recomputing(launch.recomputed)  # This refuses a pattern that matches no step.
    account, role, binding, job = (
        resource
        for name in ("access.yaml", "controller.yaml")
        for resource in yaml.safe_load_all((_BASE / name).read_bytes())
    )
    name = unique_name(f"paratune-{locate(plan.out).name}"[:30], plan.out)
    # JSON is valid YAML and quotes every string, so none can be read as a number or a boolean.
    content = json.dumps(pipeline.model_dump(exclude_defaults=True), indent=1, ensure_ascii=False)
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}, "data": {_FILE: content}}
    binding["roleRef"]["name"] = name
    binding["subjects"][0]["name"] = launch.service_account or name
    _configure(job, name, plan, launch)
    resources: list[Resource] = [role, binding, config, job]
    if not launch.service_account:
        resources.insert(0, account)
    for resource in resources:
        resource["metadata"]["name"] = name
        resource["metadata"].setdefault("labels", {})[RUN] = name
        if launch.namespace:
            resource["metadata"]["namespace"] = launch.namespace
    # A Job cannot be changed, so a changed pipeline needs a new one, which replaces the old.
    job["metadata"]["name"] = unique_name(name, [content, job])
    return yaml.dump_all(resources, Dumper=_Dumper, sort_keys=False, width=1000)


def _configure(job: Resource, name: str, plan: Plan, launch: Launch) -> None:
    pod, container, limits = job["spec"]["template"]["spec"], main_container(job), launch.limits
    container["image"] = launch.image or container["image"]
    for step in plan.steps.values():
        image_for(step, container["image"])  # This refuses a step for which no image fits.
    container["args"] += [
        f"{_MOUNT}/{_FILE}",
        f"--out={literal(plan.out)}",
        f"--max-jobs={limits.max_jobs}",
        f"--start-timeout={limits.start_timeout}",
        *(f"--recompute-step={literal(pattern)}" for pattern in launch.recomputed),
    ]
    container["env"] += [{"name": k, "value": literal(v)} for k, v in plan.environment.items()]
    _grant_access(job, launch)
    _mount(job, {"name": PIPELINE_VOLUME, "configMap": {"name": name}}, _MOUNT)
    pod["serviceAccountName"] = launch.service_account or name
    secrets = {s for step in plan.steps.values() for s in step.fields.kubernetes.pull_secrets}
    if secrets:
        pod["imagePullSecrets"] = [{"name": secret} for secret in sorted(secrets)]


def _grant_access(job: Resource, launch: Launch) -> None:
    """Gives the controller its keys and certificates, which the steps then inherit."""
    keys = main_container(job)["envFrom"][0]["secretRef"]
    if launch.secret:
        keys["name"] = launch.secret
    elif launch.service_account:  # A cloud identity needs no keys.
        keys["optional"] = True
    if launch.service_account:
        job["metadata"]["annotations"] = {STEP_ACCOUNT: launch.service_account}
    for number, text in enumerate(launch.mounts):
        if not (found := _MOUNTED.fullmatch(text)):
            raise InputError(
                f"--mount {text}: write secret:NAME=/FOLDER or configmap:NAME=/FOLDER."
            )
        kind, name, folder = found.groups()
        sources = {
            "secret": {"secret": {"secretName": name}},
            "configmap": {"configMap": {"name": name}},
        }
        _mount(job, {"name": f"mount-{number}", **sources[kind]}, folder.rstrip("/"))


def _mount(job: Resource, volume: Resource, folder: str) -> None:
    mounts = main_container(job)["volumeMounts"]
    if folder in (mount["mountPath"] for mount in mounts):
        raise InputError(f"--mount: {folder} is in use. Choose another folder.")
    mounts.append({"name": volume["name"], "mountPath": folder, "readOnly": True})
    job["spec"]["template"]["spec"]["volumes"].append(volume)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes words such as 1e3 and y, which kubectl would read as a number or a boolean."""
        plain = len(data) > 1 and data[0].isalpha()
        style = "|" if "\n" in data else None if plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
