// Turns an RGB pixel into a grey one, (red + 2 * green + blue) / 4, at one pixel a clock.
module grey (
    input  wire        clk,
    input  wire        rst,
    input  wire [23:0] s_axis_tdata,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output reg  [7:0]  m_axis_tdata,
    output reg         m_axis_tvalid,
    input  wire        m_axis_tready
);
    wire [7:0] red = s_axis_tdata[7:0], green = s_axis_tdata[15:8], blue = s_axis_tdata[23:16];
    wire [9:0] sum = red + {green, 1'b0} + blue;

    assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

    always @(posedge clk) begin
        if (s_axis_tready) begin
            m_axis_tdata <= sum[9:2];
            m_axis_tvalid <= s_axis_tvalid;
        end
        if (rst) m_axis_tvalid <= 0;
    end
endmodule
