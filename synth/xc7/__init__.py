"""The open flow for the XC7Z010 and XC7Z020, from Yosys's netlist to a checked bitstream."""
