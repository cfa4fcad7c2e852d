#pragma once

#include <vector>

#include "stapler/lattice/context.hpp"

namespace stapler::detail {

/// Numbers in the back end's memory that the host sets and reads.
template <class Backend, class T>
class Mirror {
 public:
  STAPLER_COLD Mirror(const Context<Backend>& context, std::size_t count)
      : host(count),
        stream_(context.backend().stream()),
        device_(context.template allocate<T>(count)) {}

  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  STAPLER_OUTLINE ~Mirror() {
    if (uploading_) stream_.drain();
  }

  /// After upload(), it must stay as it is until the stream has been waited for.
  std::vector<T> host;

  T* device() const { return device_.data(); }
  STAPLER_OUTLINE void upload() {
    uploading_ = !host.empty();
    if (uploading_) stream_.copy(device(), host.data(), host.size() * sizeof(T));
  }
  STAPLER_OUTLINE void download() {
    if (!host.empty()) stream_.copy(host.data(), device(), host.size() * sizeof(T));
    stream_.synchronize();
    uploading_ = false;
  }

 private:
  typename Backend::Stream& stream_;
  Buffer<Backend, T> device_;
  bool uploading_ = false;
};

}  // namespace stapler::detail
