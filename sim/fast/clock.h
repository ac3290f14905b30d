// Clock any CXXRTL model whose only domain is `sync`. Include this before the design.
#pragma once

#if LEAN
#include "lean.h"
#endif

// Marks a function for ctypes; all else in a model is hidden.
#define EXPORT extern "C" __attribute__((visibility("default")))

// What kept the design from the lean runtime, if anything did.
EXPORT const char *model_unsupported() { return UNSUPPORTED; }

namespace streampe {

template <class Top>
struct Clock {
  Top &top;

  // Run one cycle on the inputs as they are set. `sample` sees the outputs just before the edge,
  // and `after` just after it, but only in a model that was built for a waveform.
  template <class Sample, class After = void()>
  void cycle(Sample &&sample, After &&after = nothing) {
#if LEAN
    top.clock();
    sample();
#else
    top.p_clk.set(false);
    top.step();
    sample();
    top.p_clk.set(true);
    top.step();
    top.step();
    after();
#endif
  }

  static void nothing() {}
};

}  // namespace streampe
