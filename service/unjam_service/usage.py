"""The standard process metrics, with the decoders' CPU and memory counted as the server's."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from prometheus_client import Metric, ProcessCollector
from prometheus_client.registry import Collector

_CPU, _MEMORY = "unjam_process_cpu_seconds", "unjam_process_resident_memory_bytes"


class Usage(Collector):
    """A decoder's memory is its private pages: the server's own figure has those that it shares."""

    def __init__(self, decoders: Sequence[int]) -> None:
        self._own = ProcessCollector("unjam", registry=None)
        self._decoders = {
            pid: ProcessCollector("unjam", pid=pid.__int__, registry=None) for pid in decoders
        }

    def collect(self) -> Iterable[Metric]:
        """The metrics, which Linux alone provides."""
        extra = {_CPU: 0.0, _MEMORY: 0.0}
        for pid, collector in self._decoders.items():
            extra[_CPU] += sum(m.samples[0].value for m in collector.collect() if m.name == _CPU)
            with suppress(OSError):
                pages = Path(f"/proc/{pid}/smaps_rollup").read_text()
                extra[_MEMORY] += 1024 * sum(map(int, re.findall(r"Private_\w+: +(\d+)", pages)))
        for metric in self._own.collect():
            more = extra.get(metric.name, 0)
            metric.samples = [s._replace(value=s.value + more) for s in metric.samples]
            yield metric
