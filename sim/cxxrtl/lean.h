// The part of CXXRTL's runtime that a model needs if it settles in one pass and has no waveform.
//
// CXXRTL's own values are arrays with a loop in every operator, and its registers look for
// changes. On plain integers the engine compiles and runs several times faster.
#pragma once

#define CXXRTL_H  // Keeps the design from including the full runtime.
#define CXXRTL_ASSERT(condition)
#define INLINE inline __attribute__((always_inline))

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace cxxrtl {

// An unsigned integer of twice the width of Half.
template <class Half>
struct Pair {
  static constexpr size_t half = 8 * sizeof(Half);
  Half low, high;

  INLINE Pair(uint64_t low = 0) : low(low), high(0) {}
  INLINE Pair(Half low, Half high) : low(low), high(high) {}
  INLINE Pair operator~() const { return {~low, ~high}; }
  INLINE Pair operator&(Pair b) const { return {low & b.low, high & b.high}; }
  INLINE Pair operator|(Pair b) const { return {low | b.low, high | b.high}; }
  INLINE Pair operator^(Pair b) const { return {low ^ b.low, high ^ b.high}; }
  INLINE Pair operator+(Pair b) const { return {low + b.low, high + b.high + (low + b.low < low)}; }
  INLINE Pair operator-(Pair b) const { return {low - b.low, high - b.high - (low < b.low)}; }
  INLINE bool operator==(Pair b) const { return ((low ^ b.low) | (high ^ b.high)) == 0; }
  INLINE bool operator<(Pair b) const { return high == b.high ? low < b.low : high < b.high; }
  INLINE Pair operator<<(size_t n) const {
    if (n >= half) return {0, low << (n - half)};
    return {low << n, high << n | low >> 1 >> (half - 1 - n)};
  }
  INLINE Pair operator>>(size_t n) const {
    if (n >= half) return {high >> (n - half), 0};
    return {low >> n | high << 1 << (half - 1 - n), high >> n};
  }
};

template <size_t Bits>
auto integer() {
  if constexpr (Bits <= 32) return uint32_t();
  else if constexpr (Bits <= 64) return uint64_t();
  else return Pair<decltype(integer<(Bits + 1) / 2>())>();
}

template <class To, class From>
INLINE To resize(From from) {
  if constexpr (std::is_same_v<To, From> || (sizeof(To) <= 8 && sizeof(From) <= 8)) return from;
  else if constexpr (sizeof(To) < sizeof(From)) return resize<To>(from.low);
  else return To(resize<decltype(To::low)>(from), 0);
}

template <size_t Bits>
struct value {
  using Int = decltype(integer<Bits>());
  Int data = 0;  // Bits above the width are zero.

  value() = default;
  template <class... Chunks>
  INLINE explicit value(uint32_t low, Chunks... high) : data(low) {
    size_t at = 0;
    ((data = data | Int(high) << (at += 32)), ...);
  }

  template <class From>
  static INLINE value of(From from) {
    value result;
    result.data = resize<Int>(from) & (Bits ? ~Int(0) >> (8 * sizeof(Int) - Bits) : Int(0));
    return result;
  }

  template <class T> INLINE T get() const { return T(data); }
  template <class T> INLINE void set(T to) { *this = of(uint64_t(to)); }
  INLINE value val() const { return *this; }
  INLINE explicit operator bool() const { return !(data == 0); }
  INLINE bool operator==(value b) const { return data == b.data; }
  INLINE bool operator!=(value b) const { return !(data == b.data); }
  INLINE value update(value b, value mask) const { return of(data ^ ((data ^ b.data) & mask.data)); }

  template <size_t Stop, size_t Start = Stop>
  INLINE value<Stop - Start + 1> slice() const { return value<Stop - Start + 1>::of(data >> Start); }

  template <size_t Low>
  INLINE value<Bits + Low> concat(value<Low> low) const {
    using Both = typename value<Bits + Low>::Int;
    return value<Bits + Low>::of(resize<Both>(data) << Low | resize<Both>(low.data));
  }

  template <size_t Count>
  INLINE value<Count> repeat() const {
    static_assert(Bits == 1);
    using Many = typename value<Count>::Int;
    return value<Count>::of(Many(0) - Many(data));
  }

  // The value as an integer that holds both it and Width bits.
  template <size_t Width, bool Signed>
  INLINE auto extend() const {
    using Wide = typename value<std::max(Width, Bits)>::Int;
    const Wide wide = resize<Wide>(data);
    if constexpr (!Signed || !Bits) return wide;
    else return (wide ^ Wide(1) << (Bits - 1)) - (Wide(1) << (Bits - 1));
  }
};

template <size_t Bits>
struct wire {
  value<Bits> curr, next;

  template <class... Chunks>
  explicit wire(Chunks... chunks) : curr(chunks...), next(curr) {}

  template <class Observer>
  INLINE bool commit(Observer &) { return curr = next, false; }
};

template <size_t Bits>
struct memory {
  struct Write {
    size_t index;
    value<Bits> bits, mask;
  };
  std::vector<value<Bits>> data;
  Write writes[MAX_WRITE_PORTS];
  size_t pending = 0;

  explicit memory(size_t depth) : data(depth) {}
  INLINE value<Bits> operator[](size_t index) const { return data[index]; }

  INLINE void update(size_t index, value<Bits> bits, value<Bits> mask, int) {
    if (mask) writes[pending++] = {index, bits, mask};
  }

  template <class Observer>
  INLINE bool commit(Observer &) {
    if (pending) write();
    return false;
  }

  __attribute__((noinline)) void write() {
    for (Write *w = writes; pending; w++, pending--)
      data[w->index] = data[w->index].update(w->bits, w->mask);
  }
};

struct memory_index {
  size_t index;
  bool valid;

  template <size_t Bits>
  INLINE memory_index(value<Bits> address, size_t offset, size_t depth)
      : index(address.data - offset), valid(index < depth) {}
};

struct interior {};
struct observer {};
struct performer;
struct module {
  virtual ~module() = default;
  virtual void reset() = 0;
  virtual bool eval(performer *) = 0;
  virtual bool commit() = 0;
};

}  // namespace cxxrtl

// The cells that netlist.py lists in _LEAN_CELLS.
namespace cxxrtl_yosys {

using namespace cxxrtl;

template <class Int>
INLINE bool parity(Int a) {
  if constexpr (sizeof(a) <= 8) return __builtin_parityll(a);
  else return parity(a.low ^ a.high);
}

#define UNARY(name, is_signed, result) \
  template <size_t Y, size_t A> \
  INLINE value<Y> name(value<A> first) { \
    const auto a = first.template extend<Y, is_signed>(); \
    return value<Y>::of(result); \
  }
UNARY(not_u, false, ~a)
UNARY(not_s, true, ~a)
UNARY(neg_u, false, ~a + 1)
UNARY(neg_s, true, ~a + 1)
UNARY(logic_not, false, a == 0)
UNARY(reduce_or, false, !(a == 0))
UNARY(reduce_bool, false, !(a == 0))
UNARY(reduce_xor, false, parity(a))
UNARY(reduce_and, false, !value<A>::of(~a))

// Adding `bias` to signed numbers makes them compare as unsigned ones.
#define BINARY_AS(name, is_signed, result) \
  template <size_t Y, size_t A, size_t B> \
  INLINE value<Y> name(value<A> first, value<B> second) { \
    const auto a = first.template extend<std::max(Y, B), is_signed>(); \
    const auto b = second.template extend<std::max(Y, A), is_signed>(); \
    const auto bias = decltype(a)(is_signed) << (8 * sizeof(a) - 1); \
    return value<Y>::of(result); \
  }
#define BINARY(unsigned_name, signed_name, result) \
  BINARY_AS(unsigned_name, false, result) BINARY_AS(signed_name, true, result)
BINARY(and_uu, and_ss, a & b)
BINARY(or_uu, or_ss, a | b)
BINARY(xor_uu, xor_ss, a ^ b)
BINARY(add_uu, add_ss, a + b)
BINARY(sub_uu, sub_ss, a - b)
BINARY(mul_uu, mul_ss, a * b)
BINARY(eq_uu, eq_ss, a == b)
BINARY(ne_uu, ne_ss, !(a == b))
BINARY(lt_uu, lt_ss, (a ^ bias) < (b ^ bias))
BINARY(gt_uu, gt_ss, (b ^ bias) < (a ^ bias))
BINARY(le_uu, le_ss, !((b ^ bias) < (a ^ bias)))
BINARY(ge_uu, ge_ss, !((a ^ bias) < (b ^ bias)))

#define SHIFT(name, symbol) \
  template <size_t Y, size_t A, size_t B> \
  INLINE value<Y> name(value<A> first, value<B> amount) { \
    const auto a = first.template extend<Y, false>(); \
    return amount.data < 8 * sizeof(a) ? value<Y>::of(a symbol amount.data) : value<Y>(); \
  }
SHIFT(shl_uu, <<)
SHIFT(shr_uu, >>)
SHIFT(shift_uu, >>)

}  // namespace cxxrtl_yosys
