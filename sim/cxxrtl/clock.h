// Clock any CXXRTL model whose only domain is `sync`. Include this before the design.
#pragma once

#if LEAN
#include "lean.h"
#endif

// Marks a function for ctypes; all else in a model is hidden.
#define EXPORT extern "C" __attribute__((visibility("default")))

namespace streampe {

template <class Top>
struct Clock {
  Top &top;

  // Run one cycle on the inputs as they are set. `sample` sees the outputs just before the edge,
  // and `after` just after it, but only in a model that was built for a waveform.
  template <class Sample, class After = void()>
  void cycle(Sample &&sample, After &&after = nothing) {
#if LEAN
    // One evaluation gives both this cycle's outputs and the next state.
    top.prev_p_clk.set(false);
    top.p_clk.set(true);
    top.eval();
    sample();
    top.commit();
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
