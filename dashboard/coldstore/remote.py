"""The rclone remote. Every call blocks, and raises `ArchiveUnreachable` if it fails."""

import json
import logging
import re
import subprocess
from pathlib import Path

from dashboard.archive import ArchiveUnreachable
from dashboard.coldstore.options import ColdOptions
from proxy.private_files import make_private

log = logging.getLogger(__name__)

_NOT_FOUND = (3, 4)
"""rclone's exit statuses for a missing directory and a missing file."""
_PATIENCE = ("--contimeout=10s", "--timeout=60s", "--retries=1", "--low-level-retries=3")
_CALL_S, _TRANSFER_S = 120, 3600


class NotFound(ArchiveUnreachable):
    """The remote answered that it has no such path."""


class Remote:
    def __init__(self, options: ColdOptions) -> None:
        self._options = options
        self.name = re.sub(r"^(:?[\w .+@-]+),.*:", r"\1:", options.archive_remote)
        """Fit to show: without the parameters of a connection string, which may be keys."""

    def put(self, path: str, content: bytes) -> None:
        """Returns once the stored size is seen to be right."""
        limit = [f"--bwlimit={self._options.archive_bwlimit}"] if self._options.archive_bwlimit else []
        self._run(["rcat", f"--size={len(content)}", *limit], path, content=content, timeout=_TRANSFER_S)
        self._verify(path, len(content))

    def replace(self, path: str, content: bytes) -> None:
        """Like `put`, but an upload that breaks off leaves the earlier object whole."""
        self.put(f"{path}.part", content)
        self._run(["moveto", "--ignore-times"], f"{path}.part", path, timeout=_TRANSFER_S)
        self._verify(path, len(content))

    def get(self, path: str) -> bytes:
        # A bucket answers for a missing object as for an empty directory.
        if not (content := self._run(["cat"], path, timeout=_TRANSFER_S)):
            raise NotFound("Cold storage has no such object.")
        return content

    def files(self, directory: str, *, recursive: bool) -> list[str]:
        """Their paths. A missing directory has none, which is all that a bucket can say."""
        try:
            listing = self._run(
                ["lsf", "--files-only", f"--recursive={recursive}"],
                directory,
                timeout=_TRANSFER_S if recursive else _CALL_S,
            )
        except NotFound:
            return []
        return [f"{directory}/{name}" for name in listing.decode().splitlines()]

    def make_private(self, directory: str) -> None:
        """What is already there, if the remote is a folder on this machine."""
        folder = Path(self._options.archive_remote, directory)
        make_private(folder, *folder.rglob("*"))

    def remove(self, path: str) -> None:
        self._run(["deletefile"], path)

    def remove_all(self, directory: str) -> int:
        """Returns how many objects were there."""
        if count := len(self.files(directory, recursive=True)):
            self._run(["delete", "--rmdirs"], directory, timeout=_TRANSFER_S)
        return count

    def _verify(self, path: str, size: int) -> None:
        try:
            stored = json.loads(self._run(["lsjson", "--stat"], path))["Size"]
        except (ValueError, KeyError, TypeError):
            stored = "an unknown number"
        if stored != size:
            raise ArchiveUnreachable(f"Cold storage holds {stored} of the {size} bytes that were uploaded.")

    def _run(self, command: list[str], *paths: str, content: bytes = b"", timeout: float = _CALL_S) -> bytes:
        options = self._options
        if not (root := options.archive_remote):
            raise ArchiveUnreachable("This server is no longer given its cold storage (--archive-remote).")
        config = [f"--config={options.rclone_config.expanduser()}"] if options.rclone_config else []
        prefix = root if root.endswith((":", "/")) else f"{root}/"
        arguments = [options.rclone, *command, *config, *_PATIENCE, "--", *(prefix + path for path in paths)]
        try:
            done = subprocess.run(
                arguments, input=content, capture_output=True, timeout=timeout, check=False, umask=0o077
            )
        except OSError as error:
            cause = f"cannot run {options.rclone}: {error.strerror}"
        except subprocess.TimeoutExpired:
            cause = f"no end after {timeout} s"
        else:
            if done.returncode == 0:
                return done.stdout
            if done.returncode in _NOT_FOUND:
                raise NotFound("Cold storage has no such object.")
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].replace(root, self.name)
        # The cause names hosts and paths, so it is for the operator's log and not for the page.
        log.warning("rclone %s failed: %s", command[0], cause)
        raise ArchiveUnreachable("Cold storage is not answering.")
