"""Reading and writing users' files."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from gateway.core.errors import BadInputError, GatewayError


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Names the file or folder if the disk is full, or refuses."""
    try:
        yield
    except GatewayError:
        raise
    except OSError as error:
        raise BadInputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft to write, which replaces `path` if the block ends well and is removed if not."""
    final = Path(path).expanduser().resolve()
    if os.path.exists(final) and not final.is_file():
        raise BadInputError(f"Cannot write {path}: it is not a regular file.")
    draft = final.with_name(f".{final.name[:100]}.{os.urandom(4).hex()}.part")
    with writing(path):
        draft.touch(exist_ok=False)
        try:
            if final.exists():
                shutil.copymode(final, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def writing_temporary() -> AbstractContextManager[None]:
    return writing("to the temporary folder, which TMPDIR sets")


def temporary_folder(prefix: str = "duckbq-") -> tempfile.TemporaryDirectory[str]:
    with writing_temporary():
        return tempfile.TemporaryDirectory(prefix=prefix)


def spill_place() -> str:
    """A name for a folder that DuckDB makes only once it spills, so that a killed process rarely leaves one behind.

    DuckDB lets anyone read what it makes, so the name lies in a folder that is the user's alone.
    """
    with writing_temporary():
        if hasattr(os, "geteuid"):
            parent = Path(tempfile.gettempdir(), f"duckbq-of-{os.geteuid()}")
            with suppress(FileExistsError):
                parent.mkdir(0o700)
            found = parent.lstat()
            if stat.S_ISDIR(found.st_mode) and found.st_mode & 0o777 == 0o700 and found.st_uid == os.geteuid():
                return str(parent / os.urandom(8).hex())
        return tempfile.mkdtemp(prefix="duckbq-")


def make_folder(path: str | os.PathLike[str]) -> None:
    with writing(path):
        Path(path).mkdir(parents=True, exist_ok=True)
