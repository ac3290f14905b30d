"""Exported cores in other people's tools: Verilator, Icarus, a C compiler, FuseSoC and Tcl."""

import re
import sys
from pathlib import Path

import pytest

from streampe import abi
from streampe.abi import descriptors, registers
from streampe.cli import main
from support.hdl.icarus import check, ports_of
from support.tools.stand_ins import VIVADO, vivado_calls

pytestmark = pytest.mark.synth

CORES = {
    "concat": "concat",
    "crop": "crop",
    "logical": "logical",
    "expand": "sequence_expand",
    "engine": "engine",
    "wide": "engine --data-width 128 --address-width 40 --inputs 2 --operators concat",
    "narrow": "concat --lanes 1 --element-bits 8 --inputs 8 --framing count",
    "convert": "convert",
    "compare": "logical --compare --lanes 2",
    "planes": "transpose --input-shape 5,7,3 --axes 2,0,1",
    "whole": "transpose --input-shape 4,4,2 --axes 2,0,1",
    "border": "pad --input-shape 5,7 --pad-width 1,0,2,2 --lanes 2",
    "split": "split --outputs 3",
    "alpha": "concat --framing video --element-bits 10 --pixels 2 "
    "--input-shape 3,5,3 3,5,1 --axis 2",
    "folded": "split --framing count --element-bits 2 --beats 3,1,5 "
    "--input-shape 4,6 --axis 1 --num 2",
    "roi": "crop --framing video --input-shape 5,6,3 --offsets 1,2,0 --shape 3,3,3",
    "both": "logical --framing count --op and --input-shape 5,3 --lanes 2",
    "beams": "sequence_expand --input-shape 3,5 --repeats 2,0,3 --depth 8 --lanes 8",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ip with [odd] $name")


@pytest.fixture(scope="module")
def core(folder):
    def verilog(name):
        if not (folder / f"{name}.v").exists():
            assert main(["export", *CORES[name].split(), "--name", name, "-o", str(folder)]) == 0
        return (folder / f"{name}.v").read_text()

    return verilog


@pytest.mark.parametrize("name", CORES)
def test_verilator_icarus_and_a_c_compiler_have_nothing_to_say(core, folder, name):
    core(name)
    lint = ["verilator", "--lint-only", "-Wall", "--language", "1364-2005", f"{name}.v"]
    assert check(*lint, cwd=folder) == ""
    assert check("iverilog", "-g2005", "-Wall", "-t", "null", f"{name}.v", cwd=folder) == ""
    (folder / "use.c").write_text(f'#include "{name}.h"\n' * 2)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-fsyntax-only"]
    assert check("cc", *strict, "use.c", cwd=folder) == ""


def test_two_cores_of_one_kind_share_a_design(core, folder):
    core("crop")
    core("roi")
    check("iverilog", "-g2005", "-t", "null", "crop.v", "roi.v", cwd=folder)
    (folder / "use.c").write_text('#include "crop.h"\n#include "roi.h"\n')
    assert check("cc", "-Wall", "-fsyntax-only", "use.c", cwd=folder) == ""


def test_the_engine_has_every_pin_of_axi4_and_axi4_lite(core):
    def pins(bus, channels):
        return [
            f"{bus}_{channel}{pin}"
            for channel, names in channels.items()
            for pin in f"{names} valid ready".split()
        ]

    request = "id addr len size burst lock cache prot qos"
    lite = {"aw": "addr prot", "w": "data strb", "b": "resp", "ar": "addr prot", "r": "data resp"}
    full = {"aw": request, "w": "data strb last", "b": "id resp", "ar": request}
    full["r"] = "id data resp last"
    ports = ports_of(core("wide"))
    assert set(ports) == {"aclk", "aresetn", "irq", *pins("s_axi", lite), *pins("m_axi", full)}
    assert ports["m_axi_araddr"] == ("output", 40)
    assert ports["m_axi_rdata"] == ("input", 128)
    assert ports["s_axi_awaddr"] == ("input", 12)
    assert core("wide").count("X_INTERFACE_INFO") == len(ports)


def run_c(folder, header, statements):
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {statements} }}\n'
    (folder / "main.c").write_text(source)
    check("cc", "-Wall", "-Werror", "-o", "main", "main.c", cwd=folder)
    return [int(word) for word in check("./main", cwd=folder).split()]


def test_c_builds_the_same_command_as_python(core, folder):
    core("concat")
    command = abi.concat_command([(999, 70001), (999, 3), (999, 260)], 1)
    fields = command.layout.unpack(int(command))
    sets = [f"CONCAT_SET(words, CMD_{name.upper()}, {value});" for name, value in fields.items()]
    words = run_c(
        folder,
        "concat.h",
        "uint32_t words[CONCAT_CMD_WORDS] = {0}; CONCAT_SET(words, CMD_ELEMENTS, -1);"
        + "".join(sets)
        + r'for (unsigned n = 0; n < CONCAT_CMD_WORDS; n++) printf("%u\n", words[n]);',
    )
    assert 32 * len(words) == ports_of(core("concat"))["s_axis_cmd_tdata"][1]
    assert sum(word << 32 * n for n, word in enumerate(words)) == int(command)


def test_c_sees_the_same_registers_and_descriptors_as_python(core, folder):
    core("engine")
    expected = {f"REG_{register.name}": register.offset for register in registers.REGISTERS}
    expected |= {f"FAULT_{fault.name}": fault.value for fault in abi.Fault}
    expected |= {
        "CONFIG": registers.encode_config(abi.EngineParameters()),
        "CAPABILITIES": registers.encode_capabilities(abi.EngineParameters()),
        "LOGICAL_BITS": abi.commands.COMPARE_COMMAND.width,
        "SHUFFLE_BITS": abi.shuffle.SHUFFLE_COMMAND.width,
        "SHUFFLE_ENTRY_FILL": abi.shuffle.FILL,
        "READ_JOINED_MASK": descriptors.BODIES[descriptors.Kind.READ].mask("joined"),
        "STEP_CONVERSION_SOURCE_SHIFT": 5,
        "FORMAT_HALF": abi.conversions.Format.HALF,
        "REG_STATUS_FAULT_MASK": registers.STATUS.layout.mask("fault"),
        "WORD_KIND_MASK": descriptors.DESCRIPTOR_WORD.mask("kind"),
        "RUN_ADDRESS_MASK": descriptors.BODIES[descriptors.Kind.RUN].mask("address"),
        "KIND_LOOP": descriptors.Kind.LOOP,
        "OPERATOR_CROP": descriptors.Operator.CROP,
        "CONCAT_BITS": abi.concat_command([(1,)], 0).layout.width,
    }
    prints = "".join(rf'printf("%llu\n", (unsigned long long)ENGINE_{name});' for name in expected)
    assert run_c(folder, "engine.h", prints) == list(expected.values())


def test_fusesoc_sets_up_a_design_that_depends_on_two_cores(core, folder, tmp_path):
    for name in ("crop", "engine"):
        core(name)
        for suffix in (".v", ".core"):
            (tmp_path / name).with_suffix(suffix).write_text(
                (folder / f"{name}{suffix}").read_text()
            )
    (tmp_path / "user.core").write_text(
        "CAPI=2:\nname: ::user:0\nfilesets: {rtl: {depend: [crop, engine]}}\n"
        "targets: {default: {filesets: [rtl], toplevel: crop, flow: lint, "
        "flow_options: {tool: verilator}}}\n"
    )
    (tmp_path / "fusesoc.conf").write_text("[main]\ncache_root = cache\n")
    fusesoc = [Path(sys.executable).with_name("fusesoc"), "--config", "fusesoc.conf"]
    for target in (["user"], ["--target", "lint", "crop"]):
        check(*fusesoc, "--cores-root", ".", "run", "--setup", *target, cwd=tmp_path)
    copied = sorted(path.name for path in tmp_path.glob("build/*/*/src/*/*.v"))
    assert copied == ["crop.v", "crop.v", "engine.v"]


@pytest.mark.parametrize("name", ["crop", "engine"])
def test_the_packaging_script_runs_from_anywhere(core, folder, tmp_path, monkeypatch, name):
    tagged = set(re.findall(r'X_INTERFACE_INFO = "\S+ (\w+) ', core(name)))
    command = ["tclsh", VIVADO, "-mode", "batch", "-source", folder / f"{name}_package.tcl"]
    monkeypatch.setenv("INTERFACES", " ".join(tagged))
    check(*command, cwd=tmp_path)
    calls = vivado_calls(tmp_path)
    assert ["set_property", "top", name, ""] in calls
    assert {call[1] for call in calls if call[0] == "ipx::get_bus_interfaces"} == tagged
    (package,) = (call for call in calls if call[0] == "ipx::package_project")
    assert package[1:3] == ["-root_dir", str(folder / f"{name}_ip")]
    assert [call[0] for call in calls[-2:]] == ["ipx::save_core", "close_project"]

    monkeypatch.setenv("INTERFACES", " ".join(tagged - {"aresetn"}))
    with pytest.raises(AssertionError, match="did not infer the interface aresetn"):
        check(*command, cwd=tmp_path)
