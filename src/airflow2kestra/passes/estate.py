"""What one DAG's migration needs to know of the others."""

from collections.abc import Iterable
from dataclasses import dataclass

from airflow2kestra.model import names
from airflow2kestra.model.dag import Dag
from airflow2kestra.model.flow import Options


@dataclass(frozen=True, slots=True)
class Outline:
    """What others may need of a DAG. It is cached, so it holds no credentials."""

    dag_id: str


def outline(dag: Dag) -> Outline:
    return Outline(dag.id)


class Estate:
    """`single` says that the output is one flow, whose scripts need no folder of their own."""

    def __init__(self, outlines: Iterable[Outline], options: Options) -> None:
        self.outlines = {item.dag_id: item for item in outlines}
        self.options = options
        self.single = len(self.outlines) == 1
        self._owners: dict[str, str] = {}
        for dag_id in sorted(self.outlines, key=lambda dag_id: (names.flow_id(dag_id) != dag_id, dag_id)):
            self._owners.setdefault(names.flow_id(dag_id).lower(), dag_id)

    def flow_id(self, dag_id: str) -> str:
        """Ids stay apart as file names too, on a file system that ignores case."""
        name = names.flow_id(dag_id)
        return name if self._owners.get(name.lower(), dag_id) == dag_id else f"{name[:93]}_{names.digest(dag_id)}"

    def fingerprint(self, dag_id: str) -> str:
        """Changes whenever another DAG changes this one's flow."""
        return self.flow_id(dag_id)
