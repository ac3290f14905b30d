// One clock of a Verilated netlist, for ctypes. gates.py says what the two ports carry.
#include <cstring>

#include "Vgates.h"

extern "C" Vgates *gates_open(const char *argument) {
  auto *context = new VerilatedContext;
  context->commandArgs(1, &argument);
  // Verilator has no X. What is unknown becomes random, the same on each run.
  context->randReset(2);
  context->randSeed(1);
  return new Vgates(context);
}

extern "C" void gates_cycle(Vgates *gates, const void *driven, void *seen) {
  std::memcpy(gates->driven.data(), driven, sizeof gates->driven);
  gates->clock = 0;
  gates->eval();
  std::memcpy(seen, gates->seen.data(), sizeof gates->seen);
  gates->clock = 1;
  gates->eval();
}
