// Clock any CXXRTL model whose only domain is `sync`.
#pragma once

// Marks a function for ctypes; all else in a model is hidden.
#define EXPORT extern "C" __attribute__((visibility("default")))

namespace streampe {

template <class Top>
class Clock {
 public:
  explicit Clock(Top &top) : top(top), single_pass(top.eval()) { top.commit(); }

  // Run one cycle on the inputs as they are set. `sample` sees the outputs just before the edge.
  template <class Sample>
  void cycle(Sample &&sample) {
    if (!single_pass) return settled_cycle(sample, [] {});
    // Without feedback, one evaluation gives both this cycle's outputs and the next state.
    top.prev_p_clk.set(false);
    top.p_clk.set(true);
    top.eval();
    sample();
    top.commit();
  }

  // The same with both halves of the cycle settled, as a waveform needs.
  template <class Low, class High>
  void settled_cycle(Low &&low, High &&high) {
    top.p_clk.set(false);
    top.step();
    low();
    top.p_clk.set(true);
    top.step();
    top.step();
    high();
  }

 private:
  Top &top;
  const bool single_pass;
};

}  // namespace streampe
