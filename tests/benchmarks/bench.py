"""What one run of the benchmark was asked for, and where it keeps its files."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hdrkit import HdrkitError
from hdrkit.io.folders import files_in
from hdrkit.io.suffixes import HDR_SUFFIXES

OURS, NO_NETWORK = "hdrkit", "no network"


@contextmanager
def reporting(case, tool):
    """A tool's failure does not end the run. It shows as a lower count of cases in that tool's row."""
    try:
        yield
    except (HdrkitError, subprocess.CalledProcessError, OSError) as error:
        print(f"{case} | {tool} | FAILED: {error}", file=sys.stderr)


def _write_untrained(path, kind):
    """A new network's last layers are zero, which leaves what the arithmetic around it does."""
    from hdrkit.fusion.model import FusionModel
    from hdrkit.runtime.weights import save_model
    from hdrkit.tonemapping.model import ToneModel

    model = {"fuse": FusionModel, "tonemap": ToneModel}[kind]
    save_model(model.build(model.config_type()), path)


@dataclass(frozen=True)
class Bench:
    """The fields are run.py's options. `scratch` is deleted after the run."""

    folder: Path
    scratch: Path
    cache: Path
    only: tuple[str, ...]
    tools: tuple[str, ...]
    cases: int | None
    prepare: bool
    unknown_exposure: bool
    device: str
    weights: Path | None
    ffmpeg: str | None

    def chosen(self, cases, name=lambda path: path.name):
        return [case for case in cases if any(part in name(case).lower() for part in self.only)][: self.cases]

    def scenes(self):
        return files_in(self.folder, HDR_SUFFIXES, "HDR pictures")

    def wanted(self, tools):
        """Those of a dict's entries that --tools names."""
        return {name: tool for name, tool in tools.items() if name.lower().startswith(self.tools)}

    def ours(self, kind):
        """The keywords that run hdrkit with and without its network of `kind`."""
        weights = self.wanted({OURS: self.weights, NO_NETWORK: self.scratch / f"untrained-{kind}.safetensors"})
        if self.prepare:
            return {}
        if NO_NETWORK in weights and not weights[NO_NETWORK].exists():
            _write_untrained(weights[NO_NETWORK], kind)
        return {name: {"weights": path, "device": self.device} for name, path in weights.items()}

    def kept(self, sources, name, write):
        """The file or folder `name` that `write(path)` makes of `sources`, which is made anew only if they change."""
        facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
        path = self.cache / f"{sources[0].stem}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:8]}" / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{self.scratch.name}-{name}")
            write(partial)
            partial.rename(path)
        return path

    def peers_results(self, sources, suffix, writers):
        """Yields each wanted peer's name and result."""
        for name, write in self.wanted(writers).items():
            with reporting(sources[0], name):
                result = self.kept(sources, name + suffix, write)
                if not self.prepare:
                    yield name, result
