import os
from typing import Annotated

from paratune.commands.catalog import read_task
from paratune.commands.groups import Group
from paratune.commands.options import count, option
from paratune.commands.printing import print_lines
from paratune.commands.run import (
    Pipeline,
    Recomputed,
    Settings,
    UseAnyFolder,
    checked_plan,
    execute,
)
from paratune.errors import InputError
from paratune.pipeline.kubernetes.names import Limits


def _limits(
    max_jobs: Annotated[int, count("How many steps may run at once.")] = Limits.max_jobs,
    start_timeout: Annotated[
        int, option("SECONDS", "How long to wait for a step's pod to start.", min=1)
    ] = Limits.start_timeout,
) -> Limits:
    return Limits(max_jobs, start_timeout)


Bucket = Annotated[str, option("URL", "A folder in a bucket. Each step gets a subfolder.")]
JobLimits = Annotated[Limits, Group(_limits, "Limits")]


def render(
    pipeline: Pipeline,
    out: Bucket,
    limits: JobLimits,
    recomputed: Recomputed,
    settings: Settings = None,
    image: Annotated[
        str | None,
        option(
            "NAME", "REGISTRY/paratune-controller:TAG. The steps use the same registry and tag."
        ),
    ] = None,
    secret: Annotated[
        str | None,
        option("NAME", "The Secret with the bucket's keys.  [default: paratune-storage]"),
    ] = None,
    namespace: Annotated[
        str | None, option("NAME", "By default, kubectl chooses the namespace.")
    ] = None,
    service_account: Annotated[
        str | None,
        option(
            "NAME", "Run all pods as this existing service account. The Secret is then optional."
        ),
    ] = None,
    mount: Annotated[
        list[str] | None,
        option("KIND:NAME=FOLDER", "Mount a secret or configmap, such as a key file, in all pods."),
    ] = None,
) -> None:
    """Print the Kubernetes manifests that run a pipeline.

    \b
    paratune render demo --out s3://bucket/demo | kubectl apply -f -
    """
    from paratune.pipeline.files import load_pipeline
    from paratune.pipeline.kubernetes import render as rendering
    from paratune.pipeline.plan import make_plan

    file = load_pipeline(pipeline, settings or ())
    launch = rendering.Launch(
        image, secret, namespace, service_account, limits, recomputed, tuple(mount or ())
    )
    print_lines([rendering.render(file, make_plan(file, out, read_task), launch).rstrip()])


def controller(
    pipeline: Pipeline,
    out: Bucket,
    limits: JobLimits,
    recomputed: Recomputed,
    settings: Settings = None,
    force: UseAnyFolder = False,
) -> None:
    """Run a pipeline's steps as Jobs, from inside a cluster.

    The Job that `render` prints runs this, as does the one in k8s/base.

    \b
    paratune controller demo --out s3://bucket/demo
    """
    if not (own_job := os.environ.get("PARATUNE_JOB")):
        raise InputError(
            "This runs inside a cluster. Use `paratune render ... | kubectl apply -f -`."
        )
    from paratune.pipeline.kubernetes.api import Api
    from paratune.pipeline.kubernetes.executor import KubernetesExecutor
    from paratune.pipeline.kubernetes.render import require_bucket

    plan = checked_plan(pipeline, settings, out, force, require_bucket)
    executor = KubernetesExecutor(Api(), own_job, plan.out, limits)
    # A controller that restarts must not repeat what its earlier pods have computed again.
    execute(plan.recomputing(recomputed, before=executor.launched()), executor)
