#pragma once

#include <cstdint>

#include "stapler/core/annotations.hpp"

namespace stapler {

/// Division by a positive number that is fixed at launch, as a multiplication and a shift: GPUs
/// have no integer divider. Exact for every non-negative int.
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(int value) : value_(value) {
    while ((std::int64_t{1} << (shift_ - 31)) < value) ++shift_;
    factor_ = static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value - 1) / value);
  }

  STAPLER_HD int value() const { return value_; }

  STAPLER_HD int quotient(int n) const {
    return static_cast<int>((std::uint64_t{factor_} * static_cast<std::uint32_t>(n)) >> shift_);
  }

  /// Removes the lowest digit of n, in this radix, and returns it.
  STAPLER_HD int pop_digit(int& n) const {
    const int whole = n;
    n = quotient(whole);
    return whole - n * value_;
  }

 private:
  int value_ = 1;
  int shift_ = 31;
  std::uint32_t factor_ = std::uint32_t{1} << 31;
};

}  // namespace stapler
