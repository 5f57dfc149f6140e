"""Making and deleting a cluster of Google Kubernetes Engine."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

from ...exceptions import AirflowException
from .._declare import declared
from .._waiting import wait_for
from .base import GoogleBaseHook, GoogleCloudBaseOperator, _fields


@declared
class _ClusterTask(GoogleCloudBaseOperator):
    requires = ("google-cloud-container",)

    location: str
    project_id: str | None = None
    poll_interval: int = 10
    deferrable: bool = False

    @cached_property
    def hook(self) -> GoogleBaseHook:
        return GoogleBaseHook(**self._login())

    @cached_property
    def _client(self) -> Any:
        from google.cloud.container_v1 import ClusterManagerClient

        return ClusterManagerClient(credentials=self.hook.get_credentials())

    @property
    def _parent(self) -> str:
        return f"projects/{self.project_id or self.hook.project_id}/locations/{self.location}"

    def _finished(self, operation: Any) -> Any:
        def fresh() -> Any:
            return self._client.get_operation(name=f"{self._parent}/operations/{operation.name}")

        wait_for(f"The operation {operation.name}", lambda: fresh().status.name, ["DONE"], self.poll_interval)
        if (last := fresh()).error.code:
            raise AirflowException(f"The operation {operation.name} failed: {last.error.message}")
        return last


@declared
class GKECreateClusterOperator(_ClusterTask):
    template_fields = _fields("project_id", "location", "body")

    body: Any

    def execute(self, context: Any) -> Any:
        from google.api_core.exceptions import AlreadyExists
        from google.cloud.container_v1 import Cluster

        cluster = Cluster.from_json(json.dumps(self.body)) if isinstance(self.body, dict) else self.body
        try:
            return self._finished(self._client.create_cluster(parent=self._parent, cluster=cluster)).target_link
        except AlreadyExists:
            return self._client.get_cluster(name=f"{self._parent}/clusters/{cluster.name}").self_link


@declared
class GKEDeleteClusterOperator(_ClusterTask):
    template_fields = _fields("project_id", "location", "name", "cluster_name")

    name: str | None = None
    cluster_name: str | None = None

    def execute(self, context: Any) -> Any:
        from google.api_core.exceptions import NotFound

        try:
            operation = self._client.delete_cluster(name=f"{self._parent}/clusters/{self.cluster_name or self.name}")
        except NotFound:
            return None
        return self._finished(operation).self_link


GKEClusterCreateOperator = GKECreateClusterOperator
GKEClusterDeleteOperator = GKEDeleteClusterOperator
