"""Parquet in object storage (`s3://`, `gs://`), read through pyarrow's file systems."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from gateway.core.errors import BadInputError
from gateway.io.folders import check_one_table, is_visible, kind_of
from gateway.io.formats import SUFFIXES

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_tables(url: str, filesystem: fs.FileSystem | None = None) -> Mapping[str, ds.Dataset]:
    """The tables at a URL: one file, one Hive-partitioned folder, or a folder whose files and subfolders are tables.

    Without `filesystem`, pyarrow takes credentials from the URL or the environment.
    """
    parts = urlsplit(url)
    path = parts.netloc.rpartition("@")[2] + parts.path
    shown = f"{parts.scheme}://{path}"  # without keys
    try:
        if filesystem is None:
            filesystem, path = fs.FileSystem.from_uri(url)
        paths = _find_tables(filesystem, path.rstrip("/"))
    except (OSError, pa.ArrowException) as error:
        raise BadInputError(f"Cannot read {shown}: {str(error).replace(url, shown)}") from None
    if not paths:
        raise BadInputError(f"No Parquet files at {shown}.")
    return _Tables(filesystem, paths)


def _find_tables(filesystem: fs.FileSystem, path: str) -> dict[str, list[str]]:
    if filesystem.get_file_info(path).is_file:
        return {PurePosixPath(path).stem: [path]}
    # On Cloud Storage, a flat listing omits the folders that have no marker object, which is most of them.
    selector = fs.FileSelector(path, allow_not_found=True, recursive=filesystem.type_name == "gcs")
    files: set[str] = set()
    folders: set[str] = set()
    for entry in filesystem.get_file_info(selector):
        name, _, rest = entry.path.removeprefix(f"{path}/").partition("/")
        if name and is_visible(name):
            (files if entry.is_file and not rest else folders).add(name)
    if any("=" in folder for folder in folders):
        return {PurePosixPath(path).name: [path]}
    paths: dict[str, list[str]] = {}
    for name in sorted({*folders, *filter(_is_parquet, files)}):
        paths.setdefault(PurePosixPath(name).stem if _is_parquet(name) else name, []).append(f"{path}/{name}")
    return paths


def _is_parquet(path: str) -> bool:
    return SUFFIXES.get(PurePosixPath(path).suffix.lower()) == "parquet"


class _Tables(Mapping[str, ds.Dataset]):
    """Opens a table when it is first asked for, since that reads the footer of each of its files."""

    def __init__(self, filesystem: fs.FileSystem, paths: Mapping[str, list[str]]) -> None:
        self._filesystem, self._paths = filesystem, paths
        self._opened: dict[str, ds.Dataset] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, name: str) -> ds.Dataset:
        if name not in self._opened:
            path, *others = self._paths[name]
            if others:
                raise BadInputError(f"{path} and {others[0]} would both be the table {name}. Rename one.")
            try:
                self._opened[name] = _open(self._filesystem, path)
            except (OSError, pa.ArrowException) as error:
                raise BadInputError(f"Cannot read the table {name} at {path}: {error}") from error
        return self._opened[name]


def _open(filesystem: fs.FileSystem, path: str) -> ds.Dataset:
    files = [path]
    if not filesystem.get_file_info(path).is_file:
        entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
        files = sorted(
            entry.path
            for entry in entries
            if entry.is_file
            and all(map(is_visible, entry.path.removeprefix(path).split("/")))
            and (_is_parquet(entry.path) or not entry.base_name.startswith("_"))
        )
    if not files:
        raise OSError("it has no files.")
    keys = _partition_keys([file.removeprefix(path) for file in files])
    options = ds.FileSystemFactoryOptions(path, partitioning=ds.HivePartitioning(keys, null_fallback=_NULL_PARTITION))
    factory = ds.FileSystemDatasetFactory(filesystem, files, ds.ParquetFileFormat(), options)
    # By default the first file's schema stands for all, and columns that later files add would vanish.
    dataset = factory.finish(factory.inspect(fragments=None))
    if len(kinds := {kind_of(PurePosixPath(part.path)): part for part in dataset.get_fragments()}) > 1:
        check_one_table({part.path: part.physical_schema.names for part in kinds.values()})
    return dataset


def _partition_keys(files: list[str]) -> pa.Schema:
    values: dict[str, set[str]] = {}
    for folder in {folder for file in files for folder in file.split("/")[:-1] if "=" in folder}:
        key, _, value = map(unquote, folder.partition("="))
        values.setdefault(key, set()).add(value)
    return pa.schema({key: _partition_type(values[key] - {_NULL_PARTITION}) for key in sorted(values)})


def _partition_type(values: set[str]) -> pa.DataType:
    """As DuckDB types a local folder. pyarrow alone would leave dates as text and read `symbol=0700` as 700."""
    texts = pa.array(values, pa.string())
    for candidate in (pa.date32(), pa.int64()):
        with suppress(pa.ArrowInvalid):
            if values and texts.cast(candidate).cast(pa.string()).equals(texts):
                return candidate
    return pa.string()
