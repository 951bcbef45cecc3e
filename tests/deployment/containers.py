"""The built image, run as a container runtime and a kubelet would run it."""

import json
import os
import shlex
import signal
from contextlib import contextmanager
from pathlib import Path

from .processes import PATIENCE, eventually, fetch, run, running


class Image:
    """Runs the entry point as process 1, under its own user, on a root mounted read-only."""

    def __init__(self, root, description):
        self.root = Path(root)
        self.config = json.loads(Path(description).read_text())["OCIv1"]["config"]

    def command(self, arguments=(), *, env=None, user=None, mounts=None):
        """`mounts` maps a path inside to the file or folder outside, and "ro" or "rw"."""
        steps = [("mount", "--bind", "-o", "ro", self.root, self.root)]
        for path, (source, mode) in (mounts or {}).items():
            target = self.root / path.lstrip("/")
            target.mkdir(exist_ok=True) if source.is_dir() else target.touch()
            steps.append(("mount", "--bind", "-o", mode, source, target))
        variables = [*self.config["Env"], *(f"{key}={text}" for key, text in (env or {}).items())]
        steps += [
            ("mount", "--rbind", "/dev", self.root / "dev"),
            ("mount", "-t", "proc", "proc", self.root / "proc"),
            ("exec", "chroot", f"--userspec={user or self.config['User']}", self.root, "env", "-i",
             *variables, *self.config["Entrypoint"], *(arguments or self.config["Cmd"])),
        ]  # fmt: skip
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["unshare", "--mount", "--pid", "--fork", "sh", "-c", script]

    def run(self, *arguments, **options):
        """What `unjam ARGUMENTS` prints."""
        return run(*self.command(arguments, **options))


def scratch(folder):
    """A new folder that any user can write to."""
    folder.mkdir()
    folder.chmod(0o777)
    return folder


class Pod:
    """A pod from the API server, with its own arguments, variables, user and Secrets."""

    def __init__(self, release, manifest, image, folder):
        self._release, self._folder = release, folder
        self.spec = manifest["spec"]
        [self.container] = self.spec["containers"]
        self.log_file = folder / "log"
        assert "command" not in self.container

        mounts = {"/etc/hosts": (self._hosts(), "ro")}
        for mount in self.container["volumeMounts"]:
            mode = "ro" if mount.get("readOnly") else "rw"
            mounts[mount["mountPath"]] = scratch(folder / mount["name"]), mode
        self.sync_secrets()
        self.command = image.command(
            self.container["args"],
            env={entry["name"]: entry["value"] for entry in self.container.get("env", [])},
            user="{runAsUser}:{runAsGroup}".format(**self.spec["securityContext"]),
            mounts=mounts,
        )

    def _hosts(self):
        """Cluster DNS, with every Service of the namespace on loopback."""
        names = [
            "{name}.{namespace}.svc.cluster.local".format(**service["metadata"])
            for service in self._release.get("services")["items"]
        ]
        hosts = self._folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
        return hosts

    def sync_secrets(self):
        """Write what the Secrets hold now into the volumes, owned as a kubelet would have them."""
        for volume in self.spec["volumes"]:
            for source in volume.get("projected", {}).get("sources", []):
                data = self._release.secret(source["secret"]["name"])
                for item in source["secret"]["items"]:
                    file = self._folder / volume["name"] / item["path"]
                    file.write_text(data[item["key"]])
                    file.chmod(volume["projected"]["defaultMode"])
                    os.chown(file, 0, self.spec["securityContext"]["fsGroup"])

    def port(self, name):
        [port] = (port for port in self.container["ports"] if port["name"] == name)
        return port["containerPort"]

    def passes(self, probe):
        """Whether a probe, such as "readinessProbe", succeeds now."""
        request = self.container[probe]["httpGet"]
        try:
            return bool(fetch(self.port(request["port"]), request["path"]))
        except OSError:
            return False

    def signal(self, number):
        """Signal the container's process 1."""
        os.kill(int(run("ps", "-o", "pid=", "--ppid", str(self.process.pid))), number)

    @contextmanager
    def running(self):
        """Inside the block the startup probe has passed."""
        with running(self.log_file, *self.command) as self.process:
            try:
                eventually(lambda: self.process.poll() is not None or self.passes("startupProbe"))
                assert self.process.poll() is None, self.log_file.read_text()
                yield self
            finally:
                if self.process.poll() is None:
                    self.signal(signal.SIGKILL)
                    self.process.wait(PATIENCE)
