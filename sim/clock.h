// Clock any CXXRTL model whose only domain is `sync`. Include this before the design.
#pragma once

#include <cxxrtl/cxxrtl.h>

// Marks a function for ctypes; all else in a model is hidden.
#define EXPORT extern "C" __attribute__((visibility("default")))

#if SINGLE_PASS
// The design finds these before CXXRTL's own, which spend half of a cycle on finding out
// whether anything changed: a model that settles in one pass never asks.
namespace cxxrtl_design {

template <size_t Bits>
struct wire : cxxrtl::wire<Bits> {
  using cxxrtl::wire<Bits>::wire;

  template <class Observer>
  CXXRTL_ALWAYS_INLINE bool commit(Observer &) {
    this->curr = this->next;
    return false;
  }
};

template <size_t Bits>
struct memory : cxxrtl::memory<Bits> {
  using Base = cxxrtl::memory<Bits>;
  using Value = cxxrtl::value<Bits>;
  using Base::Base;

  CXXRTL_ALWAYS_INLINE void update(size_t index, const Value &value, const Value &mask, int) {
    if (mask) enqueue(index, value, mask);
  }

  __attribute__((noinline)) void enqueue(size_t index, Value value, Value mask) {
    this->write_queue.push_back({index, value, mask, 0});
  }

  template <class Observer>
  __attribute__((noinline)) bool commit(Observer &) {
    for (const auto &write : this->write_queue)
      this->data[write.index] = this->data[write.index].update(write.val, write.mask);
    this->write_queue.clear();
    return false;
  }
};

}  // namespace cxxrtl_design
#endif

namespace streampe {

template <class Top>
struct Clock {
  Top &top;

  // Run one cycle on the inputs as they are set. `sample` sees the outputs just before the edge,
  // and `after` just after it, but only in a model that was built for a waveform.
  template <class Sample, class After = void()>
  void cycle(Sample &&sample, After &&after = nothing) {
#if SINGLE_PASS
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
