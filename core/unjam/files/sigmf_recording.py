"""SigMF recordings: a .sigmf-meta beside its .sigmf-data, or both in an archive.

The sigmf package interprets the metadata. The samples are streamed here, because the package
unpacks a compressed archive into memory.
"""

import hashlib
import json
import math
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from unjam.arrays import Array
from unjam.files.paths import PathLike, by_suffix, reading, staged
from unjam.files.raw_recording import Chunks, Recording, Warn, read_chunks
from unjam.files.sigmf_captures import Stretch, stretches_of
from unjam.validation import FrameError

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
WRITTEN_SUFFIXES = (META, DATA, ARCHIVE)
MAX_METADATA_BYTES = 64 << 20  # some hundred thousand annotations

_SIMULATION_KEY = "unjam:simulation"
_EXTENSION = {"name": "unjam", "version": "1.0.0", "optional": True}

type _Members = Mapping[str, tuple[int, Callable[[], Any]]]
"""The size of each file by its name, and a function that opens it."""


@contextmanager
def open_sigmf(path: Path, warn: Warn) -> Iterator[Recording]:
    """One channel of complex samples of any SigMF type, with its checksum verified."""
    from sigmf import sigmffile

    with ExitStack() as stack:
        with reading(path, "a SigMF recording"):
            members = _members(path, stack)
            meta_name, metadata = _metadata(members)
            datatype = _datatype(metadata)
            component = sigmffile.dtype_info(datatype)["component_dtype"]
            byte_count, open_data = _dataset(members, meta_name, metadata)
            stretches = stretches_of(
                metadata, byte_count, component, lambda text: warn(f"{path}: {text}")
            )
            file = stack.enter_context(open_data())
            _verify(file, metadata.get_global_field("core:sha512"))
            count = sum(stretch.sample_count for stretch in stretches)
            if _described_samples(metadata) > count:
                warn(f"{path}: may be truncated, as its metadata goes past its {count} samples")
            rate = metadata.get_global_field("core:sample_rate")
            rate = None if rate is None else float(rate)
        simulation = metadata.get_global_field(_SIMULATION_KEY)
        yield Recording(_chunks(file, stretches, component, warn), count, rate, simulation)


def write_sigmf(
    path: PathLike,
    chunks: Iterable[Array],
    sample_rate_hz: float,
    description: str = "",
    simulation: Mapping[str, Any] | None = None,
) -> None:
    """Write samples as cf32, a chunk at a time: to a .sigmf archive, or as a pair of files."""
    from sigmf import SigMFFile

    path = Path(path)
    archived = by_suffix({suffix: suffix == ARCHIVE for suffix in WRITTEN_SUFFIXES}, path)
    with staged(path) as scratch:
        data, digest = scratch.with_suffix(DATA), hashlib.sha512()
        with data.open("wb") as file:
            for chunk in chunks:
                samples = np.ascontiguousarray(chunk, "<c8").data
                digest.update(samples)
                file.write(samples)
        metadata = SigMFFile(
            global_info={
                "core:datatype": "cf32_le",
                "core:sample_rate": sample_rate_hz,
                "core:sha512": digest.hexdigest(),
                "core:description": description,
                "core:recorder": "unjam",
            }
        )
        if simulation:
            metadata.set_global_field("core:extensions", [_EXTENSION])
            metadata.set_global_field(_SIMULATION_KEY, simulation)
        metadata.add_capture(0)
        metadata.tofile(scratch.with_suffix(META))
        if archived:
            with tarfile.open(scratch, "w", format=tarfile.PAX_FORMAT) as archive:
                for member in (scratch.with_suffix(META), data):
                    archive.add(member, f"{path.stem}/{member.name}")
                    member.unlink()


def _members(path: Path, stack: ExitStack) -> _Members:
    if path.suffix.lower() in (META, DATA):
        path.stat()
        meta = path if path.suffix.lower() == META else path.with_suffix(META)
        others = [file for file in path.parent.iterdir() if file.suffix.lower() != META]
        files = [file for file in (meta, *others) if file.is_file()]
        return {file.name: (file.stat().st_size, partial(file.open, "rb")) for file in files}
    if path.suffix.lower() == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        return {z.filename: (z.file_size, partial(zipped.open, z)) for z in zipped.infolist()}
    tar = stack.enter_context(tarfile.open(path))  # noqa: SIM115
    return {t.name: (t.size, partial(tar.extractfile, t)) for t in tar if t.isfile()}


def _metadata(members: _Members) -> tuple[str, Any]:
    from sigmf import SigMFFile

    # macOS adds a "._" twin of each file to the archives that it makes.
    names = [name for name in members if name.lower().endswith(META) and "/._" not in f"/{name}"]
    if not names:
        raise FrameError(f"has no {META} file with it; for bare samples, give their --format")
    if len(names) > 1:
        raise FrameError(f"holds {len(names)} recordings; unpack it, and decode one at a time")
    byte_count, open_file = members[names[0]]
    if byte_count > MAX_METADATA_BYTES:
        raise FrameError(f"its metadata is over the limit of {MAX_METADATA_BYTES} bytes")
    with open_file() as file:
        return names[0], SigMFFile(metadata=json.load(file))


def _datatype(metadata: Any) -> str:
    channels = metadata.get_global_field("core:num_channels")
    if channels != 1:
        raise FrameError(f"has {channels} channels; give a recording of one")
    datatype = metadata.get_global_field("core:datatype")
    if not str(datatype).startswith("c"):
        raise FrameError(f"core:datatype is {datatype!r}; give complex (IQ) samples, as in cf32_le")
    return str(datatype)


def _dataset(members: _Members, meta_name: str, metadata: Any) -> tuple[int, Callable[[], Any]]:
    name = metadata.get_global_field("core:dataset") or PurePosixPath(meta_name).stem + DATA
    member = meta_name.removesuffix(PurePosixPath(meta_name).name) + name
    if member not in members:
        raise FrameError(f"its samples, {name!r}, are not with it")
    return members[member]


def _described_samples(metadata: Any) -> float:
    segments = [*metadata.get_captures(), *metadata.get_annotations()]
    ends = [
        part.get("core:sample_start", 0) + part.get("core:sample_count", 0) for part in segments
    ]
    return float(max(ends, default=-math.inf) - metadata.get_global_field("core:offset"))


def _verify(file: Any, sha512: str | None) -> None:
    if sha512 and hashlib.file_digest(file, "sha512").hexdigest() != sha512.lower():
        raise FrameError(
            "is truncated or damaged: its samples do not match core:sha512; "
            "to decode them anyway, remove that key from the metadata"
        )


def _chunks(
    file: IO[bytes], stretches: list[Stretch], component: np.dtype[np.number], warn: Warn
) -> Chunks:
    for stretch in stretches:
        file.seek(stretch.first_byte)
        yield from read_chunks(file, component, stretch.sample_count, warn, stretch.first_sample)
