"""Calls the Kubernetes API in the controller's own namespace, as its own service account."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubernetes import client, config
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from paratune.errors import ParatuneError
from paratune.pipeline.kubernetes.names import APP, Resource

_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_OURS = f"{APP}=paratune"
_PASSING = (429, 500, 502, 503, 504)


class Outage(ParatuneError):
    """The API cannot answer now, as when etcd elects a leader or the cluster is upgraded."""


class Refusal(ParatuneError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Kubernetes answered {status}: {message}")
        self.status = status


class Api:
    """The controller polls lists, since a watch expires after minutes and needs a list again."""

    def __init__(self) -> None:
        settings = client.Configuration()
        config.load_incluster_config(settings)
        # Every call is safe to retry, since creating a Job twice only gives a harmless conflict.
        settings.retries = Retry(
            total=5, backoff_factor=1, allowed_methods=None, status_forcelist=_PASSING,
            raise_on_status=False,
        )  # fmt: skip
        connection = client.ApiClient(settings)
        self._batch, self._core = client.BatchV1Api(connection), client.CoreV1Api(connection)
        self._namespace = _NAMESPACE.read_text()

    def jobs(self) -> dict[str, Resource]:
        jobs = self._list(self._batch.list_namespaced_job, label_selector=_OURS)
        return {job["metadata"]["name"]: job for job in jobs}

    def pods(self) -> list[Resource]:
        return self._list(self._core.list_namespaced_pod, label_selector=_OURS)

    def warnings(self, resource: Resource) -> list[str]:
        """Returns the messages of the resource's warning events, oldest first."""
        wanted = f"involvedObject.uid={resource['metadata']['uid']},type=Warning"
        events = self._list(self._core.list_namespaced_event, field_selector=wanted)
        return [
            e.get("message", "") for e in sorted(events, key=lambda e: e["lastTimestamp"] or "")
        ]

    def log(self, pod: Resource, container: str) -> str:
        # A container that never started has no log, and a node that is gone cannot serve one.
        with suppress(Refusal, Outage):
            read, name = self._core.read_namespaced_pod_log, pod["metadata"]["name"]
            content = self._call(read, name=name, container=container, tail_lines=10_000)
            return content.decode(errors="replace")
        return ""

    def create_job(self, job: Resource) -> None:
        self._call(self._batch.create_namespaced_job, harmless=409, body=job)

    def delete_job(self, name: str) -> None:
        delete = self._batch.delete_namespaced_job
        self._call(delete, harmless=404, name=name, propagation_policy="Background")

    def _list(self, method: Callable[..., Any], **arguments: Any) -> list[Resource]:
        return list(json.loads(self._call(method, **arguments))["items"])

    def _call(self, method: Callable[..., Any], harmless: int = -1, **arguments: Any) -> bytes:
        try:
            response = method(
                namespace=self._namespace, _preload_content=False, _request_timeout=60, **arguments
            )
            return bytes(response.data)
        except client.ApiException as error:
            if error.status == harmless:
                return b""
            message = error.body or error.reason
            with suppress(ValueError, KeyError, TypeError):
                message = json.loads(message)["message"]
            if error.status in _PASSING:
                raise Outage(f"the Kubernetes API answered {error.status}: {message}") from error
            raise Refusal(error.status or 0, message) from error
        except HTTPError as error:
            raise Outage(f"the Kubernetes API cannot be reached: {error}") from error
