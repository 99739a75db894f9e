"""Writing an output file whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """After a failure or Ctrl-C, `path` is as it was before."""
    target = Path(path)
    if target.exists() and not target.is_file():
        target.write_bytes(content)  # A pipe or a device, which cannot be replaced.
        return
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
