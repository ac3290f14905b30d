// The compiled harness and its memory, behind the C interface that compiled.py calls.

#include <cstring>
#include <utility>

#include "clock.h"
#include "design.h"
#include "memory.h"

#if WAVEFORM
#include <cxxrtl/cxxrtl_vcd.h>
#endif

using namespace streampe;

namespace {

template <size_t Bits>
Word to_word(const cxxrtl::value<Bits> &value) {
  Word word;
  std::memcpy(word.data(), &value.data, WORD_BYTES);
  return word;
}

#if !LEAN
template <size_t Bits>
Word to_word(const cxxrtl::wire<Bits> &wire) {
  return to_word(wire.curr);
}
#endif

// compiled.py has the same fields.
struct Stretch {
  uint64_t cycles, answer, open_bursts, breached, breach, channel;
};

#define GET(port) top.p_##port.get<uint32_t>()
#define REQUEST(channel)                                                          \
  AxiRequest {                                                                       \
    top.p_##channel##addr.get<uint64_t>(), GET(channel##len), GET(channel##size), \
        GET(channel##burst), GET(channel##cache), GET(channel##prot)              \
  }

struct Machine {
  cxxrtl_design::p_top top;
  Clock<cxxrtl_design::p_top> clock{top};
  MemoryModel memory;
#if WAVEFORM
  cxxrtl::debug_items items;
  cxxrtl::vcd_writer waveform;
  std::string taken;
  uint64_t nanoseconds = 0;
#endif

  Machine(uint8_t *bytes, uint64_t size, uint64_t base) : memory(bytes, size, base) {}

  void drive(const SlavePins &pins) {
    top.p_arready.set(pins.arready);
    top.p_awready.set(pins.awready);
    top.p_wready.set(pins.wready);
    top.p_rvalid.set(pins.rvalid);
    std::memcpy(&top.p_rdata.data, pins.rdata.data(), WORD_BYTES);
    top.p_rresp.set(pins.rresp);
    top.p_rlast.set(pins.rlast);
    top.p_bvalid.set(pins.bvalid);
    top.p_bresp.set(pins.bresp);
  }

  void sample(MasterPins &master) {
    if (GET(arvalid)) master.ar = REQUEST(ar);
    if (GET(awvalid)) master.aw = REQUEST(aw);
    if (GET(wvalid)) master.w = WriteBeat{to_word(top.p_wdata), GET(wstrb), GET(wlast) != 0};
    master.rready = GET(rready);
    master.bready = GET(bready);
  }

  // Returns the cycle's activity.
  uint8_t cycle(bool reset, Stretch &stretch) {
    MasterPins master;
    uint8_t activity;
    const auto observe = [&] {
      sample(master);
      activity = GET(activity);
      stretch.answer = top.p_answer.get<uint64_t>();
    };
    drive(memory.pins);
#if WAVEFORM
    const auto dump = [&] {
      waveform.sample(nanoseconds);
      nanoseconds += HALF_PERIOD_NS;
    };
    clock.cycle([&] { observe(), dump(); }, dump);
#else
    clock.cycle(observe);
#endif
    memory.clock(master, reset);
    return activity;
  }
};

}  // namespace

EXPORT Machine *machine_open(uint8_t *bytes, uint64_t size, uint64_t base) {
  auto *machine = new Machine(bytes, size, base);
#if WAVEFORM
  machine->top.debug_info(&machine->items, nullptr, "top ");
  machine->waveform.timescale(1, "ns");
  machine->waveform.add_without_memories(machine->items);
#endif
  return machine;
}

EXPORT void machine_configure(Machine *machine, const MemoryTiming *timing, const Failure *failures,
                              size_t count, bool frozen, const DdrSettings *ddr) {
  const auto settings = ddr ? std::optional(*ddr) : std::nullopt;
  machine->memory.configure({*timing, {failures, failures + count}, frozen, settings});
}

EXPORT void machine_run(Machine *machine, uint64_t request, bool reset, uint8_t until,
                        uint8_t *activity, size_t cycles, Stretch *stretch) {
  *stretch = {};
  machine->top.p_request.set(request);
  machine->top.p_rst.set(reset);
  try {
    for (uint8_t seen = 0; stretch->cycles < cycles && !(seen & until); stretch->cycles++)
      activity[stretch->cycles] = seen = machine->cycle(reset, *stretch);
  } catch (const ProtocolError &error) {
    stretch->breached = true;
    stretch->breach = uint64_t(error.breach);
    stretch->channel = error.channel;
  }
  stretch->open_bursts = machine->memory.open_bursts();
}

#if WAVEFORM
// Returns the text since the last call. It lasts until the next.
EXPORT const char *machine_waveform(Machine *machine) {
  machine->taken = std::exchange(machine->waveform.buffer, {});
  return machine->taken.c_str();
}
#endif

EXPORT void machine_close(Machine *machine) { delete machine; }
