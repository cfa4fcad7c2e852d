#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "stapler/backend/buffer.hpp"

namespace stapler {

/// One device with its streams and memory. Copies share it, and fields keep it alive. One thread
/// at a time may use a context; different contexts are independent.
template <class Backend>
class Context {
 public:
  explicit Context(const ContextOptions& options = {})
      : state_(std::make_shared<State>(State{std::make_shared<Backend>(options), {}})) {}

  Backend& backend() const { return *state_->backend; }
  std::string device_name() const { return backend().device_name(); }

  /// Kernels are queued, and calls that give numbers to the host wait for them. Timers need this.
  void synchronize() const { backend().stream().synchronize(); }

  /// Bytes in use and at the peak.
  MemoryMeter& memory() const { return backend().memory(); }

  /// Freed fields are kept in a pool for the next ones. This hands them back to the application.
  void release_idle_memory() const { backend().trim(); }

  template <class T>
  Buffer<Backend, T> allocate(std::size_t count) const {
    return {state_->backend, count};
  }

  /// A side stream for transfers, with its pinned staging area. Both are slow to make, so they
  /// last.
  struct Lane {
    typename Backend::Stream stream;
    PinnedVector<Backend, std::byte> staging;
  };

  Lane& lane(int number) const {
    auto& lane = state_->lanes.at(number);
    if (!lane) lane = Lane{backend().make_copy_stream(), PinnedVector<Backend, std::byte>()};
    return *lane;
  }

  friend bool operator==(const Context& a, const Context& b) { return a.state_ == b.state_; }
  friend bool operator!=(const Context& a, const Context& b) { return !(a == b); }

 private:
  struct State {
    std::shared_ptr<Backend> backend;
    std::array<std::optional<Lane>, 4> lanes;
  };

  std::shared_ptr<State> state_;
};

}  // namespace stapler
