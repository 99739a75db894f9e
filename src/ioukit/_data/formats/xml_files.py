"""XML without entities, which can expand without bound or name other files."""

from __future__ import annotations

from xml.etree import ElementTree
from xml.parsers import expat

from ioukit._data import files
from ioukit._data.problems import DataError


def parse(
    path: files.PathLike, root_tag: str, most: int = files.MOST_SMALL_BYTES
) -> ElementTree.Element:
    def refuse(*_: object) -> None:
        raise DataError(
            f"{path} declares an XML entity, which is never expanded: remove its DOCTYPE"
        )

    content = files.read_bytes(path, most).lstrip()
    try:
        if b"<!" in content or b"\0" in content[:8]:  # Only then can there be a declaration.
            guard = expat.ParserCreate()
            guard.EntityDeclHandler = refuse
            guard.Parse(content, True)
        root = ElementTree.fromstring(content)
    except DataError:
        raise
    except (expat.ExpatError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not valid UTF-8 XML: {error}") from None
    if root.tag != root_tag:
        raise DataError(f"{path} must start with <{root_tag}>, not <{root.tag[:40]}>")
    return root
