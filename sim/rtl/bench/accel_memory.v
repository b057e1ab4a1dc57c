`include "accel_config.vh"
`default_nettype none

// The memory of the timing contract, as an AXI4 slave. Not for synthesis.
//
// It takes an address in every cycle, and answers reads in order, READ_LATENCY cycles later at
// the earliest. It takes a write beat in every cycle, and responds WRITE_LATENCY cycles after a
// burst's last. It ends the simulation if the master breaks a rule of AXI or a limit of the config.
//
//   +words=N       how much of it memory.hex fills; an address past that is a bus error
//   +stalls=SEED   hold every channel back at random
module accel_memory #(
    parameter WORDS = 1024
) (
    input wire clk,
    input wire reset,

    input  wire                         awvalid,
    output wire                         awready,
    input  wire [                 31:0] awaddr,
    input  wire [                  7:0] awlen,
    input  wire [                  2:0] awsize,
    input  wire                         wvalid,
    output wire                         wready,
    input  wire [  `ACCEL_BUS_BITS-1:0] wdata,
    input  wire [`ACCEL_BUS_BITS/8-1:0] wstrb,
    input  wire                         wlast,
    output wire                         bvalid,
    output wire [                  1:0] bresp,
    input  wire                         arvalid,
    output wire                         arready,
    input  wire [                  1:0] arid,
    input  wire [                 31:0] araddr,
    input  wire [                  7:0] arlen,
    input  wire [                  2:0] arsize,
    output wire                         rvalid,
    input  wire                         rready,
    output wire [                  1:0] rid,
    output wire [  `ACCEL_BUS_BITS-1:0] rdata,
    output wire [                  1:0] rresp,
    output wire                         rlast
);
  localparam [1:0] OKAY = 0, DECODE_ERROR = 3;

  reg [`ACCEL_BUS_BITS-1:0] cells[0:WORDS-1];
  reg [31:0] words, noise;

  initial begin
    if (!$value$plusargs("words=%d", words)) words = WORDS;
    if (!$value$plusargs("stalls=%d", noise)) noise = 0;
`ifndef ACCEL_NO_MEMORY_FILE
    $readmemh("memory.hex", cells, 0, words - 1);
`endif
  end

  // A xorshift generator, which stays at zero without a seed.
  wire [31:0] noise_1 = noise ^ (noise << 13);
  wire [31:0] noise_2 = noise_1 ^ (noise_1 >> 17);
  always @(posedge clk) noise <= noise_2 ^ (noise_2 << 5);

  // Reads: a queue of bursts, each with the cycle in which it is due.
  reg [`ACCEL_BURST_BITS+33:0] reads[0:127];
  reg [6:0] reads_taken, reads_served;
  reg [7:0] read_beat;
  reg [31:0] now;
  reg r_waited;

  wire [31:0] due, read_address;
  wire [7:0] read_length;
  wire [2:0] read_size;
  assign {due, rid, read_address, read_length, read_size} = reads[reads_served];
  wire [31:0] read_word = (read_address + ({24'd0, read_beat} << read_size)) >> `ACCEL_BUS_LOG;
  wire [31:0] due_if_taken = now + `ACCEL_READ_LATENCY;

  assign arready = !noise[0];
  assign rvalid = reads_served != reads_taken && $signed(now - due) >= 0 && (r_waited || !noise[1]);
  assign rlast = read_beat == read_length;
  assign rresp = read_word < words ? OKAY : DECODE_ERROR;
  assign rdata = read_word < words ? cells[read_word] : 0;

  always @(posedge clk) begin
    now <= now + 1;
    if (arvalid && arready) begin
      reads[reads_taken] <= {due_if_taken, arid, araddr, arlen, arsize};
      reads_taken <= reads_taken + 1;
    end
    r_waited <= rvalid && !rready;
    if (rvalid && rready) read_beat <= rlast ? 0 : read_beat + 1;
    if (rvalid && rready && rlast) reads_served <= reads_served + 1;
    if (reset) {now, reads_taken, reads_served, read_beat, r_waited} <= 0;
  end

  // Writes: one burst at a time, whose first beat may come with its address.
  reg [`ACCEL_BURST_BITS-1:0] held;
  reg holding, failed;
  reg [7:0] write_beat;
  reg [31:0] responses[0:4095];  // the cycle in which each is due
  reg [11:0] writes_taken, writes_served;

  wire [31:0] write_address;
  wire [7:0] write_length;
  wire [2:0] write_size;
  assign {write_address, write_length, write_size} = holding ? held : {awaddr, awlen, awsize};
  wire [31:0] write_word = (write_address + ({24'd0, write_beat} << write_size)) >> `ACCEL_BUS_LOG;
  wire write = wvalid && wready;

  wire [`ACCEL_BUS_BITS-1:0] old_data = cells[write_word];
  wire [`ACCEL_BUS_BITS-1:0] new_data;
  genvar n;
  generate
    for (n = 0; n < `ACCEL_BUS_BITS / 8; n = n + 1) begin : lane
      assign new_data[8*n+:8] = wstrb[n] ? wdata[8*n+:8] : old_data[8*n+:8];
    end
  endgenerate

  assign awready = !holding && !noise[2];
  assign wready = (holding || (awvalid && awready)) && !noise[3];
  assign bvalid =
      writes_served != writes_taken && $signed(now - responses[writes_served]) >= 0 && !noise[4];
  assign bresp = failed ? DECODE_ERROR : OKAY;

  always @(posedge clk) begin
    if (awvalid && awready) {holding, held} <= {1'b1, awaddr, awlen, awsize};
    if (write) begin
      if (write_word < words) cells[write_word] <= new_data;
      else failed <= 1;
      write_beat <= wlast ? 0 : write_beat + 1;
    end
    if (write && wlast) begin
      holding <= 0;
      responses[writes_taken] <= now + `ACCEL_WRITE_LATENCY;
      writes_taken <= writes_taken + 1;
    end
    if (bvalid) writes_served <= writes_served + 1;
    if (reset) {holding, failed, write_beat, writes_taken, writes_served} <= 0;
  end

  // The rules.
  function is_legal;
    input [31:0] address;
    input [7:0] length;
    input [2:0] size;
    is_legal = size <= `ACCEL_BUS_LOG && address % (1 << size) == 0 &&
        address % 4096 + (({24'd0, length} + 1) << size) <= 4096;
  endfunction

  localparam LONGEST_READ =
      `ACCEL_BURST_BEATS > `ACCEL_FETCH_BEATS ? `ACCEL_BURST_BEATS : `ACCEL_FETCH_BEATS;

  task require;
    input holds;
    input [8*48-1:0] rule;
    if (!holds) begin
      $display("violation: %0s", rule);
      $finish;
    end
  endtask

  wire [`ACCEL_BURST_BITS+2:0] ar = {arvalid, arid, araddr, arlen, arsize};
  wire [`ACCEL_BURST_BITS:0] aw = {awvalid, awaddr, awlen, awsize};
  wire [`ACCEL_BUS_BITS*9/8+1:0] w = {wvalid, wdata, wstrb, wlast};
  reg [`ACCEL_BURST_BITS+2:0] last_ar;
  reg [`ACCEL_BURST_BITS:0] last_aw;
  reg [`ACCEL_BUS_BITS*9/8+1:0] last_w;
  reg ar_waited, aw_waited, w_waited;

  always @(posedge clk) begin
    {last_ar, last_aw, last_w} <= {ar, aw, w};
    {ar_waited, aw_waited, w_waited} <=
        reset ? 0 : {arvalid && !arready, awvalid && !awready, wvalid && !wready};
    if (!reset) begin
      if (arvalid) require(is_legal(araddr, arlen, arsize), "an illegal read burst");
      if (awvalid) require(is_legal(awaddr, awlen, awsize), "an illegal write burst");
      if (arvalid) require(arlen < LONGEST_READ, "a read burst is too long");
      if (awvalid) require(awlen < `ACCEL_BURST_BEATS, "a write burst is too long");
      if (`ACCEL_FULL_WIDTH_BURSTS) begin
        if (arvalid) require(arsize == `ACCEL_BUS_LOG, "a read burst is narrow");
        if (awvalid) require(awsize == `ACCEL_BUS_LOG, "a write burst is narrow");
      end
      if (write) require(wlast == (write_beat == write_length), "wlast is misplaced");
      if (ar_waited) require(ar == last_ar, "a read address changed while it waited");
      if (aw_waited) require(aw == last_aw, "a write address changed while it waited");
      if (w_waited) require(w == last_w, "write data changed while it waited");
    end
  end
endmodule

`default_nettype wire
