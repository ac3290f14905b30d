"""Unpack Debian's signed packages into a folder, with no root and no change to the system."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from . import tools
from .tools import Progress, ToolError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PUBLIC_MIRROR = "https://deb.debian.org/debian"

# The system's settings stay, for its proxy. Its hooks would act on the system, its pins and
# extra indexes are not meant for us, and nothing may waive the signatures.
_SETTINGS = """
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
#clear AptCli::Hooks;
#clear Binary::apt-get;
#clear DPkg;
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
APT::Install-Recommends "false";
APT::Install-Suggests "false";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "3";
"""

_NO_CACHE = ("-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=")
"""Even a query would have the system's apt write these files."""


def unsupported() -> str | None:
    """Say why this system cannot unpack Debian's packages, if it cannot."""
    absent = [program for program in ("apt-get", "dpkg-deb") if not tools.find(program)]
    return f"this system has no {absent[0]}" if absent else None


class Archive:
    """Some ``suites`` of a Debian mirror, seen through an apt whose state is all in ``folder``.

    ``mirror`` defaults to the one that the system's apt uses, ``keyring`` to Debian's as the system
    has it, and ``architecture`` to this machine's. Making one downloads the indexes.
    """

    def __init__(
        self,
        folder: Path,
        suites: Sequence[str],
        *,
        architecture: str | None = None,
        mirror: str | None = None,
        keyring: Path | None = None,
        progress: Progress = tools.silent,
    ) -> None:
        if problem := unsupported():
            raise ToolError(f"Debian's packages cannot be fetched: {problem}")
        mirror = system_mirror() if mirror is None else mirror
        if not re.fullmatch(r'[a-z][a-z0-9+]*:/[^\s#"\[\]]+', mirror):
            raise ValueError(f"a mirror is an address such as {PUBLIC_MIRROR}, not {mirror!r}")
        if keyring is not None and not keyring.is_file():
            raise ValueError(f"there is no keyring at {keyring}")
        self._folder, self._progress = folder.absolute(), progress
        for name in ("lists/partial", "keys", "empty"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        keyring = keyring or _system_keyring(folder)
        shutil.copyfile(keyring, folder / "keys" / f"debian{keyring.suffix or '.gpg'}")
        (folder / "sources.list").write_text("".join(f"deb {mirror} {s} main\n" for s in suites))
        (folder / "apt.conf").write_text(_SETTINGS)
        (folder / "status").write_text("")  # Nothing counts as installed.
        self._options = _apt_options(self._folder, architecture)

        progress(f"Reading the index of Debian {' and '.join(suites)}")
        try:
            self._apt(["update"], self._folder)
        except ToolError as error:
            unsigned = re.search("NO_PUBKEY|not signed|Missing key", str(error))
            remedy = (
                f"{keyring} does not vouch for it; name a newer debian-archive-keyring's file "
                "with --keyring"
                if unsigned
                else "check the network, or name another with --mirror"
            )
            raise ToolError(f"cannot read Debian's mirror: {error}; {remedy}") from None

    def download(
        self, packages: Sequence[str], *, dependencies: bool = True, prefer: str | None = None
    ) -> list[Path]:
        """Return the .deb files of ``packages``, from the suite to ``prefer`` where it has them."""
        into = Path(tempfile.mkdtemp(prefix="debs-", dir=self._folder))
        (into / "partial").mkdir()
        action = ["install", "--yes", "--download-only"] if dependencies else ["download"]
        suite = ["--target-release", prefer] if prefer else []
        self._apt([f"-oDir::Cache::archives={into}", *action, *suite, *packages], into)
        return sorted(into.glob("*.deb"))

    def _apt(self, arguments: Sequence[str], directory: Path) -> None:
        complaints = []

        def watch(line: str) -> None:
            if fetched := re.match(r"Get:\d+ \S+ \S+ \S+ (\S+) .*\[(.+)\]$", line):
                self._progress(f"Downloading {fetched[1]} ({fetched[2]})")
            elif line.startswith(("E: ", "W: GPG", "W: OpenPGP")):
                complaints.append(line[3:].rstrip(". "))

        command = ["apt-get", "-q", "-c", str(self._folder / "apt.conf"), *self._options]
        if status := tools.follow([*command, *arguments], directory, watch, LC_ALL="C"):
            raise ToolError(complaints[0] if complaints else f"apt-get ended with status {status}")


def _apt_options(folder: Path, architecture: str | None) -> list[str]:
    """Return the options that point apt at the files in ``folder``, and away from the system's."""
    places = {
        "State": "",
        "Cache": "",
        "Log": "",
        "Etc::sourceparts": "empty",
        "Etc::preferencesparts": "empty",
        "Etc::trusted": "empty/none",
        "Etc::preferences": "empty/none",
        "State::lists": "lists",
        "State::status": "status",
        "Etc::sourcelist": "sources.list",
        "Etc::trustedparts": "keys",
    }
    options = [f"-oDir::{key}={folder / name}" for key, name in places.items()]
    if architecture is not None:
        options += [f"-oAPT::Architecture={architecture}", f"-oAPT::Architectures::={architecture}"]
    return options


def system_mirror() -> str:
    """Return the Debian mirror in apt's settings."""
    # The full stop keeps an empty label from vanishing when a line is split.
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT) $(LABEL)."

    def sources(*options: str) -> list[list[str]]:
        text = _output("apt-get", "indextargets", *_NO_CACHE, *options, "--format", fields)
        return [line.split(maxsplit=3) for line in text.splitlines()]

    found = [uri for uri, *_, label in sources() if label == "Debian."]
    # Labels are known only after an update. Until then, the suite's name has to tell.
    system = platform.freedesktop_os_release()
    if not found and system["ID"] == "debian":
        suites = {system.get("VERSION_CODENAME"), "stable", "testing", "unstable", "sid"}
        listed = sources("--no-release-info")
        found = [uri for uri, suite, part, *_ in listed if suite in suites and part == "main"]
    if not found:
        raise ToolError(f"apt's settings name no Debian mirror; add --mirror {PUBLIC_MIRROR}")
    return found[0]


def _system_keyring(folder: Path) -> Path:
    """Ubuntu does not install Debian's keys, but its own signed archive has them."""
    if KEYRING.is_file():
        return KEYRING
    package = KEYRING.stem
    tools.follow(["apt-get", *_NO_CACHE, "download", package], folder, tools.silent)
    unpack(folder.glob(f"{package}_*.deb"), folder / package)
    keyring = folder / package / "usr/share/keyrings" / KEYRING.name
    if not keyring.is_file():
        raise ToolError(
            f"Debian's signatures cannot be checked without {KEYRING}; "
            f"install the package {package}, or name a copy of that file with --keyring"
        )
    return keyring


def field(package: Path, name: str) -> str:
    """Return a field of a .deb file, such as its Depends."""
    return _output("dpkg-deb", "--field", str(package), name).strip()


def unpack(packages: Iterable[Path], root: Path) -> dict[str, str]:
    """Unpack .deb files under ``root``, running none of their scripts; return their versions."""
    root.mkdir(parents=True, exist_ok=True)
    versions = {}
    for package in packages:
        _output("dpkg-deb", "--extract", str(package), str(root))
        versions[field(package, "Package")] = field(package, "Version")
    return versions


def launcher(root: Path) -> list[str]:
    """Return the words that start a program on the C library under ``root``, not the system's."""
    loaders = [*root.glob("usr/lib/*-linux-*/ld-linux*"), *root.glob("lib/*/ld-linux*")]
    if not loaders:
        raise ToolError(f"{root} holds no C library")
    loader = loaders[0]
    libraries = [str(root / prefix / loader.parent.name) for prefix in ("usr/lib", "lib")]
    return [str(loader), "--library-path", ":".join(libraries)]


def make_once(
    folder: Path,
    make: Callable[[Path, Path], object],
    *,
    is_whole: Callable[[Path], bool] = Path.is_dir,
    progress: Progress = tools.silent,
) -> bool:
    """Unless ``folder`` is whole, have ``make(tree, scratch)`` fill a tree that then becomes it.

    The folder appears whole or not at all, whatever interrupts this and however many run at once.
    Return whether this call made it.
    """
    import fcntl  # Windows lacks it, and never gets here.

    if is_whole(folder):
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another process that is making {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError:
            pass  # Some network file systems have no locks.
        prefix = f"{folder.name}.partial-"
        for abandoned in folder.parent.iterdir():
            if abandoned.name.startswith(prefix):
                shutil.rmtree(abandoned, ignore_errors=True)
        if is_whole(folder):
            return False
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as name:
            tree, scratch = Path(name, "tree"), Path(name, "scratch")
            tree.mkdir()
            scratch.mkdir()
            make(tree, scratch)
            if folder.exists():
                folder.rename(Path(name, "damaged"))
            tree.rename(folder)
        return True


def _output(program: str, *arguments: str) -> str:
    done = subprocess.run(
        [tools.find(program) or program, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise ToolError(f"{program} failed: {' '.join(done.stderr.split())}")
    return done.stdout
