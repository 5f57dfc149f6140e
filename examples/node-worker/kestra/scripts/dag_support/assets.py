"""Datasets and assets as task code names them. The flow's triggers do the scheduling."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(unsafe_hash=True)
class Asset:
    name: str = ""
    uri: str = ""
    group: str = field(default="asset", compare=False)
    extra: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        self.name, self.uri = self.name or self.uri, self.uri or self.name

    def __fspath__(self) -> str:
        return self.uri


@dataclass(unsafe_hash=True)
class Dataset:
    uri: str
    extra: dict[str, Any] | None = field(default=None, compare=False)

    def __fspath__(self) -> str:
        return self.uri


@dataclass(frozen=True)
class AssetAlias:
    name: str


DatasetAlias = AssetAlias


@dataclass
class Metadata:
    """What a task yields to describe one of its outlets."""

    asset: Any
    extra: dict[str, Any] = field(default_factory=dict)
    alias: Any = None


@dataclass
class _OutletEvent:
    extra: dict[str, Any] = field(default_factory=dict)
    added: list[Any] = field(default_factory=list)

    def add(self, asset: Any, extra: dict[str, Any] | None = None) -> None:
        self.added.append(Metadata(asset, extra or {}))


class _OutletEvents(dict):  # type: ignore[type-arg]
    def __getitem__(self, asset: Any) -> Any:
        return self.setdefault(getattr(asset, "uri", None) or getattr(asset, "name", asset), _OutletEvent())
