// RAMB18E1 and RAMB36E1, after AMD's UG473, in the modes that Yosys picks for a BlockRam: one
// clock, no output register, and either two ports of 9 to 36 bits (TDP) or one writing and one
// reading port of the full width (SDP). Any other use stops the simulation.
//
// The contents start unknown, and so is a read of a byte that is being written: the logic claims
// to need neither.
//
// With the argument +miswired, a port of the full width stores its low parity inputs twice, a
// mistake that Yosys 0.64 made. That shows whether a test would notice, with no second netlist.

`define BLOCK_RAM(NAME, LANES, ADDRESS_BITS) \
module NAME #( \
    parameter RAM_MODE = "TDP", DOA_REG = 0, DOB_REG = 0, \
    parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0, \
    parameter RAM_EXTENSION_A = "NONE", RAM_EXTENSION_B = "NONE" \
) ( \
    input CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, REGCEAREGCE, REGCEB, \
    input RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB, \
    input [ADDRESS_BITS-1:0] ADDRARDADDR, ADDRBWRADDR, \
    input [8*LANES-1:0] DIADI, DIBDI, \
    input [LANES-1:0] DIPADIP, DIPBDIP, WEA, \
    input [2*LANES-1:0] WEBWE, \
    output [8*LANES-1:0] DOADO, DOBDO, \
    output [LANES-1:0] DOPADOP, DOPBDOP \
); \
    initial if (DOA_REG != 0 || DOB_REG != 0 \
            || RAM_EXTENSION_A != "NONE" || RAM_EXTENSION_B != "NONE") \
        $fatal(1, "block_ram.v models neither output registers nor cascades"); \
    always @(posedge CLKARDCLK) if (RSTRAMARSTRAM || RSTRAMB || CLKBWRCLK === 0) \
        $fatal(1, "block_ram.v models neither resets nor a second clock"); \
    reg miswired; \
    initial miswired = WRITE_WIDTH_B == 18 * LANES && $test$plusargs("miswired"); \
    block_ram #( \
        LANES, RAM_MODE == "SDP", \
        READ_WIDTH_A, READ_WIDTH_B, WRITE_WIDTH_A, WRITE_WIDTH_B \
    ) ram ( \
        CLKARDCLK, ENARDEN, ENBWREN, ADDRARDADDR[12+LANES/2:3], ADDRBWRADDR[12+LANES/2:3], \
        {DIBDI, DIADI}, {miswired ? DIPADIP : DIPBDIP, DIPADIP}, WEA, WEBWE, \
        {DOBDO, DOADO}, {DOPBDOP, DOPADOP} \
    ); \
endmodule

`BLOCK_RAM(RAMB18E1_model, 2, 14)
`BLOCK_RAM(RAMB36E1_model, 4, 16)

// A port's pins carry `Lanes` bytes, each with a parity bit; B's follow A's. In SDP mode A reads
// and B writes, each through the pins of both.
module block_ram #(
    parameter Lanes = 4, Sdp = 0, ReadA = 0, ReadB = 0, WriteA = 0, WriteB = 0
) (
    input clock, enable_a, enable_b,
    input [9+Lanes/2:0] address_a, address_b,  // Of bytes
    input [16*Lanes-1:0] data_in,
    input [2*Lanes-1:0] parity_in,
    input [Lanes-1:0] write_a,
    input [2*Lanes-1:0] write_b,
    output reg [16*Lanes-1:0] data_out,
    output reg [2*Lanes-1:0] parity_out
);
    localparam BytesA = (ReadA | WriteA) / 9, BytesB = (ReadB | WriteB) / 9;
    localparam PinsB = Sdp ? 0 : Lanes;

    function fits(input integer width);
        fits = width == 0 || width == 9 || width == 18 || width == 9 * Lanes;
    endfunction

    initial if (Sdp ? ReadA != 18 * Lanes || WriteB != 18 * Lanes || ReadB != 0 || WriteA != 0
                    : !fits(ReadA | WriteA) || !fits(ReadB | WriteB))
        $fatal(1, "block_ram.v does not model these widths");

    reg [8:0] bytes [0:1024*Lanes-1];

    // A port ignores the address bits within its word.
    wire [31:0] a = address_a & ~(BytesA - 1), b = address_b & ~(BytesB - 1);

    function [8:0] fetch(input integer at);
        if (enable_a && WriteA != 0 && at >= a && at < a + BytesA && write_a[at-a]
                || enable_b && WriteB != 0 && at >= b && at < b + BytesB && write_b[at-b])
            fetch = 9'bx;
        else
            fetch = bytes[at];
    endfunction

    integer n;
    always @(posedge clock) begin
        if (enable_a) for (n = 0; n < BytesA; n = n + 1) begin
            if (ReadA != 0) {parity_out[n], data_out[8*n+:8]} <= fetch(a + n);
            if (WriteA != 0 && write_a[n%Lanes]) bytes[a+n] <= {parity_in[n], data_in[8*n+:8]};
        end
        if (enable_b) for (n = 0; n < BytesB; n = n + 1) begin
            if (ReadB != 0) {parity_out[PinsB+n], data_out[8*(PinsB+n)+:8]} <= fetch(b + n);
            if (WriteB != 0 && write_b[n])
                bytes[b+n] <= {parity_in[PinsB+n], data_in[8*(PinsB+n)+:8]};
        end
        // A narrow port must drive all its write enables, repeating those of its own bytes.
        if (!Sdp) for (n = 0; n < Lanes; n = n + 1)
            if (WriteA != 0 && write_a[n] !== write_a[n%(WriteA/9)]
                    || WriteB != 0 && write_b[n] !== write_b[n%(WriteB/9)])
                $fatal(1, "a narrow port's write enables differ");
    end
endmodule
