// A RAMB18E1 as two 18-bit ports on one clock, the only way in which the units use it.
// A read of the word that is being written gives X: the units claim never to use such a read.
module block_ram #(
    parameter RAM_MODE = "TDP", DOA_REG = 0, DOB_REG = 0,
    parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0
) (
    input CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, REGCEAREGCE, REGCEB,
    input RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB,
    input [13:0] ADDRARDADDR, ADDRBWRADDR,
    input [15:0] DIADI, DIBDI,
    input [1:0] DIPADIP, DIPBDIP, WEA,
    input [3:0] WEBWE,
    output reg [15:0] DOADO, DOBDO,
    output reg [1:0] DOPADOP, DOPBDOP
);
    reg [17:0] words [0:1023];
    wire [9:0] a = ADDRARDADDR[13:4], b = ADDRBWRADDR[13:4];
    wire write_a = ENARDEN && WEA, write_b = ENBWREN && WEBWE;

    initial if (RAM_MODE != "TDP" || DOA_REG || DOB_REG
            || (READ_WIDTH_A | READ_WIDTH_B | WRITE_WIDTH_A | WRITE_WIDTH_B) != 18)
        $fatal(1, "block_ram.v does not model this RAMB18E1");

    always @(posedge CLKARDCLK) begin
        if (RSTRAMARSTRAM || RSTRAMB || ^WEA || ^WEBWE)
            $fatal(1, "block_ram.v models neither resets nor byte enables");
        if (write_a) words[a] <= {DIPADIP, DIADI};
        if (write_b) words[b] <= {DIPBDIP, DIBDI};
        if (ENARDEN) {DOPADOP, DOADO} <= write_b && a == b ? 18'bx : words[a];
        if (ENBWREN) {DOPBDOP, DOBDO} <= write_a && a == b ? 18'bx : words[b];
    end
endmodule
