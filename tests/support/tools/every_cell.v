// A small design in which Yosys finds every kind of cell that the open flow can emit.
// `sum` depends on all of them.

module every_cell (input clock, input [31:0] word, output reg [31:0] sum = 0);
    reg [31:0] a = 32'h1234_5678, b = 0;
    always @(posedge clock) {a, b} <= {word, a};

    // Flip-flops: set and reset, with the clock and without it
    reg [3:0] set = 4'b0101, reset = 4'b0011, preset = 4'b0110, cleared = 4'b1001;
    wire at_once = b[31];
    always @(posedge clock) if (a[4]) set <= 15; else if (a[5]) set <= a[3:0];
    always @(posedge clock) if (a[6]) reset <= 0; else if (a[7]) reset <= a[11:8];
    always @(posedge clock, posedge at_once) if (at_once) preset <= 15; else preset <= a[15:12];
    always @(posedge clock, posedge at_once) if (at_once) cleared <= 0; else cleared <= a[19:16];

    // Carry chains, a multiplier, and multiplexers wider than a LUT
    reg [15:0] total = 0;
    reg [9:0] product = 0;
    reg less = 0;
    wire [3:0] quarters = {b[12+a[1:0]], b[8+a[1:0]], b[4+a[1:0]], b[a[1:0]]};
    wire low, high, picked;
    MUXF7 low_half (.O(low), .I0(quarters[0]), .I1(quarters[1]), .S(a[2]));
    MUXF7 high_half (.O(high), .I0(quarters[2]), .I1(quarters[3]), .S(a[2]));
    MUXF8 whole (.O(picked), .I0(low), .I1(high), .S(a[3]));
    always @(posedge clock) begin
        total <= total + a[15:0];
        product <= a[4:0] * b[4:0];
        less <= a[23:0] < b[23:0];
    end

    // Shift registers with different enables: short, long, and with a tap that moves
    reg [11:0] short = 12'h0F5;
    reg [69:0] long = 70'h2A_DEAD_BEEF_0123_4567;
    reg [31:0] tapped = 32'hC0FF_EE15;
    always @(posedge clock) begin
        if (a[20]) short <= {short, a[21]};
        if (a[22]) long <= {long, a[23]};
        if (a[24]) tapped <= {tapped, a[25]};
    end

    // LUT RAM: shallow, deep with one port, and with three reading ports
    reg [5:0] shallow [0:31];
    reg [0:0] deep [0:127];
    reg [1:0] shared [0:31];
    always @(posedge clock) begin
        if (a[26]) shallow[a[4:0]] <= b[5:0];
        if (a[27]) deep[a[6:0]] <= b[6];
        if (a[28]) shared[a[9:5]] <= shared[a[9:5]] ^ b[8:7];
    end

    // Block RAM: wide; with two ports and byte enables; and a ROM whose output has a reset value
    (* ram_style = "block" *) reg [35:0] wide [0:511];
    (* ram_style = "block", no_rw_check *) reg [17:0] bytes [0:1023];
    (* rom_style = "block" *) reg [8:0] rom [0:2047];
    reg [35:0] from_wide = 0;
    reg [17:0] from_a = 0, from_b = 0;
    reg [8:0] from_rom = 9'h155;
    always @(posedge clock) begin
        if (a[29]) wide[a[8:0]] <= {a[3:0], b};
        from_wide <= wide[b[8:0]];
        from_rom <= a[30] ? 9'h0A5 : rom[a[10:0]];
    end
    always @(posedge clock) begin
        if (b[28]) bytes[{1'b0, a[8:0]}][8:0] <= b[8:0];
        if (b[27]) bytes[{1'b0, a[8:0]}][17:9] <= b[17:9];
        from_a <= bytes[{1'b0, a[8:0]}];
    end
    always @(posedge clock) begin
        if (b[30]) bytes[{1'b1, b[8:0]}][8:0] <= a[8:0];
        if (b[29]) bytes[{1'b1, b[8:0]}][17:9] <= a[17:9];
        from_b <= bytes[{1'b1, b[8:0]}];
    end

    integer n;
    initial begin
        for (n = 0; n < 32; n = n + 1) shallow[n] = n * 37 + 5;
        for (n = 0; n < 128; n = n + 1) deep[n] = n % 3 == 0;
        for (n = 0; n < 32; n = n + 1) shared[n] = n % 3;
        for (n = 0; n < 16; n = n + 1) wide[n] = 36'h9_8765_4321 * n;
        for (n = 0; n < 16; n = n + 1) bytes[n] = 12345 * n;
        for (n = 0; n < 64; n = n + 1) rom[n*32] = n * n + 3;
    end

    reg [31:0] left = 0, right = 0;
    always @(posedge clock) begin
        left <= {set, reset, preset, cleared, total} ^ from_wide[31:0] ^ {from_rom, from_a};
        right <= {from_wide[35:32], product, less, picked, short[11], long[69], tapped[b[4:0]],
                  shallow[b[4:0]], deep[a[6:0]], shared[a[9:5]], shared[b[4:0]], shared[b[9:5]]}
                 ^ from_b;
        sum <= left ^ right;
    end
endmodule

module streampe_top;
    wire [3:0] clocks;
    wire [31:0] word, sum;
    wire clock;
    BUFG buffer (.I(clocks[0]), .O(clock));
    (* keep *) PS7 processor (
        .FCLKCLK(clocks), .MAXIGP0ACLK(clock), .MAXIGP0WDATA(word), .MAXIGP0RDATA(sum)
    );
    every_cell cells (clock, word, sum);
endmodule
