`default_nettype none

// The SoC's memory: block RAM with one port to read and one to write, which the core and the
// processor share. The core always goes first, so that it sees the memory of the timing contract,
// with a READ_LATENCY of 3 and a WRITE_LATENCY of 1. The processor takes the cycles that are left.
module soc_memory #(
    parameter [31:0] ORIGIN = 0,  // a multiple of the size, rounded up to a power of two
    parameter BYTES = 1024,
    parameter BUS_BITS = 64,
    parameter READS_IN_FLIGHT = 8
) (
    input wire clk,
    input wire reset,

    // The processor, on Wishbone.
    input  wire        cyc,
    input  wire        stb,
    input  wire        we,
    input  wire [29:0] adr,
    input  wire [ 3:0] sel,
    input  wire [31:0] dat_w,
    output reg  [31:0] dat_r,
    output reg         ack,

    // The core, on AXI4.
    input  wire                  awvalid,
    output wire                  awready,
    input  wire [          31:0] awaddr,
    input  wire [           2:0] awsize,
    input  wire                  wvalid,
    output wire                  wready,
    input  wire [  BUS_BITS-1:0] wdata,
    input  wire [BUS_BITS/8-1:0] wstrb,
    input  wire                  wlast,
    output reg                   bvalid,
    output reg  [           1:0] bresp,
    input  wire                  arvalid,
    output wire                  arready,
    input  wire [           1:0] arid,
    input  wire [          31:0] araddr,
    input  wire [           7:0] arlen,
    input  wire [           2:0] arsize,
    output reg                   rvalid,
    input  wire                  rready,
    output reg  [           1:0] rid,
    output reg  [  BUS_BITS-1:0] rdata,
    output reg  [           1:0] rresp,
    output reg                   rlast
);
  localparam [1:0] OKAY = 0, DECODE_ERROR = 3;
  localparam LANES = BUS_BITS / 8, LOW = $clog2(LANES), HIGH = $clog2(BYTES);
  localparam QUEUE_BITS = $clog2(READS_IN_FLIGHT + 1);

  reg [BUS_BITS-1:0] cells[0:BYTES/LANES-1];

`ifdef VERILATOR
  initial if ($test$plusargs("preload")) $readmemh("memory.hex", cells);
`endif

  function is_outside;
    input [31:0] address;
    is_outside = address[31:HIGH] != ORIGIN[31:HIGH] || {1'b0, address[HIGH-1:0]} >= BYTES;
  endfunction

  reg host_has_read;
  wire host_asks = cyc && stb && !ack && !host_has_read;
  wire [31:0] host_address = {adr, 2'b00};
  wire [LOW-1:0] host_lane = host_address[LOW-1:0];

  // Reads pass through a queue, which holds all that the core may ask for, and then one at a time
  // through the RAM.
  reg [44:0] queue[0:(1<<QUEUE_BITS)-1];
  reg [QUEUE_BITS-1:0] taken, begun;
  reg reading;
  reg [1:0] read_id;
  reg [31:0] read_address;
  reg [7:0] beats_left;
  reg [2:0] read_size;

  wire is_output_free = !rvalid || rready;
  wire core_reads = reading && is_output_free;
  wire host_reads = host_asks && !we && !reading && is_output_free;
  wire [HIGH-1:LOW] read_word = reading ? read_address[HIGH-1:LOW] : host_address[HIGH-1:LOW];
  assign arready = 1;

  always @(posedge clk) if (is_output_free) rdata <= cells[read_word];

  always @(posedge clk) begin
    if (arvalid) begin
      queue[taken] <= {arid, araddr, arlen, arsize};
      taken <= taken + 1'b1;
    end
    if (core_reads) begin
      read_address[11:0] <= read_address[11:0] + (12'd1 << read_size);  // bursts stay in 4 KiB
      beats_left <= beats_left - 1'b1;
    end
    if (!reading || (core_reads && beats_left == 0)) begin
      {read_id, read_address, beats_left, read_size} <= queue[begun];
      reading <= begun != taken;
      if (begun != taken) begun <= begun + 1'b1;
    end
    if (is_output_free) begin
      {rvalid, rid, rlast} <= {reading, read_id, beats_left == 0};
      rresp <= is_outside(read_address) ? DECODE_ERROR : OKAY;
    end
    if (reset) {taken, begun, reading, rvalid} <= 0;
  end

  // A write burst's first beat may come with its address. Each beat reaches the RAM a cycle later.
  reg writing;
  reg [31:0] next_address;
  reg [2:0] held_size;
  reg [HIGH-1:LOW] write_word;
  reg [BUS_BITS-1:0] write_data;
  reg [LANES-1:0] write_lanes;

  wire [31:0] write_address = writing ? next_address : awaddr;
  wire [2:0] write_size = writing ? held_size : awsize;
  wire core_writes = wvalid && wready;
  wire host_writes = host_asks && we && !core_writes;
  wire [LANES+3:0] host_lanes = {{LANES{1'b0}}, sel} << host_lane;
  assign awready = !writing;
  assign wready  = writing || awvalid;

  integer n;
  always @(posedge clk)
    for (n = 0; n < LANES; n = n + 1)
      if (write_lanes[n]) cells[write_word][8*n+:8] <= write_data[8*n+:8];

  always @(posedge clk) begin
    {writing, next_address, held_size} <= {wready && !(wvalid && wlast), write_address, write_size};
    if (core_writes) begin
      next_address[11:0] <= write_address[11:0] + (12'd1 << write_size);
      {write_word, write_data} <= {write_address[HIGH-1:LOW], wdata};
      write_lanes <= is_outside(write_address) ? 0 : wstrb;
    end else begin
      {write_word, write_data} <= {host_address[HIGH-1:LOW], {(LANES / 4) {dat_w}}};
      write_lanes <= host_writes ? host_lanes[LANES-1:0] : 0;
    end
    bvalid <= core_writes && wlast;  // the core is always ready for it
    bresp  <= is_outside(write_address) ? DECODE_ERROR : OKAY;
    if (reset) {writing, write_lanes, bvalid} <= 0;
  end

  always @(posedge clk) begin
    {host_has_read, ack} <= reset ? 0 : {host_reads, host_has_read || host_writes};
    dat_r <= rdata[8*host_lane+:32];
  end
endmodule

`default_nettype wire
