"""A Jinja template as pieces of Pebble."""

import re
from functools import cache
from typing import Any

import jinja2
from jinja2 import nodes

from airflow2kestra.pebble.evaluate import Evaluator
from airflow2kestra.pebble.operations import element
from airflow2kestra.pebble.pieces import Piece, Tag
from airflow2kestra.pebble.scope import Scope
from airflow2kestra.pebble.syntax import Untranslatable
from airflow2kestra.pebble.terms import Const, Expr, Holder, Term, dynamic, sure

_MARK = "\ue000"  # of Unicode's private use: it stands for a value that was put into the template's text
_LONGEST_UNROLLED = 50
_LOOP = {
    "index": Expr("loop.index + 1", "int"),
    "index0": Expr("loop.index", "int"),
    "length": Expr("loop.length", "int"),
    "first": Expr("loop.first", "bool"),
    "last": Expr("loop.last", "bool"),
}


@cache
def environment(**options: Any) -> jinja2.Environment:
    return jinja2.Environment(extensions=["jinja2.ext.do"], **options)


def translate(parts: list[str | Expr], scope: Scope, options: dict[str, bool]) -> list[Piece]:
    """`parts` are the template's text, and the secrets and settings that stand in it."""
    values = [part for part in parts if isinstance(part, Expr)]
    if any(_MARK in part for part in parts if isinstance(part, str)):
        raise Untranslatable("a character of private use")
    numbers = iter(range(len(values)))
    source = "".join(part if isinstance(part, str) else f"{_MARK}{next(numbers)}{_MARK}" for part in parts)
    try:
        tree = environment(**options).parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise Untranslatable(f"text that is no valid Jinja ({error.message})") from None
    if any(_MARK in str(node.value) for node in tree.find_all(nodes.Const)):
        raise Untranslatable("a setting or a credential inside a Jinja expression")
    return _Statements(scope, values).block(tree.body, {})


class _Statements:
    def __init__(self, scope: Scope, values: list[Expr]) -> None:
        self.scope, self.values, self.depth = scope, values, 0

    def block(self, body: list[nodes.Node], names: dict[str, Term]) -> list[Piece]:
        pieces: list[Piece] = []
        evaluator = Evaluator(self.scope, names)
        for node in body:
            match node:
                case nodes.Output():
                    for part in node.nodes:
                        pieces += self._output(part, evaluator)
                case nodes.If():
                    pieces += self._branches([node, *node.elif_], node.else_, evaluator)
                case nodes.For(target=nodes.Name() as target, test=None, recursive=False, else_=[]):
                    pieces += self._loop(target.name, evaluator.value(node.iter), node.body, names)
                case nodes.Assign(target=nodes.Name() as target):
                    names[target.name] = evaluator.value(node.node)
                case _:
                    raise Untranslatable(f"a Jinja statement of the kind {type(node).__name__}")
        return pieces

    def _output(self, node: nodes.Node, evaluator: Evaluator) -> list[Piece]:
        if isinstance(node, nodes.TemplateData):
            parts = re.split(f"{_MARK}(\\d+){_MARK}", node.data)
            return [self.values[int(part)] if index % 2 else part for index, part in enumerate(parts)]
        if isinstance(node, nodes.CondExpr) and node.expr2 is None:  # prints nothing, even where undefined is strict
            node = nodes.CondExpr(node.test, node.expr1, nodes.Const(""))
        return [self.scope.show(evaluator.value(node))]

    def _branches(self, branches: list[nodes.If], otherwise: list[nodes.Node], evaluator: Evaluator) -> list[Piece]:
        pieces: list[Piece] = []
        for branch in branches:
            test = evaluator.test(branch.test)
            if isinstance(test, Expr):
                pieces += [Tag(f"{'elseif' if pieces else 'if'} {test.code}"), *self._maybe(branch.body, evaluator)]
            elif test.value:
                otherwise = branch.body
                break
        if not pieces:
            return self.block(otherwise, evaluator.names)
        return [*pieces, *([Tag("else"), *self._maybe(otherwise, evaluator)] if otherwise else []), Tag("endif")]

    def _maybe(self, body: list[nodes.Node], evaluator: Evaluator) -> list[Piece]:
        names = dict(evaluator.names)
        pieces = self.block(body, names)
        if names != evaluator.names:
            raise Untranslatable("a `set` under a condition")
        return pieces

    def _loop(self, name: str, items: Term, body: list[nodes.Node], names: dict[str, Term]) -> list[Piece]:
        if isinstance(items, Const) and isinstance(items.value, list | tuple) and len(items.value) <= _LONGEST_UNROLLED:
            pieces, length = [], len(items.value)
            for index, item in enumerate(items.value):
                loop = {"index": index + 1, "index0": index, "length": length}
                loop |= {"first": index == 0, "last": index == length - 1}
                pieces += self.block(body, names | {name: Const(item), "loop": Const(loop)})
            return pieces
        if self.depth:  # the outer `loop`, kept under another name, would be the inner one
            raise Untranslatable("a loop inside a loop")
        code = sure(items, "list")
        self.depth += 1
        inner = self.block(body, names | {name: element(dynamic(items), "each"), "loop": Holder("loop", _loop_field)})
        self.depth -= 1
        return [Tag(f"for each in {code}"), *inner, Tag("endfor")]


def _loop_field(name: str) -> Term:
    if name not in _LOOP:
        raise Untranslatable(f"loop.{name}")
    return _LOOP[name]
