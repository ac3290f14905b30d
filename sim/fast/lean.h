// The lean runtime: bit vectors as plain integers, and Yosys's cells as functions on them.
//
// CXXRTL's own values are arrays with a loop in every operator, and its models run until nothing
// changes. A design with one clock and no loops needs neither, so emitter.py writes it for this
// header instead, as one function that runs a clock. Ports keep CXXRTL's names, so that a run loop
// serves both kinds of model. This logic
//
//     m.d.comb += y.eq(total[4:])
//     with m.If(go):
//         m.d.sync += total.eq(total + Cat(x, C(1, 4)))
//
// becomes, leaving out its reset,
//
//     struct p_top {
//       value<1> p_go;  value<4> p_x, p_y;  value<8> r0;       // p_go = 1, p_x = 0x7, r0 = 0xf0
//       void clock() {
//         p_y = slice<4, 4>(r0);                                // 0xf: outputs precede the edge
//         if (p_go) {
//           const auto n0 = cell_add<8, false>(r0, join<8, 0, 4>(p_x, value<4>(1)));  // f0 + 17
//           r0 = n0;                                            // 0x07: the carry is cut off
//         }
//       }
//     };
//
// A value<Bits> holds a uint32_t, a uint64_t or nested Pairs of those, and its bits above the width
// are always zero. A cell widens its operands, uses C++'s operator, and cuts the result to size.
#pragma once

#define INLINE inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace cxxrtl {

// Inlined, a shift or a sum grows fourfold with each doubling of the width. Integers that are wider
// than the engine's own, such as a pipeline's whole stage, call a function instead.
template <class Int>
constexpr bool is_wide = sizeof(Int) > 32;

#define PAIR_OPERATOR(Result, symbol, method, Argument) \
  CALLED Result call_##method(Argument b) const { return method(b); } \
  INLINE Result operator symbol(Argument b) const { \
    if constexpr (is_wide<Pair>) return call_##method(b); \
    else return method(b); \
  }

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
  INLINE bool operator==(Pair b) const { return ((low ^ b.low) | (high ^ b.high)) == 0; }

  INLINE Pair plus(Pair b) const { return {low + b.low, high + b.high + (low + b.low < low)}; }
  INLINE Pair minus(Pair b) const { return {low - b.low, high - b.high - (low < b.low)}; }
  INLINE bool below(Pair b) const { return high == b.high ? low < b.low : high < b.high; }
  INLINE Pair left(size_t n) const {
    if (n >= half) return {0, low << (n - half)};
    return {low << n, high << n | low >> 1 >> (half - 1 - n)};
  }
  INLINE Pair right(size_t n) const {
    if (n >= half) return {high >> (n - half), 0};
    return {low >> n | high << 1 << (half - 1 - n), high >> n};
  }
  PAIR_OPERATOR(Pair, +, plus, Pair)
  PAIR_OPERATOR(Pair, -, minus, Pair)
  PAIR_OPERATOR(bool, <, below, Pair)
  PAIR_OPERATOR(Pair, <<, left, size_t)
  PAIR_OPERATOR(Pair, >>, right, size_t)

  // Long multiplication, in digits of 32 bits.
  CALLED Pair operator*(Pair b) const {
    constexpr size_t digits = sizeof(Pair) / 4;
    uint32_t x[digits], y[digits], sum[digits] = {};
    std::memcpy(x, this, sizeof x);
    std::memcpy(y, &b, sizeof y);
    for (size_t i = 0; i < digits; i++) {
      uint64_t carry = 0;
      for (size_t j = 0; i + j < digits; j++) {
        carry += uint64_t(x[i]) * y[j] + sum[i + j];
        sum[i + j] = uint32_t(carry);
        carry >>= 32;
      }
    }
    std::memcpy(&b, sum, sizeof sum);
    return b;
  }

  // Long division, a bit at a time.
  CALLED Pair operator/(Pair b) const {
    Pair quotient, rest = *this;
    for (size_t n = 2 * half; n--;) {
      if (rest >> n < b) continue;
      rest = rest - (b << n);
      quotient = quotient | Pair(1) << n;
    }
    return quotient;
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

constexpr size_t larger(size_t a, size_t b) { return a < b ? b : a; }

template <size_t Bits>
struct value {
  using Int = decltype(integer<Bits>());
  Int data = 0;

  value() = default;
  // From chunks of 32 bits, lowest first.
  template <class... Chunks>
  INLINE explicit value(uint32_t low, Chunks... high) : data(low) {
    if constexpr (is_wide<Int>) {
      const uint32_t chunks[] = {low, high...};
      std::memcpy(&data, chunks, sizeof chunks);
    } else {
      size_t at = 0;
      ((data = data | Int(high) << (at += 32)), ...);
    }
  }

  template <class From>
  static INLINE value of(From from) {
    value result;
    result.data = resize<Int>(from) & (Bits ? ~Int(0) >> (8 * sizeof(Int) - Bits) : Int(0));
    return result;
  }

  template <class T> INLINE T get() const { return T(data); }
  template <class T> INLINE void set(T to) { *this = of(uint64_t(to)); }
  INLINE explicit operator bool() const { return !(data == 0); }

  // The value as an integer that holds both it and Width bits.
  template <size_t Width, bool Signed>
  INLINE auto extend() const {
    using Wide = typename value<larger(Width, Bits)>::Int;
    const Wide wide = resize<Wide>(data);
    if constexpr (!Signed || !Bits) return wide;
    else return (wide ^ Wide(1) << (Bits - 1)) - (Wide(1) << (Bits - 1));
  }
};

// `take` and `put` go down into the half of a wide integer that has all their bits, if one does.
template <size_t Start, size_t Width, class Int>
INLINE value<Width> take(const Int &whole) {
  constexpr size_t half = 4 * sizeof(Int);
  if constexpr (is_wide<Int> && Start >= half) return take<Start - half, Width>(whole.high);
  else if constexpr (is_wide<Int> && Start + Width <= half) return take<Start, Width>(whole.low);
  else return value<Width>::of(whole >> Start);
}

template <size_t Start, size_t Width, class Int>
INLINE void put(Int &whole, const value<Width> &part) {
  constexpr size_t half = 4 * sizeof(Int);
  if constexpr (is_wide<Int> && Start >= half) put<Start - half>(whole.high, part);
  else if constexpr (is_wide<Int> && Start + Width <= half) put<Start>(whole.low, part);
  else whole = whole | resize<Int>(part.data) << Start;
}

template <size_t Start, size_t Width, size_t Bits>
INLINE value<Width> slice(const value<Bits> &whole) { return take<Start, Width>(whole.data); }

template <size_t Count>
INLINE value<Count> repeat(value<1> bit) {
  using Many = typename value<Count>::Int;
  return value<Count>::of(Many(0) - Many(bit.data));
}

// Each part comes with the position of its lowest bit.
template <size_t Bits, size_t... Starts, class... Parts>
INLINE value<Bits> join(Parts... parts) {
  value<Bits> whole;
  (put<Starts>(whole.data, parts), ...);
  return whole;
}

template <size_t Bits>
INLINE value<Bits> mux(value<1> select, value<Bits> low, value<Bits> high) {
  return select ? high : low;
}

template <size_t Bits>
INLINE value<Bits> masked(value<Bits> old, value<Bits> bits, value<Bits> mask) {
  return value<Bits>::of(old.data ^ ((old.data ^ bits.data) & mask.data));
}

// What a transparent port reads, where the memory holds `word` at `address`.
template <size_t Bits, size_t A>
INLINE value<Bits> write_through(value<Bits> word, value<A> address, value<A> written,
                                 value<Bits> bits, value<Bits> mask) {
  return address.data == written.data ? masked(word, bits, mask) : word;
}

// Past its end it reads as zero and ignores writes.
template <size_t Bits, size_t Depth>
struct memory {
  value<Bits> words[Depth];

  // From the first `count` words, each in chunks of 32 bits. A table compiles far faster than code.
  memory(const uint32_t *chunks, size_t count) {
    constexpr size_t per_word = (Bits + 31) / 32;
    for (size_t n = 0; n < count; n++) std::memcpy(&words[n], chunks + n * per_word, 4 * per_word);
  }

  template <size_t A>
  static INLINE bool has(value<A> address) { return uint64_t(1) << A <= Depth || address.data < Depth; }

  template <size_t A>
  INLINE value<Bits> read(value<A> address) const {
    return has(address) ? words[address.data] : value<Bits>();
  }
  template <size_t A>
  INLINE void write(value<A> address, value<Bits> bits) {
    if (has(address)) words[address.data] = bits;
  }
  template <size_t A>
  INLINE void write(value<A> address, value<Bits> bits, value<Bits> mask) {
    write(address, masked(read(address), bits, mask));
  }
};

// The cells that netlist.py lists in _OPERATORS. Y is the width of the result.

template <class Int>
INLINE bool parity(Int a) {
  if constexpr (sizeof(a) <= 8) return __builtin_parityll(a);
  else return parity(a.low ^ a.high);
}

#define UNARY(name, result) \
  template <size_t Y, bool Signed, size_t A> \
  INLINE value<Y> cell_##name(value<A> first) { \
    const auto a = first.template extend<Y, Signed>(); \
    return value<Y>::of(result); \
  }
UNARY(not, ~a)
UNARY(neg, ~a + 1)
UNARY(logic_not, a == 0)
UNARY(reduce_or, !(a == 0))
UNARY(reduce_bool, !(a == 0))
UNARY(reduce_xor, parity(first.data))
UNARY(reduce_xnor, !parity(first.data))
UNARY(reduce_and, !value<A>::of(~a))

// Rounds down, as Amaranth does. `top` is the sign bit, or 0 for unsigned numbers.
template <class Int>
INLINE Int quotient(Int a, Int b, Int top) {
  if (b == 0) return 0;
  const bool a_positive = (a & top) == 0, b_positive = (b & top) == 0;
  if (!a_positive) a = ~a + 1;
  if (!b_positive) b = ~b + 1;
  if (a_positive == b_positive || a == 0) return a / b;
  return ~((a - 1) / b);
}

// Flipping the top bit of signed numbers makes them compare as unsigned ones.
#define BINARY(name, result) \
  template <size_t Y, bool Signed, size_t A, size_t B> \
  INLINE value<Y> cell_##name(value<A> first, value<B> second) { \
    const auto a = first.template extend<larger(Y, B), Signed>(); \
    const auto b = second.template extend<larger(Y, A), Signed>(); \
    const auto bias = decltype(a)(Signed) << (8 * sizeof(a) - 1); \
    return value<Y>::of(result); \
  }
BINARY(and, a & b)
BINARY(or, a | b)
BINARY(xor, a ^ b)
BINARY(xnor, ~(a ^ b))
BINARY(add, a + b)
BINARY(sub, a - b)
BINARY(mul, a * b)
BINARY(divfloor, quotient(a, b, bias))
BINARY(modfloor, a - b * quotient(a, b, bias))
BINARY(logic_and, !(a == 0) && !(b == 0))
BINARY(logic_or, !(a == 0) || !(b == 0))
BINARY(eq, a == b)
BINARY(ne, !(a == b))
BINARY(lt, (a ^ bias) < (b ^ bias))
BINARY(gt, (b ^ bias) < (a ^ bias))
BINARY(le, !((b ^ bias) < (a ^ bias)))
BINARY(ge, !((a ^ bias) < (b ^ bias)))

// `sign` is all ones for a negative operand, which an arithmetic shift treats as its complement.
// A logical shift extends the operand's sign only as far as the result is wide.
#define SHIFT(name, result, beyond) \
  template <size_t Y, bool Signed, size_t A, size_t B> \
  INLINE value<Y> cell_##name(value<A> first, value<B> amount) { \
    const auto a = first.template extend<Y, Signed>(); \
    const auto sign = decltype(a)(0) - (Signed ? a >> (8 * sizeof(a) - 1) : 0); \
    const auto n = amount.data; \
    return n < 8 * sizeof(a) ? value<Y>::of(result) : value<Y>::of(beyond); \
  }
SHIFT(shl, a << n, 0)
SHIFT(sshl, a << n, 0)
SHIFT(shr, value<larger(Y, A)>::of(a).data >> n, 0)
SHIFT(shift, value<larger(Y, A)>::of(a).data >> n, 0)
SHIFT(sshr, (a ^ sign) >> n ^ sign, sign)

}  // namespace cxxrtl
