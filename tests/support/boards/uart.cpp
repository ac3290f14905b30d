// The far end of SerialTop's two wires, at DIVISOR clocks a bit.
#include <cstddef>
#include <cstdint>

#include "clock.h"
#include "design.h"

namespace {

constexpr int SYMBOL_BITS = 10;

struct Board {
  cxxrtl_design::p_top top;
  streampe::Clock<cxxrtl_design::p_top> clock{top};
  int phase = -1;  // Clocks into the byte being received, or -1.
  unsigned symbol = 0;

  // Run one clock; return the byte that ends in it, or -1.
  int cycle(bool rx) {
    bool tx = true;
    top.p_rx.set(rx);
    clock.cycle([&] { tx = top.p_tx.get<bool>(); });
    if (phase < 0 && tx) return -1;
    if (++phase % DIVISOR != DIVISOR / 2) return -1;
    symbol = symbol >> 1 | unsigned(tx) << (SYMBOL_BITS - 1);
    if (phase / DIVISOR < SYMBOL_BITS - 1) return -1;
    phase = -1;
    return tx ? int(symbol >> 1 & 0xff) : -1;
  }
};

}  // namespace

EXPORT Board *power_on() { return new Board; }
EXPORT void power_off(Board *board) { delete board; }

// Send 10-bit symbols, start bit lowest, then run until the board has been quiet for a while.
EXPORT size_t exchange(Board *board, const uint16_t *symbols, size_t count, uint8_t *reply,
                       size_t room, size_t quiet_clocks) {
  size_t size = 0;
  auto step = [&](bool rx) {
    int byte = board->cycle(rx);
    if (byte >= 0 && size < room) reply[size++] = uint8_t(byte);
  };
  for (size_t n = 0; n < count; n++)
    for (int clock = 0; clock < SYMBOL_BITS * DIVISOR; clock++)
      step(symbols[n] >> clock / DIVISOR & 1);
  for (size_t quiet = 0; quiet < quiet_clocks && size < room;) {
    step(true);
    quiet = board->phase < 0 ? quiet + 1 : 0;
  }
  return size;
}
