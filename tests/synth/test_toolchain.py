"""`streampe toolchain install`, with the real apt on a small signed mirror in a folder."""

import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streampe.cli import main
from streampe.synth import ToolError, debian, install_toolchain, tools
from streampe.synth.xc7 import programs
from support.hdl.icarus import check

pytestmark = pytest.mark.synth

LOADER = '#!/bin/sh\nshift 2\nexec "$@"\n'
CHIPDBS, DATABASES = "share/nextpnr/himbaechel/xilinx", "share/prjxray/database"
PACKAGES = {
    "libc6": ["lib/any-linux-gnu/ld-linux.so"],
    "nextpnr-himbaechel-xilinx": ["bin/nextpnr-himbaechel-xilinx"],
    "nextpnr-himbaechel-xilinx-chipdb": [
        f"{CHIPDBS}/chipdb-{die}.bin" for die in ("xc7z010", "xc7z020", "xc7a50t")
    ],
    "prjxray": ["bin/bitread", "bin/xc7frames2bit"],
    "prjxray-database": [
        f"{DATABASES}/{die}/tilegrid.json" for die in ("zynq7/xc7z010", "zynq7/xc7z020", "artix7/a")
    ],
    "device-tree-compiler": ["bin/dtc"],
}


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The mirror, its key as trusted.gpg, and an unrelated key as other.gpg."""
    root, index = tmp_path_factory.mktemp("archive"), ""
    for name, files in PACKAGES.items():
        control = f"Package: {name}\nVersion: 1.2\nArchitecture: all\nDescription: x\n"
        if name != "libc6":
            control += "Depends: libc6\n"
        texts = {f"usr/{file}": LOADER if name == "libc6" else "#!/bin/sh\n" for file in files}
        for file, text in {**texts, "DEBIAN/control": control}.items():
            (root / name / file).parent.mkdir(0o755, parents=True, exist_ok=True)
            (root / name / file).write_text(text)
            (root / name / file).chmod(0o755)
        check("dpkg-deb", "--build", name, f"{name}.deb", cwd=root)
        sha256, size = digest(root / f"{name}.deb")
        index += f"{control}Filename: {name}.deb\nSHA256: {sha256}\nSize: {size}\n\n"

    architecture = check("dpkg", "--print-architecture", cwd=root).strip()
    suite, listed = root / "dists" / programs.SUITE, f"main/binary-{architecture}/Packages"
    (suite / listed).parent.mkdir(parents=True)
    (suite / listed).write_text(index)
    (suite / "Release").write_text(
        f"Codename: {programs.SUITE}\nLabel: Debian\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
        f"Architectures: {architecture}\nComponents: main\n"
        "SHA256:\n {} {} {}\n".format(*digest(suite / listed), listed)
    )
    home = tmp_path_factory.mktemp("g")
    gpg = ["gpg", "--homedir", home, "--batch", "--passphrase", ""]
    try:
        for key in "trusted", "other":
            check(*gpg, "--quick-generate-key", key, "ed25519", "sign", "never", cwd=root)
            check(*gpg, "--output", f"{key}.gpg", "--export", key, cwd=root)
        check(*gpg, "-u", "trusted", "--output", "InRelease", "--clearsign", "Release", cwd=suite)
    finally:
        check("gpgconf", "--homedir", home, "--kill", "gpg-agent", cwd=root)
    return root


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, archive):
    """apt's settings name the test's mirror alone, trust anything, and have a hook."""
    for folder in "etc/apt.conf.d", "state/lists/partial":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "etc/sources.list").write_text(f"deb copy:{archive} testing main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc "{tmp_path}/etc"; Dir::State "{tmp_path}/state"; Dir::Cache "{tmp_path}/state";'
        'APT::Sandbox::User "root"; Acquire::AllowInsecureRepositories "true";'
        'APT::Get::AllowUnauthenticated "true";'
        f'APT::Update::Post-Invoke {{"touch {tmp_path}/hooked";}};\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "a [cache]"))
    monkeypatch.setattr(debian, "KEYRING", archive / "trusted.gpg")
    monkeypatch.setattr(debian.platform, "freedesktop_os_release", lambda: {"ID": "debian"})
    return tmp_path / "a [cache]"


def left_in(cache):
    return {path.name for path in cache.glob("*")} - {"toolchain.lock"}


def test_installs_from_apts_mirror_and_touches_nothing_else(tmp_path, cache, capsys):
    assert main(["toolchain", "status"]) == 1
    assert "run `streampe toolchain install`" in capsys.readouterr().err
    before = set(tmp_path.rglob("*"))
    assert main(["toolchain", "install"]) == 0
    shown = capsys.readouterr()
    assert "Downloading prjxray-database" in shown.err
    assert f"installed in {cache}/toolchain" in shown.out
    assert {path for path in tmp_path.rglob("*") if cache not in path.parents} == before | {cache}
    assert left_in(cache) == {"toolchain"}

    found = programs.find()
    assert found.versions == dict.fromkeys(programs.PACKAGES, "1.2")
    assert tools.call(found.command("bitread"), tmp_path, "bitread.log") is None
    assert [path.name for path in found.database.parent.iterdir()] == ["zynq7"]

    assert main(["toolchain", "install", "--mirror", "copy:/nowhere"]) == 0
    assert capsys.readouterr().err == ""


def test_a_damaged_install_is_not_used_and_is_made_anew(cache):
    install_toolchain()
    programs.find().chipdb_of("xc7z020").unlink()
    assert programs.find() is None
    install_toolchain()
    assert programs.find().chipdb_of("xc7z020").exists()
    assert left_in(cache) == {"toolchain"}


def test_an_interrupted_install_leaves_nothing(cache):
    def interrupt(message):
        if message.startswith("Downloading prjxray"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install_toolchain(progress=interrupt)
    assert left_in(cache) == set()


def test_a_killed_install_is_never_found_and_the_next_clears_it_away(cache, archive):
    script = (
        "import os, sys; from streampe.synth.xc7 import programs;"
        "programs._drop_other_chips = lambda usr: os._exit(9);"
        "programs.install(mirror=sys.argv[1], keyring=sys.argv[2])"
    )
    arguments = [f"copy:{archive}", archive / "trusted.gpg"]
    assert subprocess.call([sys.executable, "-c", script, *arguments]) == 9
    assert left_in(cache)
    assert programs.find() is None
    install_toolchain()
    assert left_in(cache) == {"toolchain"}


def test_two_at_once_download_once(cache):
    messages = []
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(install_toolchain, progress=messages.append) for _ in range(2)]
    assert [run.result() for run in runs] == [cache / "toolchain"] * 2
    assert sum(message.startswith("Unpacking") for message in messages) == 1
    assert left_in(cache) == {"toolchain"}


def test_only_what_debians_key_vouches_for_is_unpacked(tmp_path, cache, archive):
    with pytest.raises(ToolError, match=r"other\.gpg does not vouch for it"):
        install_toolchain(keyring=archive / "other.gpg")

    mirror = shutil.copytree(archive, tmp_path / "mirror")
    content = (mirror / "prjxray.deb").read_bytes()
    (mirror / "prjxray.deb").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(ToolError, match="Hash Sum mismatch"):
        install_toolchain(mirror=f"copy:{mirror}")

    (mirror / "dists" / programs.SUITE / "InRelease").unlink()
    with pytest.raises(ToolError, match="not signed"):
        install_toolchain(mirror=f"copy:{mirror}")
    assert left_in(cache) == set()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--mirror", "mirror.example/debian"], "a mirror is an address such as"),
        (["--mirror", "copy:/a\ndeb copy:/b"], "a mirror is an address such as"),
        (["--mirror", "copy:/nowhere"], "name another with --mirror"),
        (["--keyring", "absent.gpg"], "there is no keyring at absent.gpg"),
    ],
)
def test_a_wrong_option_is_named(cache, capsys, options, cause):
    assert main(["toolchain", "install", *options]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert left_in(cache) == set()


def test_other_systems_are_told_what_to_do(tmp_path, cache, archive, monkeypatch):
    monkeypatch.setattr(debian.platform, "freedesktop_os_release", lambda: {"ID": "ubuntu"})
    with pytest.raises(ToolError, match="name no Debian mirror; add --mirror"):
        install_toolchain()

    monkeypatch.setattr(debian, "KEYRING", tmp_path / "debian-archive-keyring.gpg")
    with pytest.raises(ToolError, match="install the package debian-archive-keyring"):
        install_toolchain(mirror=f"copy:{archive}")

    monkeypatch.setattr(tools, "search_path", lambda: os.devnull)
    with pytest.raises(ToolError, match=r"has no apt-get\. Build on Debian or Ubuntu"):
        install_toolchain()
    assert left_in(cache) == set()
