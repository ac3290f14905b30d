// The memory model of memory.py, which documents it. Tests hold the two equal, pin for pin.
// The constants in capitals come from there, on the compiler's command line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <tuple>
#include <vector>

#include "ddr.h"

namespace streampe {

using Word = std::array<uint8_t, WORD_BYTES>;

enum class Breach { BREACHES };
enum Channel { AR, AW, W };

struct ProtocolError {
  Breach breach;
  Channel channel;
};

struct MemoryTiming {
  uint64_t read_latency, write_latency, jitter, stall_threshold, seed;
};

struct Failure {
  uint64_t write, start, stop;
};

struct Conditions {
  MemoryTiming timing;
  std::vector<Failure> failures;
  bool frozen;
  std::optional<DdrSettings> ddr;
};

struct AxiRequest {
  uint64_t addr;
  uint32_t len, size, burst, cache, prot;

  auto fields() const { return std::tie(addr, len, size, burst, cache, prot); }
  uint64_t address(uint32_t beat) const { return (addr / WORD_BYTES + beat) * WORD_BYTES; }
};

struct WriteBeat {
  Word data;
  uint32_t strb;
  bool last;

  auto fields() const { return std::tie(data, strb, last); }
};

struct MasterPins {
  std::optional<AxiRequest> ar, aw;
  std::optional<WriteBeat> w;
  bool rready, bready;
};

struct SlavePins {
  Word rdata;
  bool arready, awready, wready, rvalid, rlast, bvalid;
  uint32_t rresp, bresp;
};

class MemoryModel {
 public:
  SlavePins pins;

  MemoryModel(uint8_t *bytes, uint64_t size, uint64_t base)
      : bytes(bytes), size(size), base(base) {
    junk.fill(JUNK_BYTE);
    clear();
  }

  uint64_t open_bursts() const { return requested - served + addressed - answered; }

  void configure(Conditions updated) {
    conditions = std::move(updated);
    state = conditions.timing.seed;
  }

  void clock(const MasterPins &master, bool reset) {
    if (reset) {
      clear();
    } else {
      check_handshake(master.ar, pins.arready, stalled.ar, AR);
      check_handshake(master.aw, pins.awready, stalled.aw, AW);
      check_handshake(master.w, pins.wready, stalled.w, W);
      just_reset = false;
      transfer(master);
      if (ddr) ddr->clock(cycle);
    }
    cycle++;
    if (!reset) present(master);
  }

 private:
  struct Read {
    uint64_t due;
    uint32_t len, position;
    Word data[MAX_BURST_BEATS];
    uint32_t responses[MAX_BURST_BEATS];
  };

  struct Write {
    AxiRequest request;
    uint64_t due;
    uint32_t position, response;
    WriteBeat beats[MAX_BURST_BEATS];
  };

  uint8_t *const bytes;
  const uint64_t size, base;
  Word junk;
  Conditions conditions{};
  uint64_t cycle = 0, state = 0;
  MasterPins stalled;
  bool just_reset;
  std::optional<DdrController> ddr;

  // Rings, with a count of the bursts that have passed each stage.
  Read reads[OUTSTANDING]{};
  Write writes[OUTSTANDING]{};
  uint64_t requested, served, addressed, filled, answered;

  void clear() {
    requested = served = addressed = filled = answered = 0;
    stalled = {};
    just_reset = true;
    ddr.reset();
    if (conditions.ddr) ddr.emplace(*conditions.ddr, cycle);
    pins = {junk};
  }

  static void require(bool holds, Breach breach, Channel channel) {
    if (!holds) throw ProtocolError{breach, channel};
  }

  template <class Beat>
  void check_handshake(const std::optional<Beat> &beat, bool ready, std::optional<Beat> &held,
                       Channel channel) {
    require(!beat || !just_reset, Breach::RESET, channel);
    if (held) {
      require(beat.has_value(), Breach::DROPPED, channel);
      require(beat->fields() == held->fields(), Breach::CHANGED, channel);
    }
    held = ready ? std::nullopt : beat;
  }

  static void check_request(const AxiRequest &request, Channel channel) {
    require(request.len < MAX_BURST_BEATS, Breach::LENGTH, channel);
    require(1u << request.size == WORD_BYTES, Breach::SIZE, channel);
    require(request.burst == INCR, Breach::BURST, channel);
    require(request.cache & 0b0010 || !(request.cache & 0b1100), Breach::CACHE, channel);
    const uint64_t end = request.address(request.len);
    require(request.addr / PAGE_BYTES == end / PAGE_BYTES, Breach::PAGE, channel);
  }

  void transfer(const MasterPins &master) {
    if (pins.rvalid && master.rready) {
      reads[served % OUTSTANDING].position++;
      served += pins.rlast;
    }
    if (pins.arready && master.ar) {
      check_request(*master.ar, AR);
      load(*master.ar, reads[requested++ % OUTSTANDING]);
    }
    if (pins.bvalid && master.bready) store(writes[answered++ % OUTSTANDING]);
    if (pins.wready && master.w) take(*master.w);
    if (pins.awready && master.aw) {
      check_request(*master.aw, AW);
      writes[addressed++ % OUTSTANDING] = {*master.aw};
    }
  }

  void take(WriteBeat beat) {
    Write &write = writes[filled % OUTSTANDING];
    require(beat.last == (write.position == write.request.len), Breach::LAST, W);
    const uint32_t below = (1u << write.request.addr % WORD_BYTES) - 1;
    require(write.position || !(beat.strb & below), Breach::STROBE, W);
    const uint32_t answer = response(write.request.address(write.position), true);
    write.response = std::max(write.response, answer);
    if (answer != OKAY) beat.strb = 0;
    write.beats[write.position++] = beat;
    if (beat.last) {
      schedule(write.request, write.due, true);
      filled++;
    }
  }

  void present(const MasterPins &master) {
    const uint64_t threshold = conditions.timing.stall_threshold;
    const uint64_t dice = threshold ? random() : 0;
    const auto moves = [&](int die) {
      return !conditions.frozen && (dice >> die * DICE_BITS) % (1 << DICE_BITS) >= threshold;
    };
    const Read &read = reads[served % OUTSTANDING];
    const Write &write = writes[answered % OUTSTANDING];
    pins.arready = moves(0) && requested - served < OUTSTANDING;
    pins.awready = moves(1) && addressed - answered < OUTSTANDING;
    pins.wready = moves(2) && filled < addressed;
    pins.rvalid =
        (pins.rvalid && !master.rready) || (moves(3) && served < requested && read.due <= cycle);
    pins.bvalid =
        (pins.bvalid && !master.bready) || (moves(4) && answered < filled && write.due <= cycle);
    pins.rdata = pins.rvalid ? read.data[read.position] : junk;
    pins.rresp = pins.rvalid ? read.responses[read.position] : OKAY;
    pins.rlast = pins.rvalid && read.position == read.len;
    pins.bresp = pins.bvalid ? write.response : OKAY;
  }

  uint32_t response(uint64_t address, bool write) const {
    if (address - base >= size) return DECERR;
    for (const Failure &failure : conditions.failures)
      if (failure.write == write && failure.start < address + WORD_BYTES && address < failure.stop)
        return SLVERR;
    return OKAY;
  }

  void load(const AxiRequest &request, Read &read) {
    schedule(request, read.due, false);
    read.len = request.len;
    read.position = 0;
    for (uint32_t beat = 0; beat <= request.len; beat++) {
      const uint64_t address = request.address(beat);
      read.responses[beat] = response(address, false);
      const uint8_t *source = read.responses[beat] == OKAY ? bytes + (address - base) : junk.data();
      std::memcpy(read.data[beat].data(), source, WORD_BYTES);
    }
  }

  void store(const Write &write) {
    for (uint32_t beat = 0; beat <= write.request.len; beat++) {
      const uint64_t offset = write.request.address(beat) - base;
      for (int lane = 0; lane < WORD_BYTES; lane++)
        if (write.beats[beat].strb >> lane & 1) bytes[offset + lane] = write.beats[beat].data[lane];
    }
  }

  void schedule(const AxiRequest &request, uint64_t &due, bool write) {
    const MemoryTiming &timing = conditions.timing;
    const uint64_t delay = timing.jitter ? random() % (timing.jitter + 1) : 0;
    if (ddr)
      ddr->submit(cycle, request.address(0), request.address(request.len + 1), due, delay, write);
    else
      due = cycle + (write ? timing.write_latency : timing.read_latency) + delay;
  }

  uint64_t random() {
    uint64_t x = state += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }
};

}  // namespace streampe
