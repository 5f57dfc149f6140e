"""What the person's own words allow. It is settled here, before any model or DAG has a say."""

import os
import re
import unicodedata
from pathlib import Path

# What is quoted or pasted is not asked for, and neither is a path or an id such as dags/deploy_app.py.
_QUOTED = re.compile(r"(?s:```.*?(?:```|\Z))|`[^`]*`|\"[^\"]*\"|“[^”]*”|「[^」]*」|(?m:(?:^|\s)#.*$|^\s*>.*$)")
_NAME = re.compile(r"[\w~.-]*(?:[/_]|\.(?=\w))[\w~./-]*(?<!\.)", re.ASCII)
_CLAUSE = re.compile(r"[.;!?。\n]")
_ENGLISH = re.compile(
    r"(?:^|[,:&]|\b(?:and|then|please|also|you|now))\s*(?:re-?)?deploy(?![\w-])(?!\s+(?:dag|task|job|step|script)\b)"
)
_JAPANESE = re.compile(
    r"デプロイ(?:[をも]|まで)?"
    r"(?:して(?!い(?!ただ)|あ|る|も(?!らえ)|お(?!い))|しといて|せよ|しろ|お願い|願い|頼|し、|し,|(?:する)?$)"
)
_KOREAN = re.compile(
    r"(?:배포|디플로이)(?:도|를|까지)?\s*(?:해\s*(?:줘|주|라|요|$)|하세요|하십시오|하고(?!\s*있)|하라|부탁|$)"
)
_WITHHELD = re.compile(
    r"\b(?:not|never|no|without|later|if|how|whether|before|unless|until|when|once|after|dont|cannot|myself)\b|n['’]t\b"
    r"|\b(?:i|we)(?:'ll| will| shall)\b"
    r"|ない|不要|ません|せず|後で|あとで|方法|かどうか|なら|場合|禁止"
    r"|마세요|말고|말아|말것|지\s*마|않|없이|나중|방법|필요\s*없|금지|다면|경우"
)
_DEPLOY = re.compile(r"deploy|デプロイ|배포|디플로이")


def asks_to_deploy(request: str) -> bool:
    """True only for a plain order to deploy. A denial or a condition in a sentence on deploying makes it False."""
    text = _NAME.sub(" x ", _QUOTED.sub(" x ", unicodedata.normalize("NFKC", request))).lower()
    sentences = [sentence.strip() for sentence in _CLAUSE.split(text) if _DEPLOY.search(sentence)]
    if any(map(_WITHHELD.search, sentences)):
        return False
    return any(pattern.search(sentence) for sentence in sentences for pattern in (_ENGLISH, _JAPANESE, _KOREAN))


def mentions(words: str, name: str) -> bool:
    """Whether the name stands whole in the person's words. In Japanese and Korean, a particle may touch it."""
    edge = r"A-Za-z0-9_~/-"
    return re.search(rf"(?<![.{edge}])(?:\./)?{re.escape(name)}/?(?![{edge}]|\.[{edge}])", words) is not None


def names_path(words: str, path: Path, project: Path) -> bool:
    """Whether the person's words spell this absolute path, in any of the usual ways."""
    spellings = {str(path), os.path.relpath(path, project)} - {"."}
    if path.is_relative_to(Path.home()):
        spellings.add(f"~/{path.relative_to(Path.home())}")
    return any(mentions(words, spelling) for spelling in spellings)
