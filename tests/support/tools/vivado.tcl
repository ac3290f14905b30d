# Stands in for `vivado -mode batch -source SCRIPT`: records each command in calls.txt, checks the
# files that commands read, and writes those that a flow reads back. Any other command is an error.
# The environment sets the results: SETUP_SLACK, HOLD_SLACK, CLOCKS, INTERFACES, FAIL_IN, BIT_FILE.

set calls [open calls.txt w]
fconfigure $calls -buffering line

proc setting {name default} {
    if {[info exists ::env($name)]} { return $::env($name) }
    return $default
}

proc stand_in {name {body {}}} {
    namespace eval ::[namespace qualifiers $name] {}
    proc ::$name args [string map [list NAME $name BODY $body] {
        puts $::calls [join [list NAME {*}$args] \t]
        if {[setting FAIL_IN {}] eq "NAME"} { error "\[Common 17-69\] Command failed: NAME" }
        BODY
    }]
}

proc require_files {paths} {
    foreach path $paths {
        if {![file isfile $path]} { error "no such file: $path" }
    }
}

foreach name {
    create_project close_project current_fileset update_compile_order set_property
    synth_design opt_design place_design phys_opt_design route_design write_checkpoint
    report_timing_summary create_clock set_input_jitter get_pins
    ipx::package_project ipx::current_core ipx::create_xgui_files ipx::update_checksums
    ipx::check_integrity ipx::save_core
} { stand_in $name }

stand_in add_files { require_files [lindex $args end] }
stand_in read_verilog { require_files $args }
stand_in read_xdc { source [lindex $args end] }
stand_in get_clocks { return [setting CLOCKS [lindex $args end]] }
stand_in get_timing_paths { return [string range [lindex $args end] 1 end] }
stand_in get_property { return [setting [string toupper [lindex $args end]]_SLACK 0.250] }
stand_in write_bitstream { file copy $::env(BIT_FILE) [lindex $args end] }
stand_in ipx::get_bus_interfaces { return [lsearch -inline $::env(INTERFACES) [lindex $args 0]] }
stand_in report_utilization {
    set report [open [lindex $args end] w]
    puts $report {
|          Site Type         | Used | Fixed | Prohibited | Available | Util% |
| Slice LUTs                 | 5432 |     0 |          0 |     53200 | 10.21 |
|   LUT as Logic             | 5000 |     0 |          0 |     53200 |  9.40 |
| Slice Registers            | 7000 |     0 |          0 |    106400 |  6.58 |
| Block RAM Tile    |  7.5 |     0 |       140 |  5.36 |
| DSPs      |    0 |     0 |          0 |       220 |  0.00 |}
    close $report
}

if {[catch {source [lindex $argv [expr {[lsearch $argv -source] + 1}]]} message]} {
    puts "ERROR: $message"
    exit 1
}
