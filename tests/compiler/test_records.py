import copy
import inspect
import pickle
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from airflow2kestra.model.records import record


def defined(decorator):
    @decorator
    class Point:
        x: int
        notes: tuple = field(default=(), compare=False)
        hidden: str = field(default="", repr=False)

    return Point


@pytest.mark.parametrize("decorator", [record(frozen=True), dataclass(frozen=True)])
def test_a_frozen_record_is_a_frozen_data_class(decorator):
    point = defined(decorator)
    one = point(1, ("a",), "h")
    assert repr(one) == "defined.<locals>.Point(x=1, notes=('a',))"
    assert {one: "found"}[replace(one, notes=())] == "found"
    assert one not in (replace(one, hidden=""), defined(decorator)(1, ("a",), "h"), 1)
    with pytest.raises(FrozenInstanceError):
        one.x = 2


@pytest.mark.parametrize("decorator", [record(frozen=True), dataclass(frozen=True)])
def test_a_frozen_data_class_may_extend_a_frozen_record(decorator):
    @dataclass(frozen=True)
    class Named(defined(decorator)):
        name: str = ""

    moved = replace(Named(1, name="a"), x=2)
    assert (moved.x, moved.name) == (2, "a")


def test_a_record_that_changes_has_no_hash_unless_it_goes_by_identity():
    with pytest.raises(TypeError):
        hash(defined(record())(1))
    point = defined(record(eq=False))
    assert len({point(1), point(1)}) == 2


@record(frozen=True)
class Basket:
    owner: str
    items: list = field(default_factory=list)


def test_a_record_is_made_copied_and_pickled_as_a_data_class_is():
    assert list(inspect.signature(Basket).parameters) == ["owner", "items"]
    one, other = Basket("a"), Basket(owner="a")
    assert one.items == [] and one.items is not other.items
    assert pickle.loads(pickle.dumps(one)) == copy.deepcopy(one) == one
    with pytest.raises(TypeError, match="owner"):
        Basket()
