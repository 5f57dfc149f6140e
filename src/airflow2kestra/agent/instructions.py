"""SKILL.md and prompts/: all that a model is told."""

import json
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries them inside the package; in the skill's folder they are at the top.
ROOT = _PACKAGE / "instructions" if (_PACKAGE / "instructions").is_dir() else _PACKAGE.parent.parent


def text(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def prompts() -> list[str]:
    return sorted(f"prompts/{path.name}" for path in (ROOT / "prompts").glob("*.md"))


def system() -> str:
    return text("SKILL.md").split("---\n", 2)[2].lstrip() + "\n" + text("prompts/api.md")


def tools() -> list[dict[str, Any]]:
    return list(json.loads(text("prompts/tools.json")))
