// A context's profile as a table, beside the rate at which its device copies.
#pragma once

#include <chrono>

#include "stapler/lattice/context.hpp"

namespace stapler {

/// Bytes read plus bytes written in a second by a large copy on this rank. It borrows 2 GiB of a
/// GPU's memory or 512 MiB of the host's, which the context does not count, and is NaN if there is
/// no room.
template <class Backend>
double copy_rate(const Context<Backend>& context) {
  constexpr bool cpu = Backend::shares_host_memory;
  constexpr int copies = cpu ? 1 : 10;
  constexpr std::size_t bytes = std::size_t{1} << (cpu ? 28 : 30);
  if (context.memory().spare() < 2 * bytes) return NAN;
  const auto buffer = detail::borrow<std::byte>(context.backend(), 2 * bytes);
  if (!buffer) return NAN;
  auto& stream = context.backend().stream();
  stream.fill(buffer.get(), 0, 2 * bytes);
  double best = 0;
  for (int batch = 0; batch < 3; ++batch) {
    context.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < copies; ++i) stream.copy(buffer.get() + bytes, buffer.get(), bytes);
    context.synchronize();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * copies * static_cast<double>(bytes) / seconds.count());
  }
  return best;
}

/// This rank's kernels since the last call, slowest first: calls, time, bytes, and the fraction of
/// the copy rate. It needs ContextOptions::profile.
template <class Backend>
std::string profile_table(const Context<Backend>& context) {
  const std::vector<KernelProfile> kernels = context.take_profile();
  const double rate = copy_rate(context);
  std::ostringstream table;
  table.imbue(std::locale::classic());
  table << "     calls          ms          MB   of copy  kernel\n" << std::fixed;
  const auto cell = [&](double value, int width, int digits) {
    table << std::setw(width) << std::setprecision(digits);
    std::isfinite(value) ? table << value : table << '-';
  };
  for (const KernelProfile& kernel : kernels) {
    table << std::setw(10) << kernel.calls;
    cell(1e3 * kernel.seconds, 12, 3);
    cell(1e-6 * kernel.bytes, 12, 1);
    cell(kernel.bytes / kernel.seconds / rate, 10, 2);
    table << "  " << kernel.name << '\n';
  }
  table << "The copy rate, in GB/s:";
  cell(1e-9 * rate, 6, 0);
  table << '\n';
  return table.str();
}

}  // namespace stapler
