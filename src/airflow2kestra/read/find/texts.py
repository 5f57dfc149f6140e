"""Reads a project's small text files."""


def read_text(path: str, most: int = 1 << 20) -> str:
    """The start of a file, or nothing where there is no such file."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(most)
    except OSError:
        return ""
